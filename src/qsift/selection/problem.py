"""Everything that decides a candidate's KPIs, ready for an evaluator.

Importing it needs NumPy alone, so that the batched code runs on a GPU machine that has little else.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.pairwise import ProjectedKernel, QuantumKernel
from qsift.kernels.scaling import to_angles
from qsift.rules import MAX_QUBITS
from qsift.selection.kpis import Criteria


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows x all features, encoded and scaled into [0, 1] by what the training rows show."""

    train: np.ndarray
    #: True for the positive class.
    train_labels: np.ndarray
    #: Each training row's factor on C.
    weights: np.ndarray
    #: The first ``positives`` rows are of the positive class, and the rest are not.
    validation: np.ndarray
    positives: int

    def spread_out(self, columns: np.ndarray, width: int) -> "Fold":
        """Move the features to these of ``width`` positions. The others are 0."""
        train, validation = (np.zeros((len(rows), width), order="F") for rows in (self.train, self.validation))
        train[:, columns], validation[:, columns] = self.train, self.validation
        return replace(self, train=train, validation=validation)


@dataclass(frozen=True, eq=False)
class Problem:
    """A search's folds and settings. ``maps`` has the feature map for each set size."""

    folds: tuple[Fold, ...]
    maps: Mapping[int, FeatureMap]
    criteria: Criteria
    #: None if the folds hold angles, and not scaled values.
    bandwidth: float | None
    C: float
    loss: str = "hinge"
    #: The projected kernel's, and None for the fidelity kernel.
    gamma: float | None = None

    def angles(self, unit: np.ndarray) -> np.ndarray:
        """Return the angles of a fold's rows."""
        return to_angles(unit, self.bandwidth)

    def bound(self, fold: Fold) -> np.ndarray:
        """Return y_t C_t for each training row."""
        return np.where(fold.train_labels, self.C, -self.C) * fold.weights

    def kernel(self, size: int) -> QuantumKernel:
        """Return the kernel of sets of this size."""
        from qsift.kernels.solvers.simulation import QuickFidelityKernel

        if self.gamma is None:
            return QuickFidelityKernel(self.maps[size])
        return ProjectedKernel(self.maps[size], self.gamma)

    def wide_bytes(self) -> int:
        """Return the memory that the largest candidate takes, or 0 if it has too few qubits for that to matter."""
        from qsift.kernels.cost import memory_of
        from qsift.kernels.prototypes import PROTOTYPES

        kernel, rows = self.kernel(max(self.maps)), len(self.folds[0].train)
        if kernel.feature_map.qubits <= MAX_QUBITS:
            return 0
        return memory_of(kernel, rows, rows if self.loss == "hinge" else min(rows, PROTOTYPES))

    def digest(self) -> str:
        """Hash all data and settings but the maps, which each set size hashes for itself."""
        loss = () if self.loss == "hinge" else (self.loss,)  # Format-1 journals are all hinge, and name no loss.
        gamma = () if self.gamma is None else (self.gamma,)
        digest = hashlib.sha256(repr((self.criteria, self.bandwidth, self.C, *loss, *gamma)).encode())
        for fold in self.folds:
            digest.update(repr((fold.train.shape, fold.validation.shape, fold.positives)).encode())
            for values in (fold.train, fold.train_labels, fold.weights, fold.validation):
                digest.update(np.ascontiguousarray(values.T).data)
        return digest.hexdigest()
