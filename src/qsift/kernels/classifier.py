"""A classifier on the fidelity kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qsift.config.selection import CLASSIFIER_RULES
from qsift.errors import QsiftError
from qsift.kernels.classes import checked_weights, class_weights, two_classes
from qsift.kernels.maps.build import build_map
from qsift.kernels.maps.feature_maps import all_states
from qsift.kernels.observable import fidelities, weighted_projectors
from qsift.kernels.scaling import Scaling, to_angles
from qsift.kernels.scorer import KernelScorer
from qsift.kernels.smooth import DistinctRows, fit_smooth
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.solver import TOLERANCE, Solution, solve
from qsift.rules import check


class NotConvergedError(QsiftError):
    """The solver gave up, so there is no model to score with."""


class QuantumKernelSVC(ClassifierMixin, BaseEstimator):
    """A binary classifier with the kernel |<phi(x)|phi(z)>|^2, one qubit for each column.

    Memory is linear in the training rows, and the cost of a prediction does not depend on them.

    Args:
        loss: ``"hinge"`` (the support vector machine), ``"least_squares"`` or ``"logistic"``.
        reps: Repetitions of the feature map.
        bandwidth: How many radians each column is spread over, after scaling on the training rows.
            ``None`` takes the columns as angles.
        scaling: ``"adaptive"`` or ``"robust"``, as in `qsift.kernels.scaling`.
        C: The weight of the loss, against the size of the observable.
        feature_map: ``"z"``, ``"zz"``, ``"pauli"``, or a function (or ``"module:function"``) that returns
            a Qiskit circuit for a number of features.
        entanglement: ``"full"``, ``"linear"`` or ``"circular"``.
        paulis: The terms of a ``"pauli"`` map.
        class_weight: ``"balanced"``, a factor on ``C`` for each label, or one for the positive class.
        tol: The hinge loss's stopping tolerance, as in libsvm.

    Attributes:
        scorer_: The fitted model, a `KernelScorer`.
        support_, dual_coef_, intercept_: As in scikit-learn's ``SVC``, in the order of the rows.
    """

    def __init__(
        self,
        *,
        loss: str = "hinge",
        reps: int = 2,
        bandwidth: float | None = 1.0,
        scaling: str = "adaptive",
        C: float = 1.0,
        feature_map: str | Callable[[int], Any] = "zz",
        entanglement: str = "full",
        paulis: Sequence[str] = ("Z", "YY"),
        class_weight: dict[Any, float] | float | str | None = None,
        tol: float = TOLERANCE,
    ) -> None:
        self.loss = loss
        self.reps = reps
        self.bandwidth = bandwidth
        self.scaling = scaling
        self.C = C
        self.feature_map = feature_map
        self.entanglement = entanglement
        self.paulis = paulis
        self.class_weight = class_weight
        self.tol = tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "QuantumKernelSVC":
        """Fit on rows that each count as ``sample_weight`` rows."""
        check(vars(self), CLASSIFIER_RULES)
        X, y = validate_data(self, X, y, dtype=float)
        self.classes_, positive = two_classes(y)
        given = checked_weights("sample_weight", sample_weight, positive)
        feature_map = build_map(self.feature_map, X.shape[1], self.reps, self.entanglement, self.paulis)
        rows = DistinctRows.of(X, positive, given)
        scaling, angles = None, rows.X
        if self.bandwidth is not None:
            scaling = Scaling.fit_to_store(rows.X, rows.positive, self.scaling, rows.weights)
            angles = to_angles(scaling.unit(rows.X), self.bandwidth)
        weights = rows.weights * class_weights(self.class_weight, self.classes_, rows.positive, rows.weights)
        solution = self._solve(all_states(feature_map, angles), rows.positive, weights)
        beta = np.zeros(len(X))
        beta[given > 0] = (solution.beta / rows.weights)[rows.places] * given[given > 0]
        self.support_ = np.flatnonzero(beta)
        self.dual_coef_ = beta[None, self.support_]
        self.intercept_ = np.array([solution.intercept])
        self.scorer_ = KernelScorer(
            feature_map, scaling, self.bandwidth or 1.0, solution.observable, solution.intercept
        )
        return self

    def _solve(self, states: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Solution:
        if self.loss != "hinge":
            beta, intercept = fit_smooth(fidelities, states, self.loss, self.C, positive, weights)
            return Solution(weighted_projectors(states[beta != 0], beta[beta != 0]), intercept, beta, True)
        keep_machine_code()
        solution = solve(states, np.where(positive, self.C, -self.C) * weights, self.tol)
        if not solution.converged:
            raise NotConvergedError(
                f"C: the fit did not converge with C={self.C:g} and bandwidth={self.bandwidth}. "
                "Lower C, or raise the bandwidth or tol."
            )
        return solution

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a value for each row that is positive for ``classes_[1]``."""
        check_is_fitted(self, "scorer_")
        return self.scorer_.scores(validate_data(self, X, dtype=float, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
