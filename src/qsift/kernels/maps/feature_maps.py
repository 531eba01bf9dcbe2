"""Feature maps: which state |phi(x)> a row of angles becomes.

The built-in maps put feature j on qubit j. Amplitudes are in Qiskit's order: qubit 0 is the least significant bit.
States are defined up to a global phase, which neither a kernel nor an observable can see.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qsift.kernels.maps.gates import GateMap
from qsift.kernels.maps.layers import Layers
from qsift.rules import MAX_QUBITS

#: A piece of a wide map's states has about this many amplitudes, and enough rows to fill a vector register.
_WIDE_AMPLITUDES, _FEWEST_WIDE_ROWS = 2**18, 2
#: The same for other maps, with the fewest rows that are worth a call, and the most that gain anything.
_PIECE_AMPLITUDES, _FEWEST_ROWS, _MOST_ROWS = 2**16, 256, 4096


@dataclass(frozen=True)
class PhaseMap:
    """Qiskit's Z map (no ``pairs``) or ZZ map.

    A repetition is a Hadamard on every qubit and then the diagonal
    exp(-i (sum_j x_j Z_j + sum_pairs (pi - x_j)(pi - x_k) Z_j Z_k)).
    """

    qubits: int
    reps: int
    pairs: tuple[tuple[int, int], ...]

    @property
    def features(self) -> int:
        return self.qubits

    @cached_property
    def layers(self) -> Layers:
        return Layers.of(self.qubits, self.gates)

    @property
    def gates(self) -> list[Any]:
        """The map as in `qsift.kernels.maps.gates`."""
        gates: list[Any] = [("h", [j], None) for j in range(self.qubits)]
        gates += [("rz", [j], ["mul", 2.0, ["x", j]]) for j in range(self.qubits)]
        for pair in self.pairs:
            angle = ["mul", 2.0, ["mul", *(["add", -np.pi, ["x", j]] for j in pair)]]
            gates += [("cx", pair, None), ("rz", pair[1:], angle), ("cx", pair, None)]
        return gates * self.reps

    def states(self, angles: np.ndarray) -> np.ndarray:
        """Return rows x 2^qubits complex amplitudes for rows x qubits angles."""
        return self.layers.states(angles)

    def to_state(self) -> dict[str, Any]:
        pairs = [list(pair) for pair in self.pairs]
        return {"kind": "phase", "qubits": self.qubits, "reps": self.reps, "pairs": pairs}


FeatureMap = PhaseMap | GateMap


def map_from_state(state: dict[str, Any]) -> FeatureMap:
    """The inverse of a map's ``to_state``."""
    if state["kind"] == "phase":
        return PhaseMap(state["qubits"], state["reps"], tuple((j, k) for j, k in state["pairs"]))
    return GateMap(state["qubits"], state["gates"], state.get("features"))


def state_chunks(feature_map: FeatureMap, angles: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the states of all rows, in pieces that suit the processor's cache."""
    rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _PIECE_AMPLITUDES >> feature_map.qubits))
    if feature_map.qubits > MAX_QUBITS:
        rows = max(_FEWEST_WIDE_ROWS, _WIDE_AMPLITUDES >> feature_map.qubits)
    for start in range(0, len(angles), rows):
        yield feature_map.states(angles[start : start + rows])


def all_states(feature_map: FeatureMap, angles: np.ndarray) -> np.ndarray:
    """Return rows x 2^qubits amplitudes."""
    return np.concatenate(list(state_chunks(feature_map, angles)))
