"""Feature maps: which state |phi(x)> a row of angles becomes.

Feature j goes to qubit j, and amplitudes are in Qiskit's order: qubit 0 is the least significant bit.
States are defined up to a global phase, which neither a kernel nor an observable can see.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from qsift.errors import QsiftError
from qsift.kernels.gates import GateMap

#: A model holds a matrix of 4^qubits complex numbers: 268 MB at this limit.
MAX_QUBITS = 12
ENTANGLEMENTS = ("full", "linear", "circular")


@cache
def _hadamard(qubits: int) -> np.ndarray:
    index = np.arange(1 << qubits)
    return 1.0 - 2.0 * (np.bitwise_count(index[:, None] & index) & 1)


def _doubled(values: np.ndarray, phasor: np.ndarray) -> np.ndarray:
    """Add a most significant qubit, which multiplies by ``phasor`` when it reads 0 and by its conjugate when 1."""
    doubled = np.empty((2, *values.shape), complex)
    np.multiply(values, phasor, out=doubled[0])
    np.multiply(values, phasor.conj(), out=doubled[1])
    return doubled.reshape(2 * len(values), -1)


@dataclass(frozen=True)
class PhaseMap:
    """Qiskit's Z map (no ``pairs``) or ZZ map.

    A repetition is a Hadamard on every qubit and then the diagonal
    exp(-i (sum_j x_j Z_j + sum_pairs (pi - x_j)(pi - x_k) Z_j Z_k)).
    """

    qubits: int
    reps: int
    pairs: tuple[tuple[int, int], ...]

    def states(self, angles: np.ndarray) -> np.ndarray:
        """Return rows x 2^qubits complex amplitudes for rows x qubits angles."""
        dim, low = 1 << self.qubits, self.qubits // 2
        state = diagonal = self._diagonal(angles.T) * dim**-0.5
        for _ in range(self.reps - 1):
            # The Hadamard layer as two Kronecker factors, acting on real and imaginary parts alike.
            parts = _hadamard(self.qubits - low) @ state.view(float).reshape(dim >> low, -1)
            parts = _hadamard(low) @ parts.reshape(dim >> low, 1 << low, -1)
            state = parts.reshape(dim, -1).view(complex) * diagonal
        return np.ascontiguousarray(state.T)

    def _diagonal(self, x: np.ndarray) -> np.ndarray:
        """Return 2^qubits x rows phasors, doubled a qubit at a time: a product costs far less than a sine."""
        j, k = np.sort(np.array(self.pairs, int).reshape(-1, 2)).T
        singles, coupled = np.exp(-1j * x), np.exp(-1j * (np.pi - x[j]) * (np.pi - x[k]))
        couplings = dict(zip(zip(j.tolist(), k.tolist(), strict=True), coupled, strict=True))
        diagonal = np.ones((1, x.shape[1]), complex)
        for qubit in range(self.qubits):
            field = singles[qubit, None]  # What this qubit adds when it reads 0, for each state of those below.
            for below in range(qubit):
                field = _doubled(field, couplings.get((below, qubit), np.ones(1)))
            diagonal = _doubled(diagonal, field)
        return diagonal

    def to_state(self) -> dict[str, Any]:
        pairs = [list(pair) for pair in self.pairs]
        return {"kind": "phase", "qubits": self.qubits, "reps": self.reps, "pairs": pairs}


FeatureMap = PhaseMap | GateMap


def map_from_state(state: dict[str, Any]) -> FeatureMap:
    """The inverse of a map's ``to_state``."""
    if state["kind"] == "phase":
        return PhaseMap(state["qubits"], state["reps"], tuple((j, k) for j, k in state["pairs"]))
    return GateMap(state["qubits"], state["gates"])


def state_chunks(feature_map: FeatureMap, angles: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the states of all rows, in pieces that suit the processor's cache."""
    rows = max(256, 1 << 15 >> feature_map.qubits)
    for start in range(0, len(angles), rows):
        yield feature_map.states(angles[start : start + rows])


def build_map(
    feature_map: str | Callable[[int], Any], qubits: int, reps: int, entanglement: str, paulis: Sequence[str]
) -> FeatureMap:
    """Return the map that an estimator's arguments describe, on a given number of qubits."""
    if qubits > MAX_QUBITS:
        raise QsiftError(
            f"{qubits} features need {qubits} qubits, and the limit is {MAX_QUBITS}. Select fewer features."
        )
    if entanglement not in ENTANGLEMENTS:
        raise QsiftError(f'entanglement: "{entanglement}" is unknown. Use {", ".join(ENTANGLEMENTS)}.')
    if feature_map in ("z", "zz"):
        pairs = list(combinations(range(qubits), 2) if entanglement == "full" else pairwise(range(qubits)))
        if entanglement == "circular" and qubits > 2:
            pairs.insert(0, (qubits - 1, 0))
        return PhaseMap(qubits, int(reps), tuple(pairs) if feature_map == "zz" else ())

    from qsift.kernels.export import from_qiskit, general_circuit

    return from_qiskit(general_circuit(feature_map, qubits, reps, entanglement, paulis))
