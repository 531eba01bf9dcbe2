"""Quantum anomaly detection and quantum feature selection.

The public names load on first use, so that ``import qsift`` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qsift.autoencoder.estimator import QuantumAutoencoder
    from qsift.errors import QsiftError
    from qsift.kernels.classifier import QuantumKernelSVC
    from qsift.selection.estimator import QuantumFeatureSelector

_HOMES = {
    "QsiftError": "qsift.errors",
    "QuantumAutoencoder": "qsift.autoencoder.estimator",
    "QuantumFeatureSelector": "qsift.selection.estimator",
    "QuantumKernelSVC": "qsift.kernels.classifier",
}

__all__ = ["QsiftError", "QuantumAutoencoder", "QuantumFeatureSelector", "QuantumKernelSVC"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qsift' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
