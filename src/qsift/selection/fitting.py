"""One fit of the selector: from its checked rows to a search, and from the selected features to a classifier."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from joblib import effective_n_jobs

from qsift.errors import QsiftError
from qsift.kernels.cost import check_memory
from qsift.kernels.maps.build import build_map
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.selection import angles
from qsift.selection.evaluators import FoldEvaluator
from qsift.selection.events import Callback
from qsift.selection.executors import ThreadExecutor
from qsift.selection.families import Family, candidate_loss, class_weight_of, family_of, grid_of
from qsift.selection.inputs import Inputs
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem
from qsift.selection.pruning import prune
from qsift.selection.sampling import Sampling
from qsift.selection.screening import SCREENED_ROWS, screen
from qsift.selection.search import Search, SearchResult
from qsift.selection.significance import GainTest
from qsift.selection.stability import selection_frequencies
from qsift.selection.strategies import STRATEGIES
from qsift.selection.tuning import promising_sets, tune
from qsift.selection.winner import Winner, better_of, fit_winner
from qsift.streams import Stream

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector

#: A winner that is tuned on validation rows has this many training rows meanwhile, unless the search had more.
_TUNING_ROWS = 2000


class Fitting:
    """It screens the features, draws the folds, drops the constant features, and finds the family."""

    def __init__(self, selector: "QuantumFeatureSelector", inputs: Inputs, prevalence: float | None) -> None:
        self._selector, self._inputs = selector, inputs
        self._threads = ThreadExecutor(effective_n_jobs(selector.n_jobs))
        self._scaling = None if selector.bandwidth is None else selector.scaling
        self.space, constant = inputs.space, np.empty(0, int)
        if self.space.is_screened:
            sampling = replace(self._sampling(self.space.features, SCREENED_ROWS), method="random")
            self.space, constant = screen(self.space, sampling.training(inputs.holdout.training))
        columns = self.space.features
        folds = self._spread_folds(self._sampling(columns, selector.train_rows))
        varies = np.any([np.ptp(fold.train, axis=0) > 0 for fold in folds], axis=0)
        self.constant_features = np.union1d(constant, columns[~varies[columns]])
        self.space = replace(self.space, free=tuple(feature for feature in self.space.free if varies[feature]))

        maps = {size: self._map(size) for size in self.space.sizes}
        share = float(prevalence or inputs.rows.labels.mean())
        criteria = Criteria(selector.scoring, share, float(selector.false_positive_rate))
        loss = candidate_loss(selector)
        grid = grid_of(selector, loss)
        gamma = float(selector.gamma) if selector.kernel == "projected" else None
        self.problem = Problem(folds, maps, criteria, grid.bandwidths[0], grid.penalties[0], loss, gamma)
        if needed := self.problem.wide_bytes() * self._threads.workers:
            remedy = "Lower max_features, or the number of workers."
            check_memory(needed, max(each.qubits for each in maps.values()), remedy)
        self.family: Family = family_of(selector, self.problem, inputs.rows.classes)

    def try_angles(self, sets: np.ndarray) -> None:
        """Use the values as angles from now on, if that may be tried and clearly beats these scaled sets."""
        if self._selector.bandwidth != "auto" or self.family.factory.noisy:
            return
        if (space := angles.angle_space(self._inputs, self.space.sizes[0])) is None:
            return
        sampling = replace(self._sampling(space.features, self._selector.train_rows), scaling=None)
        unscaled = replace(self.problem, folds=self._spread_folds(sampling), bandwidth=None)
        rng = Stream.TUNING_SETS.of(self._inputs.rows.seed)
        found = angles.try_angles(unscaled, space, self.problem, sets, self.family, rng, self._threads)
        if found is not None:
            (self.space, sets), self.family, self._scaling = found, self.family.at_angles(), None
            self.problem = tune(unscaled, self.family, sets, self._threads)

    def search(self) -> Search:
        """Choose the search's bandwidth and C, and return it ready to run."""
        if self.family.grid.cells > 1:
            rng = Stream.TUNING_SETS.of(self._inputs.rows.seed)
            sets = promising_sets(self.problem, self.family, self.space, rng, self._threads)
            self.problem = tune(self.problem, self.family, sets, self._threads)
            self.try_angles(sets)
        selector, family = self._selector, self.family
        strategy = STRATEGIES[selector.strategy](self.space, selector.tolerance, self._gain_test)
        executor = selector.executor or self._threads
        return Search(self.problem, strategy, family.factory, executor, self._threads, selector.journal)

    def select(self, callback: Callback) -> SearchResult:
        """Run the search, and drop the start features that add nothing to its answer."""
        result = self.search().run(callback)
        if self._gain_test is None or self._selector.min_features is None:
            return result
        self.problem = self._gain_test.evaluator.problem
        fewest = max(self._selector.min_features, min(self.problem.maps))
        return prune(result, self._gain_test, self.space.forced, fewest, callback)

    def frequencies(self, result: SearchResult) -> np.ndarray:
        """Return the share of resamples that choose each feature; NaN if there are none."""
        seed, count = self._inputs.rows.seed, self._selector.resamples
        build = self.family.build_unmetered
        return selection_frequencies(self.problem, build, self.space, result, count, seed, self._threads)

    def refit(self, selected: np.ndarray) -> Winner:
        """Tune and fit the family for these features on more training rows, unless the search's own fit is better."""
        selector, family, problem, holdout = self._selector, self.family, self.problem, self._inputs.holdout
        count = max(selector.refit_rows, selector.train_rows)
        training = self._sampling(selected, count).training(holdout.training, weighted=family.settle is not None)
        if family.settle:
            problem = family.settle(problem, training)
        elif family.grid.cells > 1 and not family.factory.noisy:
            sampling = self._sampling(selected, min(count, max(_TUNING_ROWS, selector.train_rows)))
            folds = tuple(sampling.fold(*split) for split in self._inputs.splits)
            problem = tune(replace(problem, folds=folds), family, np.arange(len(selected))[None], self._threads)
        searched = self._sampling(selected, selector.train_rows).training(holdout.training)
        rows = self._inputs.rows
        validation = rows.take(holdout.validation, selected), rows.labels[holdout.validation]
        return better_of(
            fit_winner(family, problem, training, *validation), fit_winner(family, self.problem, searched, *validation)
        )

    @cached_property
    def _gain_test(self) -> GainTest | None:
        """There is none if a negative tolerance accepts losses, or if the evaluator gives no scores of rows."""
        selector, family, inputs = self._selector, self.family, self._inputs
        if selector.significance is None or selector.tolerance < 0:
            return None
        build = family.build_unmetered if family.factory.metered else family.factory.build
        evaluator = build(replace(self.problem, maps={**self.problem.maps, **self._smaller_maps()}))
        if not isinstance(evaluator, FoldEvaluator):
            return None
        sampling = self._sampling(self.space.features, selector.train_rows)
        groups = [sampling.validation_groups(split.validation, inputs.groups) for split in inputs.splits]
        return GainTest(evaluator, np.concatenate(groups), selector.significance, len(inputs.space.free))

    def _smaller_maps(self) -> dict[int, FeatureMap]:
        """Return the maps of the sizes from the start's down to ``min_features``, as far as the map has them."""
        start_size, maps = self.space.sizes[0], {}
        with suppress(QsiftError):
            for size in reversed(range(self._selector.min_features or start_size, start_size)):
                maps[size] = self._map(size)
        return maps

    def _map(self, size: int) -> FeatureMap:
        selector = self._selector
        shape = (selector.reps, selector.entanglement, selector.paulis, selector.trainable)
        return build_map(selector.feature_map, size, *shape)

    def _spread_folds(self, sampling: Sampling) -> tuple[Fold, ...]:
        """Return folds in which each feature has its position among all the columns."""
        splits, width = self._inputs.splits, self._selector.n_features_in_
        return tuple(sampling.fold(*split).spread_out(sampling.columns, width) for split in splits)

    def _sampling(self, columns: np.ndarray, train_rows: int) -> Sampling:
        selector, rows = self._selector, self._inputs.rows
        method, weights = selector.undersampling, class_weight_of(selector)
        return Sampling(rows, columns, train_rows, selector.validation_rows, method, weights, self._scaling)
