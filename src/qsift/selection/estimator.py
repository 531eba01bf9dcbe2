"""Quantum feature importance selection (Grossi et al. 2022, arXiv:2208.07963) as a scikit-learn selector."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, column_or_1d
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from qsift.config.selection import RULES
from qsift.data.tables.encode import fit_encoder
from qsift.kernels.pairwise import GAMMA
from qsift.rules import check
from qsift.selection.candidates import set_size
from qsift.selection.evaluators import EvaluatorFactory
from qsift.selection.events import Callback, Plan
from qsift.selection.executors import Executor
from qsift.selection.fitting import Fitting
from qsift.selection.inputs import as_frame, gather
from qsift.selection.results import candidate_frame, write_parquet


class QuantumFeatureSelector(SelectorMixin, BaseEstimator):
    """Selects the features on which a quantum-kernel classifier does best. docs/python.md describes the arguments.

    It scores every set of ``start_size`` features on validation rows, then adds the best feature at a time
    while the gain stands out from the noise, drops the start features whose gain does not, and refits the winner.
    The greater label is positive.
    """

    def __init__(
        self,
        *,
        max_features: int | None = 7,
        scoring: str = "average_precision",
        start_size: int = 3,
        min_features: int | None = 1,
        tolerance: float = 0.0,
        significance: float | None = 1.0,
        strategy: str = "forward",
        beam_width: int = 1,
        shortlist: int | None = 20,
        include: Sequence[str | int] = (),
        exclude: Sequence[str | int] = (),
        drop_identifiers: bool = True,
        feature_map: str | Callable[[int], Any] = "zz",
        reps: int = 2,
        entanglement: str = "full",
        paulis: Sequence[str] = ("Z", "YY"),
        kernel: str = "fidelity",
        gamma: float = GAMMA,
        trainable: bool = False,
        loss: str = "auto",
        scaling: str = "adaptive",
        bandwidth: float | str | None = "auto",
        C: float | str = "auto",
        class_weight: dict[Any, float] | float | str | None = "auto",
        train_rows: int = 1000,
        refit_rows: int = 8000,
        undersampling: str = "soft",
        validation_rows: int = 60_000,
        validation_size: float = 0.25,
        folds: int | str = "auto",
        false_positive_rate: float = 0.01,
        resamples: int = 10,
        journal: str | os.PathLike[str] | None = None,
        evaluator: EvaluatorFactory | None = None,
        executor: Executor | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.max_features = max_features
        self.scoring = scoring
        self.start_size = start_size
        self.min_features = min_features
        self.tolerance = tolerance
        self.significance = significance
        self.strategy = strategy
        self.beam_width = beam_width
        self.shortlist = shortlist
        self.include = include
        self.exclude = exclude
        self.drop_identifiers = drop_identifiers
        self.feature_map = feature_map
        self.reps = reps
        self.entanglement = entanglement
        self.paulis = paulis
        self.kernel = kernel
        self.gamma = gamma
        self.trainable = trainable
        self.loss = loss
        self.scaling = scaling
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
        self.resamples = resamples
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
        row_weights: Any = None,
        prevalence: float | None = None,
        may_be_missing: Iterable[str] | None = None,
        callback: Callback | None = None,
    ) -> "QuantumFeatureSelector":
        """Search, and refit the winner on the training rows.

        ``groups`` and ``row_weights`` cover the rows of X and then of X_val. ``prevalence`` is the true share of
        positives, if these rows are not a fair sample. ``callback`` gets a `Plan`, then `Progress` and `Step` events.
        """
        check(vars(self) | {"prevalence": prevalence}, RULES)
        inputs = gather(self, X, y, X_val, y_val, groups, may_be_missing, row_weights)
        with threadpool_limits(1, "blas"):
            fitting = Fitting(self, inputs, prevalence)
            result = fitting.select(callback or (lambda event: None))
            winner = fitting.refit(result.selected)
            winner.refuse_a_constant()
            self.selection_frequencies_ = fitting.frequencies(result)

        self._stages, self._names = result.stages, list(inputs.rows.parts[0].columns)
        self.selected_, self.classes_ = result.selected, inputs.rows.classes
        self.searched_features_, self.constant_features_ = fitting.space.features, fitting.constant_features
        self.identifier_features_ = np.array(inputs.identifiers, int)
        self.skipped_features_ = np.setdiff1d(
            inputs.space.features, np.r_[self.searched_features_, self.constant_features_]
        )
        self.start_features_ = np.union1d(fitting.space.forced, fitting.space.starters).astype(int)
        self.steps_ = pd.DataFrame(asdict(step) | {"selected": step is result.answer} for step in result.steps)
        self.n_folds_ = len(inputs.splits)
        self.n_candidates_ = sum(stage.records.count for stage in result.stages)
        self.n_unconverged_ = sum(stage.unconverged() for stage in result.stages)
        self.resumed_candidates_ = result.resumed
        self.feature_importances_ = result.stages[0].importances(self.scoring, self.n_features_in_)
        self.encoder_, (self.scorer_, self.classifier_) = winner.encoder, winner.fitted
        self.loss_, self.bandwidth_, self.C_ = winner.problem.loss, winner.problem.bandwidth, winner.problem.C
        self.validation_labels_, self.validation_scores_ = winner.labels, winner.scores
        self.threshold_, self.validation_kpi_, self.refitted_ = winner.threshold, winner.kpi, winner.is_refit
        chosen = [part.iloc[:, self.selected_] for part in inputs.rows.parts]
        self._encodes = any(
            column.dtype.kind not in "fiub" or column.hasnans for part in chosen for _, column in part.items()
        )
        return self

    def plan(
        self,
        X: Any,
        y: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        row_weights: Any = None,
        prevalence: float | None = None,
        may_be_missing: Iterable[str] | None = None,
    ) -> Plan:
        """Return what `fit` would do, with a measured time estimate. The selector stays as it is."""
        check(vars(self) | {"prevalence": prevalence}, RULES)
        spare = type(self)(**self.get_params(deep=False))
        inputs = gather(spare, X, y, X_val, y_val, groups, may_be_missing, row_weights)
        with threadpool_limits(1, "blas"):
            return Fitting(spare, inputs, prevalence).search().plan()

    def transform(self, X: Any) -> Any:
        """Return the selected columns: as they are, or all as the winner's numbers if any held text, dates or gaps."""
        check_is_fitted(self, "selected_")
        return self._encoded(X) if self._encodes else super().transform(X)

    def fit_transform(self, X: Any, y: Any = None, **arguments: Any) -> Any:
        """Fit, and transform the same rows. A category's number then comes from other rows' labels alone."""
        if not self.fit(X, y, **arguments)._encodes:
            return self.transform(X)
        chosen = as_frame(self, X, reset=False).iloc[:, self.selected_]
        return fit_encoder(chosen, column_or_1d(y) == self.classes_[1])[1]

    def rival_scores(
        self,
        X: Any,
        y: Any,
        X_val: Any,
        y_val: Any,
        X_test: Any,
        prevalence: float | None,
        groups: Any = None,
        row_weights: Any = None,
    ) -> np.ndarray:
        """Score ``X_test`` with a classifier on all these columns, tuned and fitted as a search's winner is."""
        columns = range(X.shape[1])
        rival = type(self)(**self.get_params(deep=False))
        rival.set_params(include=tuple(columns), exclude=(), drop_identifiers=False)
        if self.evaluator and self.evaluator.noisy:  # No shots are spent on a rival.
            rival.evaluator = None
        gaps = [name for name in X_test if X_test[name].hasnans]
        inputs = gather(rival, X, y, X_val, y_val, groups, gaps, row_weights)
        with threadpool_limits(1, "blas"):
            fitting = Fitting(rival, inputs, prevalence)
            fitting.try_angles(np.array([columns]))
            winner = fitting.refit(np.array(columns))
        return winner.fitted.scorer.scores(winner.encoder.transform(as_frame(rival, X_test, reset=False)))

    @property
    def candidates_(self) -> pd.DataFrame:
        """Every candidate's positions, names and validation KPIs, read from the journal on each use."""
        return candidate_frame(self._stages, self._names)

    def write_candidates(self, path: str | os.PathLike[str], ids: Sequence[int], names: Sequence[str]) -> None:
        """Stream every candidate to a Parquet file, with the given id and name for each column of X."""
        write_parquet(self._stages, Path(path), ids, names)

    def pair_scores(self, features: Sequence[int]) -> np.ndarray:
        """Return, for each two of these column positions, the best KPI of a start set with both, or NaN."""
        stage = next((stage for stage in self._stages if set_size(stage.candidates) > 1), self._stages[0])
        return stage.pair_scores(self.scoring, np.array(features))

    def clear_journal(self) -> None:
        """Delete this search's journal, once its result is safe. The fitted selector stays whole."""
        for stage in self._stages:
            stage.records.delete()

    def score_rows(self, X: Any) -> np.ndarray:
        """Return the refitted winner's decision values for rows with all the columns of X."""
        check_is_fitted(self, "scorer_")
        return self.scorer_.scores(self._encoded(X))

    def _encoded(self, X: Any) -> np.ndarray:
        return self.encoder_.transform(as_frame(self, X, reset=False).iloc[:, self.selected_])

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
