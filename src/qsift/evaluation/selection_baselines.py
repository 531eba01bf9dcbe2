"""QFIS put to the test: against classical models, against their choice of features, and against a classical kernel."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.evaluation import selection_rivals as rivals
from qsift.evaluation.comparison import Method
from qsift.evaluation.selection_rivals import Rival, Task
from qsift.selection.estimator import QuantumFeatureSelector
from qsift.selection.inputs import as_frame, column_positions
from qsift.selection.sampling import undersample
from qsift.selection.winner import ConstantModelError

_TREES = {
    "XGBoost": rivals.xgboost,
    "Gradient boosting": rivals.gradient_boosting,
    "Random forest": rivals.random_forest,
}
#: The rival of an exhaustive search has this shortlist, so that a comparison does not double a search of hours.
_WIDEST_SHORTLIST = 40


def baseline_scores(
    selector: QuantumFeatureSelector, rows: dict[str, Any], X_test: Any, own_scores: np.ndarray, seed: int
) -> dict[str, Method]:
    """Fit every comparison on the ``rows`` that the selector's `fit` was given, and score the test rows.

    ``own_scores`` are the selector's of those rows.
    Excluded features are withheld from all methods. A method on a model's top features gets as many as QFIS selected.
    """
    frames = [as_frame(selector, X, reset=False) for X in (rows["X"], rows["X_val"], X_test)]
    every = list(frames[0].columns)
    excluded = column_positions("exclude", selector.exclude, every) | set(selector.identifier_features_.tolist())
    allowed = np.array([column for column in range(len(every)) if column not in excluded])
    encoder, task, unseen = _encoded([frame.iloc[:, allowed] for frame in frames], rows, selector.classes_[1], seed)
    names = np.array(every, object)[allowed]

    def fit(model: Callable[[Task], Rival], columns: Any = None) -> tuple[Method, Rival]:
        # One thread each: OpenMP teams slow down many times over when other work shares their cores.
        with threadpool_limits(1, "openmp"):
            if columns is None:
                rival = model(task)
                return Method(rival.score(unseen), tuple(names)), rival
            rival = model(task.on(columns))
            return Method(rival.score(unseen[:, columns]), tuple(names[columns])), rival

    def top_of(rival: Rival) -> tuple[int, ...]:
        assert rival.importances is not None
        return tuple(np.sort(np.argsort(-rival.importances, kind="stable")[: len(selector.selected_)]).tolist())

    def quantum_on(top: tuple[int, ...]) -> Method:
        known, held, new = (frame.iloc[:, allowed[list(top)]] for frame in frames)
        scores = selector.rival_scores(
            known,
            rows["y"],
            held,
            rows["y_val"],
            new,
            rows.get("prevalence"),
            rows.get("groups"),
            rows.get("row_weights"),
        )
        return Method(scores, tuple(known.columns), classical=False)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(effective_n_jobs(selector.n_jobs)) as pool:
        searched = pool.submit(_classical_search, selector, rows, X_test)  # The slowest go first.
        trees = {pool.submit(fit, model): name for name, model in _TREES.items()}
        linear = pool.submit(fit, rivals.logistic_regression)
        gaussian = pool.submit(fit, rivals.gaussian_kernel, allowed.searchsorted(selector.selected_))
        quantum: dict[tuple[int, ...], Future[Method]] = {}
        for finished in as_completed(trees):
            top = top_of(finished.result()[1])
            if trees[finished] == "XGBoost":
                narrow = pool.submit(fit, rivals.xgboost, np.array(top))
            if top not in quantum:  # The models often agree on the top features.
                quantum[top] = pool.submit(quantum_on, top)
    fitted = {name: future.result() for future, name in trees.items()}

    methods = {name: method for name, (method, _) in fitted.items()}
    methods["Logistic regression"] = linear.result()[0]
    methods["XGBoost on as many features"] = narrow.result()[0]
    with suppress(ConstantModelError):  # It has no scores to compare.
        methods["Classical kernel, same search"] = searched.result()
    methods["RBF SVM on QFIS's features"] = gaussian.result()[0]
    for name, (_, rival) in fitted.items():
        owner = name if name == "XGBoost" else name.lower()
        methods[f"Quantum SVM on {owner}'s features"] = quantum[top_of(rival)].result()
    boosted, booster = fitted["XGBoost"]
    methods["XGBoost"] = replace(boosted, fitted=(encoder, booster.model))
    stack = make_pipeline(StandardScaler(), LogisticRegression())
    stack.fit(np.column_stack([selector.validation_scores_, booster.score(task.validation)]), task.validation_labels)
    both = np.column_stack([own_scores, boosted.scores])
    methods["QFIS + XGBoost, stacked"] = Method(stack.decision_function(both), tuple(names), classical=False)
    return methods


def _encoded(
    frames: list[pd.DataFrame], rows: dict[str, Any], positive: Any, seed: int
) -> tuple[TableEncoder, Task, np.ndarray]:
    """Return the encoder, the task of the training and validation frames, and the encoded test frame."""
    train, validation, test = frames
    gaps = [name for name in train if any(frame[name].hasnans for frame in frames)]
    labels, validation_labels = (np.asarray(rows[key]) == positive for key in ("y", "y_val"))
    given = rows.get("row_weights")
    weights = np.ones(len(labels)) if given is None else np.asarray(given, float)[: len(labels)]
    counted = np.flatnonzero(weights)
    kept = counted[undersample(labels[counted], rivals.BOOSTING_ROWS, np.random.default_rng(seed))]
    encoder, matrix = fit_encoder(train.take(kept), labels[kept], seed, gaps)
    limit = float(np.finfo(np.float32).max)  # Trees work in float32.
    matrix, held_out, unseen = (
        values.clip(-limit, limit, out=values)
        for values in (matrix, encoder.transform(validation), encoder.transform(test))
    )
    return (
        encoder,
        Task(matrix, labels[kept], weights[kept] / weights[kept].mean(), held_out, validation_labels, seed),
        unseen,
    )


def _classical_search(selector: QuantumFeatureSelector, rows: dict[str, Any], X_test: Any) -> Method:
    """Repeat the whole search without entanglement.

    The Z map's kernel is a product of one simple function for each feature, which any computer evaluates at once.
    """
    rival = type(selector)(**selector.get_params(deep=False))
    rival.set_params(feature_map="z", reps=2, shortlist=selector.shortlist or _WIDEST_SHORTLIST)
    rival.set_params(evaluator=None, executor=None, journal=None, resamples=0).fit(**rows)
    return Method(rival.score_rows(X_test), rival.encoder_.names)
