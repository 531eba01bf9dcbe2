"""A trained autoencoder, scored with NumPy alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from qsift.autoencoder.circuit import Gate, GateList
from qsift.autoencoder.encoding import Encoding


@dataclass(frozen=True, eq=False)
class AutoencoderScorer:
    circuit: GateList
    parameters: np.ndarray
    encoding: Encoding
    ansatz: str
    layers: int

    @property
    def n_qubits(self) -> int:
        return self.circuit.n_qubits

    @property
    def trash_qubits(self) -> int:
        return self.circuit.trash_qubits

    @cached_property
    def _matrix(self) -> np.ndarray:
        columns = self.circuit.apply(self.parameters, np.eye(self.encoding.width, 2**self.n_qubits))
        return ((columns.conj() * self.circuit.trash_observable) @ columns.T).real

    def states(self, X: np.ndarray) -> np.ndarray:
        return np.pad(self.encoding.amplitudes(X), [(0, 0), (0, 2**self.n_qubits - self.encoding.width)])

    def scores(self, X: np.ndarray) -> np.ndarray:
        values = self.encoding.amplitudes(X)
        return np.einsum("ij,ij->i", values @ self._matrix, values)

    def contributions(self, X: np.ndarray) -> np.ndarray:
        values = self.encoding.amplitudes(X)
        parts = np.maximum((values @ self._matrix) * values, 1e-300)[:, : X.shape[1]]
        return parts / parts.sum(axis=1, keepdims=True)

    def to_state(self) -> dict[str, Any]:
        return {
            "ansatz": self.ansatz,
            "layers": self.layers,
            "n_qubits": self.n_qubits,
            "trash_qubits": self.trash_qubits,
            "gates": [[name, *qubits] for name, qubits in self.circuit.gates],
            "parameters": self.parameters,
            "encoding": self.encoding.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        gates = tuple(Gate(name, tuple(qubits)) for name, *qubits in state["gates"])
        circuit = GateList(state["n_qubits"], state["trash_qubits"], gates)
        return cls(
            circuit, state["parameters"], Encoding(**state["encoding"]), state["ansatz"], state["layers"]
        )
