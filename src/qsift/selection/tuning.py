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

BANDWIDTHS = (0.25, 0.5, 1.0, 2.0)
PENALTIES = (0.3, 1.0, 3.0, 10.0)
#: Of settings this close to the best, the smallest C and then bandwidth wins: the smoothest and quickest.
_CLOSE = 2e-3


def promising_sets(problem: Problem, space: Space, rng: np.random.Generator, threads: ThreadExecutor) -> np.ndarray:
    """Return the best few of a random sample of start sets. Settings matter for such sets, not for poor ones."""
    sets = space.sample(space.sizes[0], 96, rng)
    parts = dict(threads.map(CompiledEvaluator(problem), ((at, sets[at : at + 8]) for at in range(0, len(sets), 8))))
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
    """Return the problem with the bandwidth and C that give these sets the best mean KPI."""
    options = [replace(problem, C=C, bandwidth=bandwidth) for C, bandwidth in product(penalties, bandwidths)]
    if len(options) == 1:
        return options[0]
    results = dict(
        threads.map(lambda option: build(options[option[0]])(sets), enumerate(np.arange(len(options))[:, None]))
    )
    column = KPIS.index(problem.criteria.kpi)
    merits = np.array([np.nan_to_num(results[number][:, column]).mean() for number in range(len(options))])
    return options[int(np.argmax(merits >= merits.max() - _CLOSE))]
