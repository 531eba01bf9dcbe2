"""``verify=true``: a few rows through a quantum library's own code, beside qsift's fast path."""

from typing import Any

import numpy as np

from qsift.curves import Floats
from qsift.evaluation.outcome import Outcome
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.observable import fidelities

_ROWS = 16
#: Both sides compute in double precision, so a larger difference than this is no rounding error.
_TOLERANCE = 1e-7


def some_of(rows: Floats) -> Floats:
    """Return a few evenly spaced rows."""
    return rows[np.linspace(0, len(rows) - 1, min(_ROWS, len(rows))).astype(int)]


def report_difference(outcome: Outcome, ours: Floats, theirs: Floats, what: str, source: str) -> None:
    """Log the largest difference between qsift's numbers and a library's."""
    difference = float(np.abs(ours - theirs).max())
    outcome.metrics["verify_max_difference"] = difference
    outcome.summary["Verified"] = f"the {what} of {len(ours)} rows differ from {source} by {difference:.1e} at most"
    if not difference <= _TOLERANCE:
        outcome.summary["Verified"] += "\nWARNING: that is more than rounding, so do not rely on this run."


def verify_kernel(outcome: Outcome, selector: Any, feature_map: FeatureMap, angles: Floats) -> None:
    """Compare the winner's fidelity kernel with Qiskit Machine Learning's, on the circuit as Qiskit builds it."""
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    from qsift.kernels.maps.conversion import general_circuit, to_qiskit

    if selector.feature_map in ("z", "zz"):
        circuit = to_qiskit(feature_map)
    else:
        circuit = general_circuit(
            selector.feature_map, feature_map.qubits, selector.reps, selector.entanglement, selector.paulis
        )
    angles = some_of(angles)
    theirs = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False).evaluate(angles)
    states = feature_map.states(angles)
    report_difference(outcome, fidelities(states, states), theirs, "fidelities", "Qiskit Machine Learning's kernel")
