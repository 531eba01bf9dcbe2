"""The choice of bandwidth and C, on validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from qsift.selection.candidates import Space
from qsift.selection.evaluators import CompiledEvaluator, Evaluator
from qsift.selection.executors import ThreadExecutor
from qsift.selection.kpis import KPIS
from qsift.selection.problem import Problem

#: Each is in order of preference, from the value that usually does well outwards.
BANDWIDTHS = (1.0, 0.7, 1.4, 0.5, 2.0)
PENALTIES = (3.0, 1.0, 10.0, 0.3)


def promising_sets(problem: Problem, space: Space, rng: np.random.Generator, threads: ThreadExecutor) -> np.ndarray:
    """Return the best few of a random sample of start sets: settings matter for such sets alone."""
    sets = space.sample(space.sizes[0], 96, rng)
    batches = ((at, sets[at : at + 8]) for at in range(0, len(sets), 8))
    parts = dict(threads.map(CompiledEvaluator(problem), batches))
    values = np.vstack([parts[at] for at in sorted(parts)])[:, KPIS.index(problem.criteria.kpi)]
    return sets[np.argsort(-values, kind="stable")[:4]]


def tune(
    problem: Problem,
    sets: np.ndarray,
    bandwidths: Sequence[float],
    penalties: Sequence[float],
    build: Callable[[Problem], Evaluator],
    threads: ThreadExecutor,
) -> Problem:
    """Return the problem with the bandwidth and C that suit these sets.

    With a hundred positives, the best cell of a grid is mostly the luckiest. So of the cells within half a
    standard error of the best, the most preferred one wins.
    """
    if len(bandwidths) == len(penalties) == 1:
        return replace(problem, bandwidth=bandwidths[0], C=penalties[0])
    merits = _merits(problem, sets, bandwidths, penalties, build, threads)
    rare = sum(min(fold.positives, len(fold.validation) - fold.positives) for fold in problem.folds)
    best = merits.max()
    error = np.sqrt(abs(best * (1 - best)) / rare)
    i, j = min(np.argwhere(merits >= best - error / 2).tolist(), key=sum)
    return replace(problem, bandwidth=bandwidths[i], C=penalties[j])


def _merits(
    problem: Problem,
    sets: np.ndarray,
    bandwidths: Sequence[float],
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
