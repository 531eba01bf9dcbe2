"""A support vector classifier on the fidelity kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qsift.config.selection import CLASSIFIER_RULES
from qsift.errors import QsiftError
from qsift.kernels.classes import class_weights, two_classes
from qsift.kernels.maps.build import build_map
from qsift.kernels.maps.feature_maps import state_chunks
from qsift.kernels.scaling import Scaling, to_angles
from qsift.kernels.scorer import KernelScorer
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.solver import TOLERANCE, solve
from qsift.rules import check


class NotConvergedError(QsiftError):
    """The solver gave up, so there is no model to score with."""


class QuantumKernelSVC(ClassifierMixin, BaseEstimator):
    """A binary support vector classifier with the kernel |<phi(x)|phi(z)>|^2, one qubit for each column.

    Memory is linear in the training rows, and the cost of a prediction does not depend on them.

    Args:
        reps: Repetitions of the feature map.
        bandwidth: How many radians each column is spread over, after scaling on the training rows.
            ``None`` takes the columns as angles.
        C: The penalty on margin errors.
        feature_map: ``"z"``, ``"zz"``, ``"pauli"``, or a function (or ``"module:function"``) that returns
            a Qiskit circuit for a number of features.
        entanglement: ``"full"``, ``"linear"`` or ``"circular"``.
        paulis: The terms of a ``"pauli"`` map.
        class_weight: ``"balanced"``, or a factor on ``C`` for each label.
        tol: The stopping tolerance, as in libsvm.

    Attributes:
        scorer_: The fitted model, a `KernelScorer`.
        support_, dual_coef_, intercept_: As in scikit-learn's ``SVC``, in the order of the rows.
    """

    def __init__(
        self,
        *,
        reps: int = 2,
        bandwidth: float | None = 1.0,
        C: float = 1.0,
        feature_map: str | Callable[[int], Any] = "zz",
        entanglement: str = "full",
        paulis: Sequence[str] = ("Z", "YY"),
        class_weight: dict[Any, float] | str | None = None,
        tol: float = TOLERANCE,
    ) -> None:
        self.reps = reps
        self.bandwidth = bandwidth
        self.C = C
        self.feature_map = feature_map
        self.entanglement = entanglement
        self.paulis = paulis
        self.class_weight = class_weight
        self.tol = tol

    def fit(self, X: Any, y: Any) -> "QuantumKernelSVC":
        check(vars(self), CLASSIFIER_RULES)
        X, y = validate_data(self, X, y, dtype=float)
        self.classes_, positive = two_classes(y)
        feature_map = build_map(self.feature_map, X.shape[1], self.reps, self.entanglement, self.paulis)
        scaling = None
        if self.bandwidth is not None:
            scaling = Scaling.fit(X, positive)
            X = to_angles(scaling.unit(X), self.bandwidth)
        bound = np.where(positive, self.C, -self.C) * class_weights(self.class_weight, self.classes_, positive)
        keep_machine_code()
        solution = solve(np.concatenate(list(state_chunks(feature_map, X))), bound, self.tol)
        if not solution.converged:
            raise NotConvergedError(
                f"C: the fit did not converge with C={self.C:g} and bandwidth={self.bandwidth}. "
                "Lower C, or raise the bandwidth or tol."
            )
        self.support_ = np.flatnonzero(solution.beta)
        self.dual_coef_ = solution.beta[None, self.support_]
        self.intercept_ = np.array([solution.intercept])
        self.scorer_ = KernelScorer(
            feature_map, scaling, self.bandwidth or 1.0, solution.observable, solution.intercept
        )
        return self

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
