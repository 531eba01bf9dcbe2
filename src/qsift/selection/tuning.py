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
from qsift.selection.families import Family
from qsift.selection.problem import Problem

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
    merits = _merits(problem, sets, *family.grid, build, threads)
    best = merits.max()
    i, j = min(np.argwhere(merits >= best - standard_error(problem, best) / 2).tolist(), key=sum)
    return replace(problem, bandwidth=family.grid.bandwidths[i], C=family.grid.penalties[j])


def _merits(
    problem: Problem,
    sets: np.ndarray,
    bandwidths: Sequence[float | None],
    penalties: Sequence[float],
    build: Callable[[Problem], Evaluator],
    threads: ThreadExecutor,
) -> np.ndarray:
    """Return bandwidths x penalties of the sets' mean KPI, where a set that does not converge counts as 0."""
    evaluators: list[Callable[[], Evaluator]]
    if build is CompiledEvaluator:  # It tries every C on one kernel, so its threads share out the folds instead.
        parts = (replace(problem, bandwidth=b, C=1.0, folds=(fold,)) for b, fold in product(bandwidths, problem.folds))
        evaluators = [partial(CompiledEvaluator, part, penalties) for part in parts]
    else:
        evaluators = [partial(build, replace(problem, bandwidth=b, C=C)) for b, C in product(bandwidths, penalties)]
    numbers = enumerate(np.arange(len(evaluators))[:, None])
    results = dict(threads.map(lambda number: evaluators[number[0]]()(sets), numbers))
    kpis = np.array([results[number][:, KPIS.index(problem.criteria.kpi)] for number in range(len(evaluators))])
    if build is CompiledEvaluator:
        kpis = kpis.reshape(len(bandwidths), -1, len(sets), len(penalties)).mean(axis=1).swapaxes(1, 2)
    return np.nan_to_num(kpis).reshape(len(bandwidths), len(penalties), -1).mean(axis=2)
