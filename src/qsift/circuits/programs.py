"""A trained model as what a device runs: one parameterised circuit, and one observable after it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from qsift.circuits.paulis import subsets

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

#: The widest noisy simulation, and the widest W: both hold 4^qubits numbers for each row.
MAX_DENSE_QUBITS = 8


@dataclass(frozen=True, eq=False)
class Observable:
    """``constant`` plus, for each basis b and subset s of the qubits, ``weights[b, s]`` times the Pauli string
    that has ``bases[b, j]`` (1, 2, 3 for X, Y, Z) on each qubit j in s. One circuit measures one basis.
    """

    bases: np.ndarray
    weights: np.ndarray
    constant: float
    #: False if strings were left out.
    whole: bool = True

    @classmethod
    def of_each_qubit(cls, qubits: int) -> "Observable":
        """Return X, Y and Z on every single qubit, which take three bases."""
        singles = (subsets(qubits).sum(axis=1) == 1).astype(float)
        return cls(np.repeat([[1], [2], [3]], qubits, axis=1), np.tile(singles, (3, 1)), 0.0)

    def operators(self) -> list["SparsePauliOp"]:
        """Return one operator for each basis, without the constant."""
        from qiskit.quantum_info import SparsePauliOp

        n = self.bases.shape[1]
        return [
            SparsePauliOp.from_list(
                ("".join("IXYZ"[digit] for digit in string[::-1]), weight)
                for string, weight in zip(subsets(n) * basis, weights, strict=True)
                if weight
            )
            for basis, weights in zip(self.bases, self.weights, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class DeviceProgram:
    """A row's *input* is its amplitudes for an autoencoder, and its angles for a classifier.

    Any weighted mean of two inputs is an input too.
    """

    circuit: "QuantumCircuit"
    observable: Observable
    #: Encoded rows to inputs. Then inputs to: the circuit's parameter values, its final states, the exact scores.
    inputs: Callable[[np.ndarray], np.ndarray]
    values: Callable[[np.ndarray], np.ndarray]
    states: Callable[[np.ndarray], np.ndarray]
    exact: Callable[[np.ndarray], np.ndarray]
    #: Inputs, made from the model alone, whose scores span the model's range.
    landmarks: np.ndarray
    #: If the score is no single expectation, the function that gives it from rows x 3n Bloch vectors: <X> of each
    #: qubit, then each <Y>, then each <Z>. The observable is then `Observable.of_each_qubit`.
    of_bloch: Callable[[np.ndarray], np.ndarray] | None = None

    def digest(self) -> str:
        """Identify what is computed, whichever qubits and gates it is transpiled to."""
        observable = self.observable
        weights = b"Bloch vectors" if self.of_bloch else rounded(observable.weights).tobytes()
        return circuit_digest(self.circuit, observable.bases.tobytes(), weights)


@runtime_checkable
class TrainingDevice(Protocol):
    """What an optimizer can measure its losses on."""

    @property
    def noisy(self) -> bool:
        """Whether it has errors besides those of finite shots."""

    def meter(self, program: DeviceProgram, calls: Sequence[int]) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from inputs to scores, or raise if calls with these numbers of inputs cost too much."""


def circuit_digest(circuit: "QuantumCircuit", *extras: bytes) -> str:
    """Hash a circuit's gates. Qiskit's own serialisations hold random identifiers."""
    gates = [(gate.name, [circuit.find_bit(q).index for q in gate.qubits], *map(str, gate.params)) for gate in circuit]
    return hashlib.sha256(b"".join([repr(gates).encode(), *extras])).hexdigest()[:32]


def rounded(values: np.ndarray) -> np.ndarray:
    """Drop the last bits, which depend on how a matrix product was blocked, before values are hashed."""
    return np.round(values, 7) + 0.0
