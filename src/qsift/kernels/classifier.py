"""A classifier on a quantum kernel."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from qsift.config.selection import CLASSIFIER_RULES
from qsift.errors import QsiftError
from qsift.kernels.classes import checked_weights, class_weights, classes_of
from qsift.kernels.cost import Cost, check_memory, cost_of
from qsift.kernels.expansion import Expansion
from qsift.kernels.fits import BinaryFit, BinaryFitter
from qsift.kernels.foreign import ForeignKernel, template_of
from qsift.kernels.maps.build import build_map, build_template
from qsift.kernels.maps.templates import Template
from qsift.kernels.pairwise import GAMMA, FidelityKernel, ProjectedKernel, QuantumKernel
from qsift.kernels.probability import probabilities, votes
from qsift.kernels.prototypes import PROTOTYPES
from qsift.kernels.scaling import Scaling, to_angles
from qsift.kernels.scorer import KernelScorer, decision_values
from qsift.kernels.smooth import DistinctRows
from qsift.kernels.solvers.simulation import QuickFidelityKernel, quick_bloch_vectors
from qsift.kernels.solvers.solver import TOLERANCE
from qsift.kernels.training import train_kernel
from qsift.rules import MAX_QUBITS, check

#: A wide kernel that will take longer than this many seconds says so first.
_LONG = 120


class NotConvergedError(QsiftError):
    """The solver gave up, so there is no model to score with."""


class QuantumKernelSVC(ClassifierMixin, BaseEstimator):
    """A classifier on a quantum kernel. docs/kernels.md describes the kernels.

    More than two classes are classified one against one, as by scikit-learn's ``SVC``.

    Args:
        loss: ``"hinge"`` (the support vector machine), ``"least_squares"`` or ``"logistic"``.
        kernel: ``"fidelity"``, ``"projected"``, or an object with ``evaluate(X, Y)``, such as Qiskit Machine
            Learning's kernels. An object brings its own feature map.
        gamma: The projected kernel's factor on the squared distance of the Bloch vectors.
        trainable: Fit a scale for each feature, and the map's free parameters, by alignment with the labels.
        prototypes: Where the model is no observable, build it on prototypes and not on rows, so that it can be stored.
        reps: Repetitions of the feature map.
        bandwidth: How many radians each column is spread over, after scaling on the training rows.
            ``None`` takes the columns as angles.
        scaling: ``"adaptive"`` or ``"robust"``, as in `qsift.kernels.scaling`. More than two classes get the latter.
        C: The weight of the loss, against the size of the observable.
        feature_map: ``"z"``, ``"zz"``, ``"pauli"``, or a function (or ``"module:function"``) that returns
            a Qiskit circuit for a number of features.
        entanglement: ``"full"``, ``"linear"`` or ``"circular"``.
        paulis: The terms of a ``"pauli"`` map.
        class_weight: ``"balanced"``, a factor on ``C`` for each label, or one for the positive class.
        tol: The hinge loss's stopping tolerance, as in libsvm.

    Attributes:
        scorer_: The fitted model, a `KernelScorer`. None for more than two classes, or for an object's own entries.
        support_, dual_coef_, intercept_: As in scikit-learn's ``SVC``, in the order of the rows, with one line
            of coefficients for each pair of classes.
        scales_, parameters_, alignment_: What ``trainable`` found, and the alignment before and after.
    """

    def __init__(
        self,
        *,
        loss: str = "hinge",
        kernel: Any = "fidelity",
        gamma: float = GAMMA,
        trainable: bool = False,
        prototypes: bool = False,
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
        self.kernel = kernel
        self.gamma = gamma
        self.trainable = trainable
        self.prototypes = prototypes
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
        self.classes_, all_labels = classes_of(y)
        given = checked_weights("sample_weight", sample_weight, all_labels)
        self._kernel = self._untrained(X.shape[1])
        rows = DistinctRows.of(X, all_labels, given)
        labels = np.empty(len(rows.X), int)
        labels[rows.places] = all_labels[given > 0]
        self._scaling = self._fit_scaling(rows, labels)
        angles = self._angles(rows.X)
        _announce(self._kernel, angles, min(len(angles), PROTOTYPES) if self.prototypes else len(angles))
        if self.trainable:
            self._train(angles, labels)

        weights = rows.weights * class_weights(self.class_weight, self.classes_, labels, rows.weights)
        fitter = BinaryFitter(self._kernel, self.loss, self.C, self.tol, self.prototypes)
        points, pairs = _points(self._kernel, angles), list(combinations(range(len(self.classes_)), 2))
        self._fits, beta = list[BinaryFit](), np.zeros((len(pairs), len(X)))
        for line, (first, second) in zip(beta, pairs, strict=True):
            members, of_distinct = np.isin(labels, (first, second)), np.zeros(len(labels))
            fit = fitter.fit(points[members], labels[members] == second, weights[members])
            if np.isnan(fit.intercept):
                raise NotConvergedError(
                    f"C: the fit did not converge with C={self.C:g} and bandwidth={self.bandwidth}. "
                    "Lower C, or raise the bandwidth or tol."
                )
            of_distinct[members] = fit.beta
            line[given > 0] = (of_distinct / rows.weights)[rows.places] * given[given > 0]
            self._fits.append(fit)
        self.support_ = np.flatnonzero(beta.any(axis=0))
        self.dual_coef_ = beta[:, self.support_]
        self.intercept_ = np.array([fit.intercept for fit in self._fits])
        self.scorer_ = self._scorer()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a value for each row that is positive for ``classes_[1]``; with more classes, one for each class."""
        decisions = self._decisions(X)
        return decisions[:, 0] if len(self.classes_) == 2 else votes(decisions, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        ranking = votes(self._decisions(X), len(self.classes_))
        return self.classes_[ranking.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x ``classes_`` of probabilities. The likeliest class is the one that `predict` gives."""
        decisions = self._decisions(X)
        return probabilities(decisions, np.array([fit.slopes for fit in self._fits]), len(self.classes_))

    def kernel_matrix(self, X: Any, Y: Any = None) -> np.ndarray:
        """Return the kernel of each row of X with each of Y, or of X. Values that are angles need no fit."""
        if hasattr(self, "scorer_") or self.bandwidth is not None or self.trainable:
            check_is_fitted(self, "scorer_")
            kernel, sides = self._kernel, [self._checked_angles(rows) for rows in (X, Y) if rows is not None]
        else:
            check(vars(self), CLASSIFIER_RULES)
            sides = [check_array(rows, dtype=float) for rows in (X, Y) if rows is not None]
            if sides[0].shape[1] != sides[-1].shape[1]:
                raise QsiftError(f"Y: it has {sides[-1].shape[1]} columns, and X {sides[0].shape[1]}. Make them agree.")
            kernel = self._untrained(sides[0].shape[1])
        _announce(kernel, max(sides, key=len), min(map(len, sides)))
        points = [_points(kernel, angles) for angles in sides]
        return kernel.between(points[0], points[-1])

    def estimate(self, rows: int, features: int) -> Cost:
        """Return the seconds and the bytes of the kernel matrix of so many rows, from a short trial on this machine."""
        check(vars(self), CLASSIFIER_RULES)
        if isinstance(kernel := self._untrained(features), ForeignKernel):
            raise QsiftError("kernel: this object computes its own entries, so qsift cannot estimate their cost.")
        return cost_of(kernel, to_angles(np.random.default_rng(0).random((rows, features)), 1.0), rows)

    def _untrained(self, features: int) -> QuantumKernel | ForeignKernel:
        if isinstance(self.kernel, str):
            shape = (self.reps, self.entanglement, self.paulis, self.trainable)
            feature_map = build_map(self.feature_map, features, *shape)
            return (
                ProjectedKernel(feature_map, self.gamma)
                if self.kernel == "projected"
                else QuickFidelityKernel(feature_map)
            )
        template = template_of(self.kernel, features, self.trainable)
        return QuickFidelityKernel(template.bound(template.start)) if template else ForeignKernel(self.kernel)

    def _train(self, angles: np.ndarray, labels: np.ndarray) -> None:
        template: Template | None
        if isinstance(self.kernel, str):
            template = build_template(self.feature_map, angles.shape[1], self.reps, self.entanglement, self.paulis)
        else:
            template = template_of(self.kernel, angles.shape[1], trainable=True)
        assert template and not isinstance(self._kernel, ForeignKernel)
        centre = 0.0 if self.bandwidth is None else np.pi
        trained = train_kernel(self._kernel, template, angles, labels, centre)
        self._kernel, self.scales_, self.parameters_, self.alignment_ = trained

    def _fit_scaling(self, rows: DistinctRows, labels: np.ndarray) -> Scaling | None:
        if self.bandwidth is None:
            return None
        if len(self.classes_) == 2:
            return Scaling.fit_to_store(rows.X, labels == 1, self.scaling, rows.weights)
        rarest = np.bincount(labels, rows.weights).argmin()
        return Scaling.fit_to_store(rows.X, labels == rarest, "robust", rows.weights)

    def _scorer(self) -> KernelScorer | None:
        if len(self._fits) > 1 or isinstance(self._kernel, ForeignKernel):
            return None
        function, intercept = self._fits[0][:2]
        observable, expansion = (None, function) if isinstance(function, Expansion) else (function, None)
        feature_map, bandwidth = self._kernel.feature_map, self.bandwidth or 1.0
        if expansion and isinstance(self._kernel, FidelityKernel):  # It scores as it will once it is stored.
            expansion = replace(expansion, kernel=FidelityKernel(feature_map))
        return KernelScorer(feature_map, self._scaling, bandwidth, observable, intercept, expansion)

    def _angles(self, X: np.ndarray) -> np.ndarray:
        return X if self._scaling is None else to_angles(self._scaling.unit(X), self.bandwidth)

    def _checked_angles(self, X: Any) -> np.ndarray:
        return self._angles(validate_data(self, X, dtype=float, reset=False))

    def _decisions(self, X: Any) -> np.ndarray:
        """Return rows x pairs of classes: positive for the second class of the pair."""
        check_is_fitted(self, "scorer_")
        points, columns = _points(self._kernel, self._checked_angles(X)), []
        for function, intercept, *_ in self._fits:
            if isinstance(function, Expansion):
                columns.append(function.decision_values(points, intercept))
            else:
                assert isinstance(self._kernel, FidelityKernel)
                columns.append(decision_values(self._kernel.feature_map, function, intercept, points))
        return np.column_stack(columns)


def _points(kernel: QuantumKernel | ForeignKernel, angles: np.ndarray) -> np.ndarray:
    """Compiled code gives Bloch vectors to about 1e-6, in a fraction of NumPy's time."""
    if isinstance(kernel, ProjectedKernel) and kernel.feature_map.qubits <= MAX_QUBITS:
        return quick_bloch_vectors(kernel.feature_map, angles).astype(float)
    return kernel.points(angles)


def _announce(kernel: QuantumKernel | ForeignKernel, angles: np.ndarray, others: int) -> None:
    """Refuse a wide kernel that does not fit in memory, and warn of one that will take long."""
    if isinstance(kernel, ForeignKernel) or (qubits := kernel.feature_map.qubits) <= MAX_QUBITS:
        return
    cost = cost_of(kernel, angles, others)
    check_memory(cost.bytes, qubits, "Give fewer rows or features.")
    if cost.seconds > _LONG:
        warnings.warn(f"The kernel of {len(angles):,} rows on {qubits} qubits takes {cost}.", stacklevel=3)
