"""The search's evaluator for the projected kernel."""

from collections.abc import Callable

import numpy as np

from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.pairwise import ProjectedKernel
from qsift.kernels.solvers.simulation import quick_bloch_vectors
from qsift.selection.evaluators import EvaluatorFactory, FoldEvaluator
from qsift.selection.landmarks import COMPILED_QUBITS, decide_by_kernel
from qsift.selection.problem import Fold, Problem

#: From a map and rows of angles to their Bloch vectors, as in `qsift.kernels.pairwise.bloch_vectors`.
Measure = Callable[[FeatureMap, np.ndarray], np.ndarray]


def simulated(feature_map: FeatureMap, angles: np.ndarray) -> np.ndarray:
    if feature_map.qubits > COMPILED_QUBITS:
        return ProjectedKernel(feature_map).points(angles)
    return quick_bloch_vectors(feature_map, angles)


class ProjectedEvaluator(FoldEvaluator):
    """It measures each row once. The kernel of whatever it measures is positive semidefinite, so none is repaired."""

    def __init__(self, problem: Problem, measure: Measure = simulated) -> None:
        super().__init__(problem)
        self._measure = measure

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray:
        problem, feature_map = self.problem, self.problem.maps[train.shape[1]]
        assert problem.gamma is not None
        points = self._measure(feature_map, np.vstack([train, validation]))
        points = points - points[: len(train)].mean(axis=0)  # Small numbers lose less in single precision.
        kernel = ProjectedKernel(feature_map, problem.gamma).between
        return decide_by_kernel(problem, fold, kernel, points[: len(train)], points[len(train) :], [1.0])[0]


def projected_simulator() -> EvaluatorFactory:
    return EvaluatorFactory("projected simulator", ProjectedEvaluator)
