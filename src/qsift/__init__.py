"""Quantum anomaly detection and quantum feature selection.

The public names load on first use, so that ``import qsift`` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qsift.autoencoder.estimator import QuantumAutoencoder
    from qsift.data.tables.read import read_table
    from qsift.errors import QsiftError
    from qsift.kernels.classifier import QuantumKernelSVC
    from qsift.selection.estimator import QuantumFeatureSelector
    from qsift.tracking.loading import load_model

__version__ = "0.3.0"

_HOMES = {
    "QsiftError": "qsift.errors",
    "QuantumAutoencoder": "qsift.autoencoder.estimator",
    "QuantumFeatureSelector": "qsift.selection.estimator",
    "QuantumKernelSVC": "qsift.kernels.classifier",
    "load_model": "qsift.tracking.loading",
    "read_table": "qsift.data.tables.read",
}

__all__ = [
    "QsiftError",
    "QuantumAutoencoder",
    "QuantumFeatureSelector",
    "QuantumKernelSVC",
    "load_model",
    "read_table",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qsift' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
