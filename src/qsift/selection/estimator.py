"""Quantum feature importance selection (Grossi et al. 2022, arXiv:2208.07963) as a scikit-learn selector."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from qsift.kernels.classifier import QuantumKernelSVC
from qsift.kernels.maps.feature_maps import build_map
from qsift.rules import check
from qsift.selection.arguments import RULES
from qsift.selection.evaluators import CompiledEvaluator, EvaluatorFactory, simulator
from qsift.selection.events import Callback, Plan
from qsift.selection.executors import Executor, ThreadExecutor
from qsift.selection.folds import Rows
from qsift.selection.inputs import Inputs, as_frame, gather
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Problem
from qsift.selection.results import candidate_frame, write_parquet
from qsift.selection.sampling import Sampling
from qsift.selection.search import Search
from qsift.selection.tuning import BANDWIDTHS, PENALTIES, promising_sets, tune


class QuantumFeatureSelector(SelectorMixin, BaseEstimator):
    """Selects the features on which a quantum-kernel classifier does best. docs/qfis.md has every argument.

    It scores every set of ``start_size`` features on validation rows, then adds the best feature at a time
    while the KPI improves by more than ``tolerance``, and refits the winner. The greater label is positive.
    """

    def __init__(
        self,
        *,
        max_features: int = 7,
        scoring: str = "average_precision",
        start_size: int = 3,
        tolerance: float = 0.0,
        beam_width: int = 1,
        include: Sequence[str | int] = (),
        exclude: Sequence[str | int] = (),
        drop_identifiers: bool = True,
        feature_map: str | Callable[[int], Any] = "zz",
        reps: int = 2,
        entanglement: str = "full",
        paulis: Sequence[str] = ("Z", "YY"),
        bandwidth: float | str = "auto",
        C: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        train_rows: int = 1000,
        refit_rows: int = 8000,
        undersampling: str = "hard",
        validation_rows: int = 60_000,
        validation_size: float = 0.25,
        folds: int | str = "auto",
        false_positive_rate: float = 0.01,
        journal: str | os.PathLike[str] | None = None,
        evaluator: EvaluatorFactory | None = None,
        executor: Executor | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.max_features = max_features
        self.scoring = scoring
        self.start_size = start_size
        self.tolerance = tolerance
        self.beam_width = beam_width
        self.include = include
        self.exclude = exclude
        self.drop_identifiers = drop_identifiers
        self.feature_map = feature_map
        self.reps = reps
        self.entanglement = entanglement
        self.paulis = paulis
        self.bandwidth = bandwidth
        self.C = C
        self.class_weight = class_weight
        self.train_rows = train_rows
        self.refit_rows = refit_rows
        self.undersampling = undersampling
        self.validation_rows = validation_rows
        self.validation_size = validation_size
        self.folds = folds
        self.false_positive_rate = false_positive_rate
        self.journal = journal
        self.evaluator = evaluator
        self.executor = executor
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        prevalence: float | None = None,
        may_be_missing: Iterable[str] | None = None,
        callback: Callback | None = None,
    ) -> "QuantumFeatureSelector":
        """Search, and refit the winner on the training rows.

        ``groups`` covers the rows of X and then of X_val. ``prevalence`` is the true share of positives,
        if these rows are not a fair sample. ``callback`` gets a `Plan`, then `Progress` and `Step` events.
        """
        check(vars(self) | {"prevalence": prevalence}, RULES)
        inputs = gather(self, X, y, X_val, y_val, groups, may_be_missing)
        with threadpool_limits(1, "blas"):
            search = self._prepare(inputs, prevalence)
            outcome = search.run(callback or (lambda event: None))
            winner = [step for step in outcome.steps if step.accepted][-1]
            self._refit(inputs, search.problem, np.array(winner.features))
        self._stages, self._names = outcome.stages, list(inputs.rows.parts[0].columns)
        self.steps_ = pd.DataFrame(map(asdict, outcome.steps))
        self.n_candidates_ = sum(stage.ledger.count for stage in outcome.stages)
        self.n_unconverged_ = sum(stage.unconverged() for stage in outcome.stages)
        self.resumed_candidates_ = outcome.resumed
        self.feature_importances_ = outcome.stages[0].importances(self.scoring, self.n_features_in_)
        return self

    def plan(
        self,
        X: Any,
        y: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        prevalence: float | None = None,
        may_be_missing: Iterable[str] | None = None,
    ) -> Plan:
        """Return what `fit` would do, with a measured time estimate. The selector stays as it is."""
        check(vars(self) | {"prevalence": prevalence}, RULES)
        spare = type(self)(**self.get_params(deep=False))
        inputs = gather(spare, X, y, X_val, y_val, groups, may_be_missing)
        with threadpool_limits(1, "blas"):
            return spare._prepare(inputs, prevalence).plan()

    def rival_scores(self, X: Any, y: Any, X_val: Any, y_val: Any, X_test: Any, prevalence: float | None) -> np.ndarray:
        """Score ``X_test`` with a classifier on all these columns, tuned and fitted as a search's winner is."""
        columns = range(X.shape[1])
        rival = type(self)(**self.get_params(deep=False))
        rival.set_params(include=tuple(columns), exclude=(), evaluator=None, drop_identifiers=False)
        inputs = gather(rival, X, y, X_val, y_val, None, [name for name in X_test if X_test[name].hasnans])
        with threadpool_limits(1, "blas"):
            rival._refit(inputs, rival._problem(inputs, prevalence), np.array(columns))
        return rival.score_rows(X_test)

    @property
    def candidates_(self) -> pd.DataFrame:
        """Every candidate's positions, names and validation KPIs, read from the journal on each use."""
        return candidate_frame(self._stages, self._names)

    def write_candidates(self, path: str | os.PathLike[str], ids: Sequence[int], names: Sequence[str]) -> None:
        """Stream every candidate to a Parquet file, with the given id and name for each column of X."""
        write_parquet(self._stages, Path(path), ids, names)

    def pair_scores(self, features: Sequence[int]) -> np.ndarray:
        """Return, for each two of these column positions, the best KPI of a start set with both, or NaN."""
        stage = self._stages[min(int(self.steps_["size"][0] == 1), len(self._stages) - 1)]
        return stage.pair_scores(self.scoring, np.array(features))

    def clear_journal(self) -> None:
        """Delete this search's journal, once its result is safe. The fitted selector stays whole."""
        for stage in self._stages:
            if stage.ledger.path is not None:
                stage.ledger.path.unlink(missing_ok=True)

    def score_rows(self, X: Any) -> np.ndarray:
        """Return the refitted winner's decision values for rows with all the columns of X."""
        check_is_fitted(self, "scorer_")
        return self.scorer_.scores(self.encoder_.transform(as_frame(self, X, reset=False).iloc[:, self.selected_]))

    def _prepare(self, inputs: Inputs, prevalence: float | None) -> Search:
        """Build the folds, drop the constant features, and choose the search's bandwidth and C."""
        rows, space = inputs.rows, inputs.space
        columns = np.array(sorted(space.forced + space.free))
        sampling = self._sampling(rows, columns, self.train_rows)
        folds = tuple(sampling.fold(*split).spread_out(columns, self.n_features_in_) for split in inputs.splits)
        varies = np.any([np.ptp(fold.train, axis=0) > 0 for fold in folds], axis=0)
        space = replace(space, free=tuple(feature for feature in space.free if varies[feature]))
        self.constant_features_ = columns[~varies[columns]]
        self.searched_features_ = np.array(sorted(space.forced + space.free))
        self.identifier_features_ = np.array(inputs.identifiers, int)

        problem = replace(self._problem(replace(inputs, space=space), prevalence), folds=folds)
        (bandwidths, penalties), factory, threads = self._grid(), self.evaluator or simulator(), self._threads()
        if len(bandwidths) * len(penalties) > 1:
            sets = promising_sets(problem, space, np.random.default_rng([rows.seed, 4]), threads)
            build = CompiledEvaluator if factory.metered else factory.build
            problem = tune(problem, sets, bandwidths, penalties, build, threads)
        folder = None if self.journal is None else os.fspath(self.journal)
        return Search(problem, space, self.tolerance, factory, self.executor or threads, threads, folder)

    def _problem(self, inputs: Inputs, prevalence: float | None) -> Problem:
        """Return the problem before it has folds, with the preferred bandwidth and C."""
        shape, share = (self.reps, self.entanglement, self.paulis), prevalence or inputs.rows.labels.mean()
        maps = {size: build_map(self.feature_map, size, *shape) for size in inputs.space.sizes}
        criteria = Criteria(self.scoring, float(share), float(self.false_positive_rate))
        return Problem((), maps, criteria, *(choices[0] for choices in self._grid()))

    def _threads(self) -> ThreadExecutor:
        return ThreadExecutor(effective_n_jobs(self.n_jobs))

    def _grid(self) -> tuple[Sequence[float], Sequence[float]]:
        return (
            BANDWIDTHS if self.bandwidth == "auto" else [float(self.bandwidth)],
            PENALTIES if self.C == "auto" else [float(self.C)],
        )

    def _sampling(self, rows: Rows, columns: np.ndarray, count: int) -> Sampling:
        return Sampling(rows, columns, count, self.validation_rows, self.undersampling, self.class_weight)

    def _refit(self, inputs: Inputs, problem: Problem, selected: np.ndarray) -> None:
        rows, (training, validation) = inputs.rows, inputs.holdout
        self.selected_, count = selected, max(self.refit_rows, self.train_rows)
        if self.evaluator is None:  # Another evaluator's choice, such as one made under noise, stands.
            sampling = self._sampling(rows, self.selected_, min(count, max(2000, self.train_rows)))
            problem = replace(problem, folds=tuple(sampling.fold(*split) for split in inputs.splits))
            everything = np.arange(len(self.selected_))[None]
            problem = tune(problem, everything, *self._grid(), CompiledEvaluator, self._threads())
        self.encoder_, matrix, labels = self._sampling(rows, self.selected_, count).training(training)
        self.bandwidth_, self.C_, self.classes_ = problem.bandwidth, problem.C, rows.classes
        self.classifier_ = QuantumKernelSVC(
            reps=self.reps,
            bandwidth=self.bandwidth_,
            C=self.C_,
            feature_map=self.feature_map,
            entanglement=self.entanglement,
            paulis=self.paulis,
            class_weight=self.class_weight,
        ).fit(matrix, rows.classes[labels.astype(int)])
        self.scorer_ = self.classifier_.scorer_
        self.validation_labels_ = rows.labels[validation]
        self.validation_scores_ = self.scorer_.scores(self.encoder_.transform(rows.take(validation, self.selected_)))
        self.threshold_ = problem.criteria.threshold(self.validation_scores_, self.validation_labels_)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "selected_")
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
