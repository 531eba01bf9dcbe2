"""The choice of bandwidth and C, on validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
    cells = sorted(product(range(len(bandwidths)), range(len(penalties))), key=sum)
    options = [replace(problem, bandwidth=bandwidths[i], C=penalties[j]) for i, j in cells]
    if len(options) == 1:
        return options[0]
    numbers = enumerate(np.arange(len(options))[:, None])
    results = dict(threads.map(lambda number: build(options[number[0]])(sets), numbers))
    column = KPIS.index(problem.criteria.kpi)
    merits = np.array([np.nan_to_num(results[number][:, column]).mean() for number in range(len(options))])
    rare = sum(min(fold.positives, len(fold.validation) - fold.positives) for fold in problem.folds)
    best = merits.max()
    error = np.sqrt(abs(best * (1 - best)) / rare)
    return options[int(np.argmax(merits >= best - error / 2))]
