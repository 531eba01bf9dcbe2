"""``verify=true``: a few rows through a quantum library's own code, beside qsift's fast path."""

from typing import Any

import numpy as np

from qsift.curves import Floats
from qsift.evaluation.outcome import Outcome
from qsift.kernels.observable import fidelities
from qsift.kernels.pairwise import ProjectedKernel, QuantumKernel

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


def verify_kernel(outcome: Outcome, selector: Any, kernel: QuantumKernel, angles: Floats) -> None:
    """Compare the winner's fidelities or Bloch vectors with Qiskit's, on the circuit as Qiskit builds it.

    A trained map exists only as qsift exports it, so that circuit is taken.
    """
    from qiskit.quantum_info import Pauli, Statevector
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    from qsift.kernels.maps.conversion import general_circuit, to_qiskit

    feature_map = kernel.feature_map
    if selector.feature_map in ("z", "zz") or selector.trainable:
        circuit = to_qiskit(feature_map)
    else:
        circuit = general_circuit(
            selector.feature_map, feature_map.features, selector.reps, selector.entanglement, selector.paulis
        )
    angles = some_of(angles)
    if isinstance(kernel, ProjectedKernel):
        paulis = [(Pauli(axis), [qubit]) for axis in "XYZ" for qubit in range(feature_map.qubits)]
        vectors = (Statevector(circuit.assign_parameters(row)) for row in angles)
        expected = np.real([[vector.expectation_value(*pauli) for pauli in paulis] for vector in vectors])
        report_difference(outcome, kernel.points(angles), expected, "Bloch vectors", "Qiskit's state vectors")
        return
    theirs = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False).evaluate(angles)
    states = feature_map.states(angles)
    report_difference(outcome, fidelities(states, states), theirs, "fidelities", "Qiskit Machine Learning's kernel")
