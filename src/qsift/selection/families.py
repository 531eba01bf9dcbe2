"""A family is the kind of classifier that a search fits: to rank candidates, to tune, and as its winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qsift.kernels.classes import class_weights
from qsift.kernels.classifier import NotConvergedError, QuantumKernelSVC
from qsift.kernels.gram import GramScorer, fit_gram
from qsift.kernels.scaling import Scaling
from qsift.selection.evaluators import CompiledEvaluator, Evaluator, EvaluatorFactory, KernelEvaluator, simulator
from qsift.selection.problem import Problem

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector

#: Each is in order of preference, from the value that usually does well outwards.
BANDWIDTHS = (1.0, 0.7, 1.4, 0.5, 2.0)
PENALTIES = (3.0, 1.0, 10.0, 0.3)


class Fitted(NamedTuple):
    """What scores encoded rows, and the scikit-learn classifier that it comes from, if there is one."""

    scorer: Any
    classifier: QuantumKernelSVC | None


@dataclass(frozen=True)
class Family:
    #: The grid that tuning chooses from.
    bandwidths: Sequence[float]
    penalties: Sequence[float]
    #: Scores the candidates.
    factory: EvaluatorFactory
    #: Scores sets that only tuning looks at. Its calls are never paid for.
    build_unmetered: Callable[[Problem], Evaluator]
    #: Fits the winner to encoded rows and their labels, with the problem's bandwidth and C.
    fit: Callable[[Problem, np.ndarray, np.ndarray], Fitted]

    @property
    def needs_tuning(self) -> bool:
        return len(self.bandwidths) * len(self.penalties) > 1


def fidelity_svm(selector: "QuantumFeatureSelector") -> Family:
    """The support vector classifier on the feature map's fidelity kernel, wherever that kernel is computed."""

    def fit(problem: Problem, X: np.ndarray, y: np.ndarray) -> Fitted:
        shared = ("reps", "feature_map", "entanglement", "paulis", "class_weight")
        arguments = {name: getattr(selector, name) for name in shared}
        classifier = QuantumKernelSVC(bandwidth=problem.bandwidth, C=problem.C, **arguments).fit(X, y)
        return Fitted(classifier.scorer_, classifier)

    bandwidths = BANDWIDTHS if selector.bandwidth == "auto" else [float(selector.bandwidth)]
    penalties = PENALTIES if selector.C == "auto" else [float(selector.C)]
    return Family(bandwidths, penalties, selector.evaluator or simulator(), CompiledEvaluator, fit)


def own_kernel_svm(selector: "QuantumFeatureSelector", factory: EvaluatorFactory) -> Family:
    """The support vector classifier on the kernel of the `KernelEvaluator` that ``factory`` builds."""

    def fit(problem: Problem, X: np.ndarray, y: np.ndarray) -> Fitted:
        evaluator, classes = factory.build(problem), np.unique(y)
        assert isinstance(evaluator, KernelEvaluator)
        positive = y == classes[1]
        scaling = Scaling.fit(X, positive)
        angles = problem.angles(scaling.unit(X))
        bound = np.where(positive, problem.C, -problem.C) * class_weights(selector.class_weight, classes, positive)
        support, beta, intercept = fit_gram(evaluator.kernel(angles, angles[:1])[0], bound)
        if np.isnan(intercept):
            raise NotConvergedError(f"C: the winner's fit did not converge with C={problem.C:g}. Lower it.")
        return Fitted(GramScorer(evaluator.kernel, scaling, problem.bandwidth, angles, support, beta, intercept), None)

    unmetered = CompiledEvaluator if factory.metered else factory.build
    return replace(fidelity_svm(selector), build_unmetered=unmetered, fit=fit)


def family_of(selector: "QuantumFeatureSelector", problem: Problem) -> Family:
    """Return the family that the selector's arguments describe."""
    factory = selector.evaluator
    if factory and isinstance(factory.build(problem), KernelEvaluator):
        return own_kernel_svm(selector, factory)
    return fidelity_svm(selector)
