"""A family is the kind of classifier that a search fits: to rank candidates, to tune, and as its winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qsift.kernels.classes import class_weights
from qsift.kernels.classifier import NotConvergedError, QuantumKernelSVC
from qsift.kernels.gram import GramScorer, fit_gram
from qsift.kernels.maps.feature_maps import all_states
from qsift.kernels.observable import fidelities
from qsift.kernels.scaling import Scaling, to_angles
from qsift.kernels.smooth import DistinctRows, most_evident
from qsift.rules import MAX_QUBITS
from qsift.selection.evaluators import CompiledEvaluator, Evaluator, EvaluatorFactory, KernelEvaluator, simulator
from qsift.selection.problem import Problem
from qsift.selection.projected import projected_simulator
from qsift.selection.sampling import Training

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector


class Grid(NamedTuple):
    """What tuning chooses from, each in order of preference: from the value that usually does well outwards."""

    bandwidths: Sequence[float | None]
    penalties: Sequence[float]

    @property
    def cells(self) -> int:
        return len(self.bandwidths) * len(self.penalties)


#: A greater C gained nothing on the benchmark's tables, and its larger observable needs more shots on a device.
GRIDS = {
    "hinge": Grid((1.0, 0.7, 1.4, 0.5, 2.0), (3.0, 1.0, 10.0, 0.3)),
    "least_squares": Grid((0.7, 1.0, 0.5, 1.4, 2.0), (3.0, 10.0, 1.0, 30.0)),
    "logistic": Grid((0.7, 1.0, 0.5, 1.4, 2.0), (25.0, 5.0, 100.0, 1.0)),
}


#: What a selector hands to its winner as it is.
_SHARED_ARGUMENTS = ("kernel", "gamma", "trainable", "feature_map", "reps", "entanglement", "paulis", "scaling")


class Fitted(NamedTuple):
    """What scores encoded rows, and the scikit-learn classifier that it comes from, if there is one."""

    scorer: Any
    classifier: QuantumKernelSVC | None


@dataclass(frozen=True)
class Family:
    grid: Grid
    #: Scores the candidates.
    factory: EvaluatorFactory
    #: Scores sets that only tuning looks at. Its calls are never paid for.
    build_unmetered: Callable[[Problem], Evaluator]
    #: Fits a classifier with the problem's loss, bandwidth and C.
    fit: Callable[[Problem, Training], Fitted]
    #: Chooses the winner's settings from weighted training rows. Without it, the winner is tuned as the search is.
    settle: Callable[[Problem, Training], Problem] | None = None

    def at_angles(self) -> "Family":
        """Return the family for values that are used as angles."""
        return replace(self, grid=self.grid._replace(bandwidths=[None]))


def candidate_loss(selector: "QuantumFeatureSelector") -> str:
    """Least squares ranks sets as well as the logistic loss does, in a fraction of the time."""
    return "least_squares" if selector.loss == "auto" else selector.loss


def class_weight_of(selector: "QuantumFeatureSelector") -> Any:
    """Without class weights, the hinge loss's best answer to a rare class that overlaps the other is a constant."""
    if selector.class_weight != "auto":
        return selector.class_weight
    return "balanced" if selector.loss == "hinge" else None


def grid_of(selector: "QuantumFeatureSelector", loss: str) -> Grid:
    bandwidths, penalties = GRIDS[loss]
    if selector.bandwidth != "auto":
        bandwidths = [None if selector.bandwidth is None else float(selector.bandwidth)]
    return Grid(bandwidths, penalties if selector.C == "auto" else [float(selector.C)])


def quantum_family(selector: "QuantumFeatureSelector", classes: np.ndarray) -> Family:
    """Classifiers on the feature map's fidelity or projected kernel, wherever that kernel is computed."""
    simulated = projected_simulator() if selector.kernel == "projected" else simulator()
    class_weight, factory = class_weight_of(selector), selector.evaluator or simulated

    def fit(problem: Problem, rows: Training) -> Fitted:
        shared = {name: getattr(selector, name) for name in _SHARED_ARGUMENTS}
        classifier = QuantumKernelSVC(
            loss=problem.loss,
            bandwidth=problem.bandwidth,
            C=problem.C,
            class_weight=class_weight,
            prototypes=True,
            **shared,
        )
        classifier.fit(rows.X, classes[rows.positive.astype(int)], rows.weights)
        return Fitted(classifier.scorer_, classifier)

    def settle(problem: Problem, training: Training) -> Problem:
        bandwidths, penalties = grid_of(selector, "logistic")
        rows = DistinctRows.of(training.X, training.positive, training.weights)
        if problem.bandwidth is None:
            bandwidths, unit = [None], rows.X
        else:
            unit = Scaling.fit_to_store(rows.X, rows.positive, selector.scaling, rows.weights).unit(rows.X)
        # A class weight is no evidence: the rows are tuned on as if none counted for more than itself.
        factors = class_weights(class_weight, classes, rows.positive, rows.weights)
        largest = float(factors.max()) if selector.C == "auto" else 1.0

        kernel = problem.kernel(unit.shape[1])
        is_wide = kernel.feature_map.qubits > MAX_QUBITS
        holds_states = problem.gamma is None and not is_wide
        if is_wide:  # Each further bandwidth would simulate every row again.
            bandwidths = [problem.bandwidth]

        def points_at(bandwidth: float | None) -> np.ndarray:
            angles = to_angles(unit, bandwidth)
            return (
                all_states(kernel.feature_map, angles).astype(np.complex64) if holds_states else kernel.points(angles)
            )

        weights = rows.weights * factors / largest
        between = fidelities if holds_states else kernel.between
        bandwidth, C = most_evident(between, points_at, bandwidths, penalties, rows.positive, weights)
        return replace(problem, loss="logistic", bandwidth=bandwidth, C=C / largest)

    logistic_winner = selector.loss in ("auto", "logistic") and not factory.noisy
    grid = grid_of(selector, candidate_loss(selector))
    return Family(grid, factory, simulated.build, fit, settle if logistic_winner else None)


def own_kernel_family(selector: "QuantumFeatureSelector", classes: np.ndarray, factory: EvaluatorFactory) -> Family:
    """Classifiers on the kernel of the `KernelEvaluator` that ``factory`` builds."""

    def fit(problem: Problem, training: Training) -> Fitted:
        evaluator, (_, X, positive, weights) = factory.build(problem), training
        assert isinstance(evaluator, KernelEvaluator)
        scaling = None if problem.bandwidth is None else Scaling.fit(X, positive, selector.scaling, weights)
        angles = X if scaling is None else problem.angles(scaling.unit(X))
        weights = weights * class_weights(class_weight_of(selector), classes, positive, weights)
        bound = np.where(positive, problem.C, -problem.C) * weights
        support, beta, intercept = fit_gram(evaluator.kernel(angles, angles[:1])[0], bound, problem.loss)
        if np.isnan(intercept):
            raise NotConvergedError(f"C: the winner's fit did not converge with C={problem.C:g}. Lower it.")
        return Fitted(GramScorer(evaluator.kernel, scaling, problem.bandwidth, angles, support, beta, intercept), None)

    unmetered = CompiledEvaluator if factory.metered else factory.build
    return Family(grid_of(selector, candidate_loss(selector)), factory, unmetered, fit)


def family_of(selector: "QuantumFeatureSelector", problem: Problem, classes: np.ndarray) -> Family:
    """Return the family that the selector's arguments describe."""
    factory = selector.evaluator
    if factory and isinstance(factory.build(problem), KernelEvaluator):
        return own_kernel_family(selector, classes, factory)
    return quantum_family(selector, classes)
