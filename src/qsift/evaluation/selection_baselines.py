"""QFIS's claim put to the test: does classical importance pick the wrong features for a quantum model?"""

from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRFClassifier

from qsift.config.selection import KPIS
from qsift.data.tables.encode import fit_encoder
from qsift.kernels.scaling import Scaling
from qsift.selection.estimator import QuantumFeatureSelector
from qsift.selection.inputs import as_frame, column_positions
from qsift.selection.kpis import Criteria
from qsift.selection.sampling import draw, undersample

#: The most rows that each kind of model is fitted on.
_BOOSTING_ROWS, _FOREST_ROWS, _SVM_ROWS = 250_000, 30_000, 8000


class Baseline(NamedTuple):
    """A method's scores on the test rows (higher is positive), and the names of the features it used."""

    scores: np.ndarray
    features: tuple[str, ...]


class _Fitted(NamedTuple):
    scores: np.ndarray
    #: The names of the most important features.
    top: tuple[str, ...]
    validation_scores: Any


@dataclass(frozen=True, eq=False)
class _Task:
    """Encoded rows, and the selector's way of judging scores."""

    train: np.ndarray
    labels: np.ndarray
    validation: np.ndarray
    validation_labels: np.ndarray
    criteria: Criteria
    seed: int

    def sample(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        rows = draw(self.train, self.labels, limit, "hard", np.random.default_rng(self.seed))
        return self.train[rows], self.labels[rows]

    def comparison(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        rows = undersample(self.validation_labels, limit, np.random.default_rng(self.seed))
        return self.validation[rows], self.validation_labels[rows]

    def merit(self, scores: np.ndarray, labels: np.ndarray) -> float:
        return self.criteria.table(scores[None, labels], scores[None, ~labels])[0, KPIS.index(self.criteria.kpi)]


def _xgboost(task: _Task) -> tuple[Any, np.ndarray]:
    """Like the two models below, return a scoring function and each column's importance."""
    # Without max_delta_step, boosting can diverge when positives are rare.
    model = XGBClassifier(
        n_estimators=300,
        learning_rate=0.1,
        max_delta_step=1,
        importance_type="total_gain",
        n_jobs=1,
        random_state=task.seed,
    ).fit(*task.sample(_BOOSTING_ROWS))
    return lambda X: model.predict(X, output_margin=True), model.feature_importances_


def _gradient_boosting(task: _Task) -> tuple[Any, np.ndarray]:
    # The L2 term keeps Newton steps finite when positives are rare.
    model = HistGradientBoostingClassifier(
        max_iter=300,
        l2_regularization=5.0,
        min_samples_leaf=min(20, max(1, len(task.labels) // 20)),
        early_stopping=True,
        random_state=task.seed,
    ).fit(*task.sample(_BOOSTING_ROWS), X_val=task.validation, y_val=task.validation_labels)
    # This model has no importances of its own: take the rise in log loss when a column is shuffled.
    X, labels = task.comparison(1000)
    order, losses = np.random.default_rng(task.seed).permutation(len(X)), []
    for column in range(X.shape[1]):
        shuffled = X.copy()
        shuffled[:, column] = X[order, column]
        losses.append(np.logaddexp(0, np.where(labels, -1, 1) * model.decision_function(shuffled)).mean())
    return model.decision_function, np.array(losses)


def _random_forest(task: _Task) -> tuple[Any, np.ndarray]:
    # Breiman's settings on binned values, which takes a sixth of the time of scikit-learn's forest.
    model = XGBRFClassifier(
        n_estimators=100,
        max_depth=0,
        min_child_weight=0,
        subsample=0.632,
        colsample_bynode=task.train.shape[1] ** -0.5,
        importance_type="total_gain",
        n_jobs=1,
        random_state=task.seed,
    ).fit(*task.sample(_FOREST_ROWS))
    return lambda X: model.predict(X, output_margin=True), model.feature_importances_


_TREES = {"XGBoost": _xgboost, "Gradient boosting": _gradient_boosting, "Random forest": _random_forest}
_STACKED = "XGBoost"


def _rbf_svm(task: _Task, columns: np.ndarray, train_rows: int, test: np.ndarray) -> np.ndarray:
    """The quantum classifier's scaling and way of tuning, with a Gaussian kernel."""
    final, final_labels = task.sample(_SVM_ROWS)
    scaling = Scaling.fit(final[:, columns], final_labels)
    (X, y), (held_out, labels) = task.sample(min(train_rows, 2000)), task.comparison(4000)
    X, held_out = scaling.unit(X[:, columns]), scaling.unit(held_out[:, columns])
    options = [SVC(C=C, gamma=gamma) for C in (0.3, 3, 30) for gamma in (0.3, 1, 3, 10)]
    best = max(options, key=lambda svm: task.merit(_decision_values(svm.fit(X, y), held_out), labels))
    best.fit(scaling.unit(final[:, columns]), final_labels)
    return _decision_values(best, scaling.unit(test[:, columns]))


def _decision_values(svm: SVC, rows: np.ndarray) -> np.ndarray:
    """By matrix products, where libsvm takes one pair of rows at a time. Rounded, so that equal rows stay tied."""
    kernels = (rbf_kernel(rows[part], svm.support_vectors_, svm.gamma) for part in gen_batches(len(rows), 1024))
    return np.round(np.concatenate([kernel @ svm.dual_coef_[0] for kernel in kernels]) + svm.intercept_, 8)


def baseline_scores(
    selector: QuantumFeatureSelector,
    X_train: pd.DataFrame | np.ndarray,
    y_train: np.ndarray,
    X_val: pd.DataFrame | np.ndarray,
    y_val: np.ndarray,
    X_test: pd.DataFrame | np.ndarray,
    *,
    prevalence: float | None,
    seed: int,
) -> dict[str, Baseline]:
    """Fit every comparison on the selector's training and validation rows, and score the test rows.

    Excluded features are withheld from all methods. The quantum classifier gets as many of a model's top
    features as QFIS selected, and is tuned and refitted as QFIS's winner was.
    """
    frames = [as_frame(selector, X, reset=False) for X in (X_train, X_val, X_test)]
    names = list(frames[0].columns)
    excluded = column_positions("exclude", selector.exclude, names) | set(selector.identifier_features_.tolist())
    allowed = np.array([column for column in range(len(names)) if column not in excluded])
    train, validation, test = frames = [frame.iloc[:, allowed] for frame in frames]
    names, selected = list(train.columns), allowed.searchsorted(selector.selected_)
    gaps = [name for name in names if any(frame[name].hasnans for frame in frames)]
    labels, validation_labels = (np.asarray(y) == selector.classes_[1] for y in (y_train, y_val))
    rows = undersample(labels, _BOOSTING_ROWS, np.random.default_rng(seed))
    encoder, matrix = fit_encoder(train.take(rows), labels[rows], seed, gaps)
    limit = float(np.finfo(np.float32).max)  # Trees work in float32.
    matrix, held_out, unseen = (
        values.clip(-limit, limit, out=values)
        for values in (matrix, encoder.transform(validation), encoder.transform(test))
    )
    criteria = Criteria(selector.scoring, prevalence or float(labels.mean()), selector.false_positive_rate)
    task = _Task(matrix, labels[rows], held_out, validation_labels, criteria, seed)

    def run(name: str) -> _Fitted:
        # One thread each: OpenMP teams slow down many times over when other work shares their cores.
        with threadpool_limits(1, "openmp"):
            score, importances = _TREES[name](task)
            top = tuple(names[column] for column in np.sort(np.argsort(-importances, kind="stable")[: len(selected)]))
            return _Fitted(score(unseen), top, score(held_out) if name == _STACKED else None)

    def quantum_scores(top: tuple[str, ...]) -> np.ndarray:
        known, held, new = (frame[list(top)] for frame in frames)
        return selector.rival_scores(known, y_train, held, y_val, new, prevalence)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(effective_n_jobs(selector.n_jobs)) as pool:
        running = {name: pool.submit(run, name) for name in reversed(_TREES)}  # the slowest first
        svm = pool.submit(_rbf_svm, task, selected, selector.train_rows, unseen)
        rivals: dict[tuple[str, ...], Future[np.ndarray]] = {}
        for finished in as_completed(running.values()):
            if (top := finished.result().top) not in rivals:  # The models often agree on the top features.
                rivals[top] = pool.submit(quantum_scores, top)
    fitted = {name: running[name].result() for name in _TREES}

    results = {name: Baseline(model.scores, tuple(names)) for name, model in fitted.items()}
    for name, model in fitted.items():
        title = f"Quantum SVM on {name if name == 'XGBoost' else name.lower()}'s features"
        results[title] = Baseline(rivals[model.top].result(), model.top)
    results["RBF SVM on QFIS's features"] = Baseline(svm.result(), tuple(names[column] for column in selected))
    stack = make_pipeline(StandardScaler(), LogisticRegression())
    stack.fit(np.column_stack([selector.validation_scores_, fitted[_STACKED].validation_scores]), validation_labels)
    both = np.column_stack([selector.score_rows(X_test), fitted[_STACKED].scores])
    results[f"QFIS + {_STACKED}, stacked"] = Baseline(stack.decision_function(both), tuple(names))
    return results
