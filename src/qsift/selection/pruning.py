"""Dropping the start features that add nothing.

A feature that joins later has passed a test of its gain. The start set is only the best of its size, so where fewer
features matter, noise fills it up. Its features therefore take the same test, each against the others.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from qsift.config.selection import KPIS
from qsift.selection.events import Callback, Step
from qsift.selection.journal import KpiRecords
from qsift.selection.results import Stage
from qsift.selection.search import SearchResult
from qsift.selection.significance import GainTest


def prune(result: SearchResult, test: GainTest, forced: Sequence[int], fewest: int, callback: Callback) -> SearchResult:
    """Drop what neither the start set nor the answer needs. Each smaller answer is a step with one candidate."""
    start = result.steps[0].features
    suspects = list(_needless(test, start, set(start) - set(forced), fewest))
    column = KPIS.index(test.evaluator.problem.criteria.kpi)
    for dropped in _needless(test, result.answer.features, suspects, fewest):
        smaller = tuple(feature for feature in result.answer.features if feature != dropped)
        stage = Stage(np.array([smaller]), KpiRecords(1))
        kpis = test.evaluator(np.array([smaller]))
        stage.records.write(0, kpis)
        step = Step(len(smaller), smaller, float(kpis[0, column]), candidates=1, accepted=True)
        callback(step)
        result = replace(result, stages=[*result.stages, stage], steps=[*result.steps, step], answer=step)
    return result


def _needless(test: GainTest, features: Sequence[int], suspects: Collection[int], fewest: int) -> Iterator[int]:
    """Yield the suspects that can go, one at a time, while at least ``fewest`` features stay."""
    kept = list(features)
    while len(kept) > fewest:
        dropped = test.needless(kept, [feature for feature in kept if feature in suspects])
        if dropped is None:
            return
        kept.remove(dropped)
        yield dropped
