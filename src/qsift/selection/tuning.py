"""The choice of bandwidth and C, on validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from qsift.config.selection import KPIS
from qsift.selection.candidates import Space
from qsift.selection.evaluators import CompiledEvaluator, Evaluator
from qsift.selection.executors import ThreadExecutor
from qsift.selection.families import Family, Grid
from qsift.selection.problem import Problem
from qsift.threads import map_ahead

#: Random start sets that are scored, and how many of the best are tuned on.
_SAMPLED_SETS, TUNED_SETS = 96, 4
_BATCH = 16


def kpis_of(problem: Problem, family: Family, sets: np.ndarray, threads: ThreadExecutor) -> np.ndarray:
    """Return each set's ranking KPI, free of charge. A set that does not converge gets 0."""
    batches = ((at, sets[at : at + _BATCH]) for at in range(0, len(sets), _BATCH))
    parts = dict(threads.map(family.build_unmetered(problem), batches))
    return np.nan_to_num(np.vstack([parts[at] for at in sorted(parts)])[:, KPIS.index(problem.criteria.kpi)])


def standard_error(problem: Problem, kpi: float) -> float:
    """Return roughly how much a KPI varies by chance: as a share of the rarer class's validation rows would."""
    rare = sum(min(fold.positives, len(fold.validation) - fold.positives) for fold in problem.folds)
    return float(np.sqrt(abs(kpi * (1 - kpi)) / rare))


def promising_sets(
    problem: Problem, family: Family, space: Space, rng: np.random.Generator, threads: ThreadExecutor
) -> np.ndarray:
    """Return the best few of a random sample of start sets: settings matter for such sets alone."""
    sets = space.sample(space.sizes[0], _SAMPLED_SETS, rng)
    return sets[np.argsort(-kpis_of(problem, family, sets, threads), kind="stable")[:TUNED_SETS]]


def tune(problem: Problem, family: Family, sets: np.ndarray, threads: ThreadExecutor) -> Problem:
    """Return the problem with the bandwidth and C that suit these sets.

    With a hundred positives, the best cell of a grid is mostly the luckiest. So of the cells within half a
    standard error of the best, the most preferred one wins.
    """
    build = family.build_unmetered if family.factory.metered else family.factory.build
    merits = _merits(problem, sets, family.grid, build, threads)
    best = merits.max()
    i, j = min(np.argwhere(merits >= best - standard_error(problem, best) / 2).tolist(), key=sum)
    return replace(problem, bandwidth=family.grid.bandwidths[i], C=family.grid.penalties[j])


def _merits(
    problem: Problem, sets: np.ndarray, grid: Grid, build: Callable[[Problem], Evaluator], threads: ThreadExecutor
) -> np.ndarray:
    """Return bandwidths x penalties of the sets' mean KPI, where a set that does not converge counts as 0."""
    if build is CompiledEvaluator:
        kpis = _compiled_kpis(problem, sets, grid, threads)
    else:
        kpis = _kpis_cell_by_cell(build, problem, sets, grid, threads)
    return np.nan_to_num(kpis).mean(axis=2)


def _kpis_cell_by_cell(
    build: Callable[[Problem], Evaluator], problem: Problem, sets: np.ndarray, grid: Grid, threads: ThreadExecutor
) -> np.ndarray:
    """Return bandwidths x penalties x sets of the ranking KPI."""
    cells = [replace(problem, bandwidth=bandwidth, C=C) for bandwidth, C in product(*grid)]
    return _kpis_of_each(build, cells, sets, threads).reshape(len(grid.bandwidths), len(grid.penalties), len(sets))


def _compiled_kpis(problem: Problem, sets: np.ndarray, grid: Grid, threads: ThreadExecutor) -> np.ndarray:
    """The same from the compiled evaluator. It tries every C on one kernel, so the threads share out the folds."""
    parts = [
        replace(problem, bandwidth=bandwidth, C=1.0, folds=(fold,))
        for bandwidth, fold in product(grid.bandwidths, problem.folds)
    ]
    kpis = _kpis_of_each(partial(CompiledEvaluator, factors=grid.penalties), parts, sets, threads)
    by_fold = kpis.reshape(len(grid.bandwidths), len(problem.folds), len(sets), len(grid.penalties))
    return by_fold.mean(axis=1).swapaxes(1, 2)


def _kpis_of_each(
    build: Callable[[Problem], Evaluator], problems: Sequence[Problem], sets: np.ndarray, threads: ThreadExecutor
) -> np.ndarray:
    def kpis(problem: Problem) -> np.ndarray:
        return build(problem)(sets)[:, KPIS.index(problem.criteria.kpi)]

    if threads.workers == 1:
        return np.array([kpis(problem) for problem in problems])
    return np.array(list(map_ahead(kpis, problems, threads.workers)))
