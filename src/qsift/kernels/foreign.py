"""Other libraries' kernel objects, such as Qiskit Machine Learning's: anything with ``evaluate(X, Y)``."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsift.errors import QsiftError
from qsift.kernels.maps.templates import Template
from qsift.kernels.pairwise import FidelityKernel
from qsift.rules import MAX_MAP_QUBITS

#: An object is compared with its circuit's exact kernel on this many made-up rows. Shots or noise exceed the gap.
_PROBE_ROWS, _PROBE_GAP = 3, 1e-5
#: The rows lie this close together, so that their fidelities are far from both 0 and 1, where shots would not show.
_PROBE_SPREAD = 0.5


@dataclass(frozen=True, eq=False)
class ForeignKernel:
    """A kernel whose every entry comes from the object itself, with its shots, noise or device."""

    source: Any

    def points(self, angles: np.ndarray) -> np.ndarray:
        return angles

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.asarray(self.source.evaluate(left) if left is right else self.source.evaluate(left, right), float)


def template_of(source: Any, features: int, trainable: bool) -> Template | None:
    """Return the object's circuit if qsift may simulate it: to train it, or because that gives the same kernel."""
    from qiskit import QuantumCircuit

    from qsift.kernels.maps.conversion import template_from_qiskit

    circuit = getattr(source, "feature_map", None)
    if not isinstance(circuit, QuantumCircuit) or circuit.num_qubits > MAX_MAP_QUBITS:
        if trainable:
            raise QsiftError(f"trainable: {type(source).__name__} has no circuit that qsift can simulate. Unset it.")
        return None
    free = dict(zip(getattr(source, "training_parameters", ()), getattr(source, "parameter_values", ()), strict=True))
    if (taken := circuit.num_parameters - len(free)) != features:
        raise QsiftError(f"kernel: its feature map takes {taken} features, and X has {features}. Make them agree.")
    if not trainable and None in free.values():
        raise QsiftError("kernel: its training parameters have no values. Assign them, or set trainable=True.")
    try:
        template = template_from_qiskit(circuit, free)
    except QsiftError:
        if trainable:
            raise
        return None
    return template if trainable or _is_exact(source, template) else None


def _is_exact(source: Any, template: Template) -> bool:
    offsets = np.random.default_rng(0).uniform(-1, 1, (2, _PROBE_ROWS, template.features))
    left, right = np.pi + _PROBE_SPREAD * offsets / np.sqrt(template.features)
    exact = FidelityKernel(template.bound(template.start)).between(left, right)
    return bool(np.abs(source.evaluate(left, right) - exact).max() < _PROBE_GAP)
