"""Encodings with complex amplitudes: a row that is a state already, and a row as the angles of a circuit."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from qsift.autoencoder.encodings.amplitude import MIN_QUBITS, Encoding, shares
from qsift.autoencoder.encodings.table import z_scores
from qsift.errors import QsiftError
from qsift.kernels.maps.gates import GateMap

#: A value this many standard deviations from the mean gets an angle halfway to the end of its range.
#: Stored models rely on it.
_HALFWAY_Z = 2.0


@dataclass(frozen=True, eq=False)
class StateEncoding(Encoding):
    """A row holds each amplitude's real part and then its imaginary part, in turn."""

    kind: ClassVar[str] = "state"
    is_real: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return 2 ** Encoding(self.n_features // 2).n_qubits

    def describe(self) -> str:
        return "the row as a complex state vector"

    def values(self, rows: np.ndarray) -> np.ndarray:
        amplitudes = np.ascontiguousarray(rows, float).view(complex)
        return np.pad(amplitudes, [(0, 0), (0, self.width - amplitudes.shape[1])])

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        return self._as_pairs(mixed)

    def feature_shares(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        return shares(np.square(self._as_pairs(residuals)))

    def _as_pairs(self, amplitudes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(amplitudes, complex).view(float)[:, : self.n_features]


@dataclass(frozen=True, eq=False)
class CircuitEncoding(Encoding):
    """The state that a circuit makes of |0...0>, with feature j as its parameter j, scaled to between 0 and pi."""

    kind: ClassVar[str] = "circuit"
    is_real: ClassVar[bool] = False
    has_decoder: ClassVar[bool] = False
    #: Where the circuit came from. Nothing is looked up by it.
    name: str
    feature_map: GateMap
    center: np.ndarray
    scale: np.ndarray

    @property
    def width(self) -> int:
        return 2**self.feature_map.qubits

    @property
    def default_trash_qubits(self) -> int:
        """All of them: each qubit carries features of its own, and a kept one would hide their anomalies."""
        return self.n_qubits

    def describe(self) -> str:
        return f"{self.name} encoding of {self.n_features} features on {self.n_qubits} qubits"

    def angles(self, rows: np.ndarray) -> np.ndarray:
        """Return the circuit's parameters. However far out a value is, its angle never comes round to a usual one."""
        return np.pi / 2 + np.arctan(z_scores(rows, self.center, self.scale) / _HALFWAY_Z)

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.feature_map.states(self.angles(rows))

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        raise QsiftError(f"reconstruct: a state cannot be turned back into a row under the {self.name} encoding.")

    def feature_shares(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """A feature counts by how far its own departure from the mean moves the state along the residual."""
        angles = self.angles(rows)
        states, moves = self.feature_map.states(angles), np.empty(angles.shape)
        for feature in range(self.n_features):
            at_mean = np.where(np.arange(self.n_features) == feature, np.pi / 2, angles)
            others = self.feature_map.states(at_mean)
            in_phase = others * np.exp(1j * np.angle(np.vecdot(others, states)))[:, None]
            moves[:, feature] = np.abs(np.vecdot(residuals, states - in_phase))
        return shares(np.square(moves))

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"feature_map": self.feature_map.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        stored = state["feature_map"]
        return super().from_state(state | {"feature_map": GateMap(stored["qubits"], stored["gates"])})


def one_qubit_each(kind: str, n_features: int) -> GateMap:
    """Return the ``"angle"`` circuit, RY(x) on each qubit, or the ``"phase"`` circuit, H and then RZ(x)."""
    gates: list[list[Any]] = []
    for qubit in range(n_features):
        if kind == "phase":
            gates.append(["h", [qubit], None])
        gates.append(["rz" if kind == "phase" else "ry", [qubit], ["x", qubit]])
    return GateMap(max(MIN_QUBITS, n_features), gates)
