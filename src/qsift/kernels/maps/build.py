"""From an estimator's arguments to its feature map. The Z and ZZ maps need no Qiskit."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import Any

from qsift.errors import QsiftError
from qsift.kernels.maps.feature_maps import FeatureMap, PhaseMap
from qsift.kernels.maps.templates import Template
from qsift.rules import MAX_MAP_QUBITS


def build_map(
    feature_map: str | Callable[[int], Any],
    features: int,
    reps: int,
    entanglement: str,
    paulis: Sequence[str],
    trainable: bool = False,
) -> FeatureMap:
    """Return the map that an estimator's arguments describe. Free parameters have the values that they start from."""
    if feature_map in ("z", "zz"):
        return _phase_map(feature_map, features, reps, entanglement)
    template = build_template(feature_map, features, reps, entanglement, paulis)
    if template.start and not trainable:
        raise QsiftError(
            f"feature_map: it has {len(template.start)} free parameters beside its features. Bind them first, or "
            "set trainable (circuit.trainable=true) to fit them."
        )
    return template.bound(template.start)


def build_template(
    feature_map: str | Callable[[int], Any], features: int, reps: int, entanglement: str, paulis: Sequence[str]
) -> Template:
    """Return the same map, with its free parameters left free."""
    if feature_map in ("z", "zz"):
        return Template(features, _phase_map(feature_map, features, reps, entanglement).gates, features)

    from qsift.kernels.maps.conversion import free_parameters, general_circuit, template_from_qiskit

    circuit = general_circuit(feature_map, features, reps, entanglement, paulis)
    _check_width(features, circuit.num_qubits)
    return template_from_qiskit(circuit, dict.fromkeys(free_parameters(circuit, features)))


def _phase_map(name: object, qubits: int, reps: int, entanglement: str) -> PhaseMap:
    _check_width(qubits, qubits)
    pairs = list(combinations(range(qubits), 2) if entanglement == "full" else pairwise(range(qubits)))
    if entanglement == "circular" and qubits > 2:
        pairs.insert(0, (qubits - 1, 0))
    return PhaseMap(qubits, int(reps), tuple(pairs) if name == "zz" else ())


def _check_width(features: int, qubits: int) -> None:
    if qubits > MAX_MAP_QUBITS:
        raise QsiftError(
            f"{features} features need {qubits} qubits, and the limit is {MAX_MAP_QUBITS}. Select fewer features."
        )
