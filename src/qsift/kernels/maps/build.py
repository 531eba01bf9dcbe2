"""From an estimator's arguments to its feature map. The Z and ZZ maps need no Qiskit."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import Any

from qsift.errors import QsiftError
from qsift.kernels.maps.feature_maps import FeatureMap, PhaseMap
from qsift.rules import MAX_QUBITS


def build_map(
    feature_map: str | Callable[[int], Any], qubits: int, reps: int, entanglement: str, paulis: Sequence[str]
) -> FeatureMap:
    """Return the map that an estimator's arguments describe, on a given number of qubits."""
    if qubits > MAX_QUBITS:
        raise QsiftError(
            f"{qubits} features need {qubits} qubits, and the limit is {MAX_QUBITS}. Select fewer features."
        )
    if feature_map in ("z", "zz"):
        pairs = list(combinations(range(qubits), 2) if entanglement == "full" else pairwise(range(qubits)))
        if entanglement == "circular" and qubits > 2:
            pairs.insert(0, (qubits - 1, 0))
        return PhaseMap(qubits, int(reps), tuple(pairs) if feature_map == "zz" else ())

    from qsift.kernels.maps.conversion import from_qiskit, general_circuit

    return from_qiskit(general_circuit(feature_map, qubits, reps, entanglement, paulis))
