"""How often each feature is chosen when the rows are resampled.

Each resample draws one fold's training and validation rows with replacement, and repeats the search among the features
that came close, until it has the selected size. It is a quick search: features that were far behind get no chance.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsift.selection.candidates import Space
from qsift.selection.evaluators import Evaluator
from qsift.selection.executors import ThreadExecutor
from qsift.selection.problem import Fold, Problem
from qsift.selection.results import best_first
from qsift.selection.search import SearchResult
from qsift.streams import Stream

#: A resample starts from the best of this many leading start sets, and adds features of the leaders of any size.
_START_SETS, _LEADERS = 30, 3
#: The most validation rows of each class in a resample.
_VALIDATION_ROWS = 4000


def selection_frequencies(
    problem: Problem,
    build: Callable[[Problem], Evaluator],
    space: Space,
    result: SearchResult,
    resamples: int,
    seed: int,
    threads: ThreadExecutor,
) -> np.ndarray:
    """Return, for each column, the share of the resamples that choose it; NaN if there are none."""
    kpi, width = problem.criteria.kpi, problem.folds[0].train.shape[1]
    if not resamples:
        return np.full(width, np.nan)
    starts = result.stages[0].candidates[result.stages[0].leaders(kpi, _START_SETS)[0]]
    leaders = [stage.candidates[stage.leaders(kpi, _LEADERS)[0]].ravel() for stage in result.stages]
    close = replace(space, free=tuple(np.setdiff1d(np.concatenate(leaders), space.forced).tolist()))
    streams = Stream.RESAMPLES.of(seed).spawn(resamples)

    def choose(numbers: np.ndarray) -> np.ndarray:
        number = int(numbers[0])
        fold = _resampled(problem.folds[number % len(problem.folds)], streams[number])
        evaluator, sets = build(replace(problem, folds=(fold,))), starts
        while True:
            ranked = best_first(np.arange(len(sets)), evaluator(sets), kpi)[0]
            best = sets[ranked[0] if len(ranked) else 0]
            if len(best) == len(result.selected):
                return best
            is_small = len(best) < len(result.selected)
            sets = close.additions([best.tolist()]) if is_small else close.removals(best.tolist())

    chosen = [best for _, best in threads.map(choose, enumerate(np.arange(resamples)[:, None]))]
    return np.bincount(np.concatenate(chosen), minlength=width) / resamples


def _resampled(fold: Fold, rng: np.random.Generator) -> Fold:
    """Draw each class's rows with replacement."""
    classes = np.flatnonzero(fold.train_labels), np.flatnonzero(~fold.train_labels)
    train = np.concatenate([rng.choice(rows, len(rows)) for rows in classes])
    held_out = np.split(np.arange(len(fold.validation)), [fold.positives])
    positives, negatives = (rng.choice(rows, min(len(rows), _VALIDATION_ROWS)) for rows in held_out)
    validation = fold.validation[np.r_[positives, negatives]]
    return Fold(fold.train[train], fold.train_labels[train], fold.weights[train], validation, len(positives))
