"""The classical classifiers that QFIS is compared with, fitted with the care that its own winner gets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches
from xgboost import XGBClassifier, XGBRFClassifier

from qsift.kernels.scaling import Scaling
from qsift.kernels.smooth import DistinctRows, fit_smooth, most_evident
from qsift.kernels.solvers.logistic import best_penalty, log_losses
from qsift.selection.families import GRIDS
from qsift.selection.sampling import draw_weighted, undersample

#: The most rows that each kind of model is fitted on. The kernel's are those of QFIS's default refit.
BOOSTING_ROWS, _FOREST_ROWS, _LINEAR_ROWS, _KERNEL_ROWS = 250_000, 30_000, 16_000, 8000
#: The validation rows on which a column is shuffled, and the rows that a kernel scores at a time.
_SHUFFLED_ROWS, _ROWS_AT_ONCE = 1000, 4096
#: Finer bins took up to three times as long on seven tables, and scored no better.
_FOREST_BINS = 64
_LINEAR_PENALTIES = (0.1, 1.0, 10.0, 100.0)
#: The Gaussian kernel is exp(-|x - z|^2) of values that are spread over one of these widths.
_WIDTHS = (1.0, 0.5, 0.7, 1.4, 2.0, 2.8, 4.0)


@dataclass(frozen=True, eq=False)
class Task:
    """Encoded training rows with their labels and weights, and encoded validation rows."""

    train: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    validation: np.ndarray
    validation_labels: np.ndarray
    seed: int

    def on(self, columns: np.ndarray) -> "Task":
        return replace(self, train=self.train[:, columns], validation=self.validation[:, columns])

    def sample(self, limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return rows, labels and weights that stand for all the training rows."""
        rows, stands_for = draw_weighted(self.train, self.labels, limit, "soft", np.random.default_rng(self.seed))
        return self.train[rows], self.labels[rows], self.weights[rows] * stands_for


class Rival(NamedTuple):
    score: Callable[[np.ndarray], np.ndarray]
    #: Each column's importance, if the model has a measure of it.
    importances: np.ndarray | None = None
    #: The fitted estimator, if a run may ship it.
    model: Any = None


def xgboost(task: Task) -> Rival:
    # Without max_delta_step, boosting can diverge when positives are rare.
    model = XGBClassifier(
        n_estimators=300,
        learning_rate=0.1,
        max_delta_step=1,
        importance_type="total_gain",
        n_jobs=1,
        random_state=task.seed,
    )
    X, labels, weights = task.sample(BOOSTING_ROWS)
    model.fit(X, labels, sample_weight=weights)
    return Rival(lambda X: model.predict(X, output_margin=True), model.feature_importances_, model)


def gradient_boosting(task: Task) -> Rival:
    # The L2 term keeps Newton steps finite when positives are rare.
    model = HistGradientBoostingClassifier(
        max_iter=300,
        l2_regularization=5.0,
        min_samples_leaf=min(20, max(1, len(task.labels) // 20)),
        early_stopping=True,
        random_state=task.seed,
    )
    X, labels, weights = task.sample(BOOSTING_ROWS)
    equal = np.ptp(weights) == 0  # Binning is many times slower with weights.
    model.fit(X, labels, None if equal else weights, X_val=task.validation, y_val=task.validation_labels)
    # This model has no importances of its own: take the rise in log loss when a column is shuffled.
    rng = np.random.default_rng(task.seed)
    rows = undersample(task.validation_labels, _SHUFFLED_ROWS, rng)
    X, labels, order, losses = task.validation[rows], task.validation_labels[rows], rng.permutation(len(rows)), []
    for column in range(X.shape[1]):
        shuffled = X.copy()
        shuffled[:, column] = X[order, column]
        losses.append(log_losses(model.decision_function(shuffled), labels).mean())
    return Rival(model.decision_function, np.array(losses))


def random_forest(task: Task) -> Rival:
    # Breiman's settings on binned values, which takes a sixth of the time of scikit-learn's forest.
    model = XGBRFClassifier(
        n_estimators=100,
        max_depth=0,
        max_bin=_FOREST_BINS,
        min_child_weight=0,
        subsample=0.632,
        colsample_bynode=task.train.shape[1] ** -0.5,
        importance_type="total_gain",
        n_jobs=1,
        random_state=task.seed,
    )
    X, labels, weights = task.sample(_FOREST_ROWS)
    model.fit(X, labels, sample_weight=weights)
    return Rival(lambda X: model.predict(X, output_margin=True), model.feature_importances_)


def logistic_regression(task: Task) -> Rival:
    """Linear in the values as QFIS scales them, with the penalty that has the most evidence."""
    X, labels, weights = task.sample(_LINEAR_ROWS)
    scaling = Scaling.fit(X, labels, "adaptive", weights)
    fit = best_penalty(scaling.unit(X).T.astype(np.float32), _LINEAR_PENALTIES, labels, weights)[1]
    return Rival(lambda X: _in_batches(lambda part: scaling.unit(part) @ fit.slopes + fit.intercept, X))


def gaussian_kernel(task: Task) -> Rival:
    """QFIS's default winner in all but the kernel: its rows, scaling, logistic loss and way of tuning."""
    rows = DistinctRows.of(*task.sample(_KERNEL_ROWS))
    scaling = Scaling.fit(rows.X, rows.positive, "adaptive", rows.weights)
    unit, labelled = scaling.unit(rows.X), (rows.positive, rows.weights)

    def kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return rbf_kernel(left, right, gamma=1.0)

    width, C = most_evident(kernel, lambda width: unit * width, _WIDTHS, GRIDS["logistic"].penalties, *labelled)
    beta, intercept = fit_smooth(kernel, unit * width, "logistic", C, *labelled)
    landmarks, beta = unit[beta != 0] * width, beta[beta != 0]
    return Rival(
        lambda X: _in_batches(lambda part: kernel(scaling.unit(part) * width, landmarks) @ beta + intercept, X)
    )


def _in_batches(score: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    """Rounded, so that equal rows stay tied wherever they are in a matrix product."""
    return np.round(np.concatenate([score(X[rows]) for rows in gen_batches(len(X), _ROWS_AT_ONCE)]), 8)
