"""One fit of the selector: from its checked rows to a search, and from the selected features to a classifier."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from joblib import effective_n_jobs

from qsift.data.tables.encode import TableEncoder
from qsift.kernels.maps.build import build_map
from qsift.selection.executors import ThreadExecutor
from qsift.selection.families import BANDWIDTHS, PENALTIES, Family, Fitted, family_of
from qsift.selection.inputs import Inputs
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem
from qsift.selection.sampling import Sampling
from qsift.selection.search import Search
from qsift.selection.strategies import Forward
from qsift.selection.tuning import promising_sets, tune
from qsift.streams import Stream

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector

#: The winner is tuned on this many training rows, unless the search had more or the refit has fewer.
_TUNING_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Winner:
    """The classifier on the selected features, and its scores of the validation rows."""

    encoder: TableEncoder
    fitted: Fitted
    problem: Problem
    labels: np.ndarray
    scores: np.ndarray


class Fitting:
    """It draws the folds, drops the constant features, and finds the family."""

    def __init__(self, selector: "QuantumFeatureSelector", inputs: Inputs, prevalence: float | None) -> None:
        self._selector, self._inputs = selector, inputs
        self._threads = ThreadExecutor(effective_n_jobs(selector.n_jobs))
        columns, width = inputs.space.features, selector.n_features_in_
        folds = tuple(fold.spread_out(columns, width) for fold in self._folds(columns, selector.train_rows))
        varies = np.any([np.ptp(fold.train, axis=0) > 0 for fold in folds], axis=0)
        self.constant_features = columns[~varies[columns]]
        self.space = replace(inputs.space, free=tuple(feature for feature in inputs.space.free if varies[feature]))

        shape = (selector.reps, selector.entanglement, selector.paulis)
        maps = {size: build_map(selector.feature_map, size, *shape) for size in self.space.sizes}
        share = float(prevalence or inputs.rows.labels.mean())
        criteria = Criteria(selector.scoring, share, float(selector.false_positive_rate))
        problem = Problem(folds, maps, criteria, BANDWIDTHS[0], PENALTIES[0])
        self.family: Family = family_of(selector, problem)
        self.problem = replace(problem, bandwidth=self.family.bandwidths[0], C=self.family.penalties[0])

    def search(self) -> Search:
        """Choose the search's bandwidth and C, and return it ready to run."""
        selector, family = self._selector, self.family
        if family.needs_tuning:
            rng = Stream.TUNING_SETS.of(self._inputs.rows.seed)
            sets = promising_sets(self.problem, family, self.space, rng, self._threads)
            self.problem = tune(self.problem, family, sets, self._threads)
        strategy, executor = Forward(self.space, selector.tolerance), selector.executor or self._threads
        return Search(self.problem, strategy, family.factory, executor, self._threads, selector.journal)

    def refit(self, selected: np.ndarray) -> Winner:
        """Tune the family again for these features, and fit it on the training rows."""
        selector, rows, problem = self._selector, self._inputs.rows, self.problem
        count = max(selector.refit_rows, selector.train_rows)
        if self.family.needs_tuning and not self.family.factory.noisy:
            folds = self._folds(selected, min(count, max(_TUNING_ROWS, selector.train_rows)))
            problem = tune(replace(problem, folds=folds), self.family, np.arange(len(selected))[None], self._threads)
        training, validation = self._inputs.holdout
        encoder, matrix, labels = self._sampling(selected, count).training(training)
        fitted = self.family.fit(problem, matrix, rows.classes[labels.astype(int)])
        scores = fitted.scorer.scores(encoder.transform(rows.take(validation, selected)))
        return Winner(encoder, fitted, problem, rows.labels[validation], scores)

    def _folds(self, columns: np.ndarray, train_rows: int) -> tuple[Fold, ...]:
        return tuple(self._sampling(columns, train_rows).fold(*split) for split in self._inputs.splits)

    def _sampling(self, columns: np.ndarray, train_rows: int) -> Sampling:
        selector, rows = self._selector, self._inputs.rows
        method, weights = selector.undersampling, selector.class_weight
        return Sampling(rows, columns, train_rows, selector.validation_rows, method, weights)
