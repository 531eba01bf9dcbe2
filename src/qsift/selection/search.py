"""The loop that scores and journals the sets that a strategy proposes."""

import os
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import cast

import numpy as np

from qsift.config.selection import KPIS
from qsift.errors import QsiftError
from qsift.selection.candidates import Candidates, Space, set_size
from qsift.selection.evaluators import Evaluator, EvaluatorFactory
from qsift.selection.events import Callback, Plan, Progress, Step
from qsift.selection.executors import Executor, ThreadExecutor, TimesItself
from qsift.selection.journal import Journal
from qsift.selection.landmarks import is_wide
from qsift.selection.problem import Problem
from qsift.selection.results import Stage, best_first
from qsift.selection.strategies import Strategy

#: Leaders within this of the beam's last place are rescored, up to ``_RUNNERS_UP`` beyond the beam.
_MARGIN, _RUNNERS_UP = 1e-3, 5
#: The last release that changed what a candidate's KPIs mean. Journals from then on can be resumed.
_RULES = "0.1.0"
#: Once a candidate takes this long, larger ones are not timed. A feature more multiplies the time by the first factor
#: where an observable is built, and by the second where only the states double.
_TIMED_SECONDS, _GROWTH, _WIDE_GROWTH = 0.05, 3.0, 2.2
#: The share of a size's candidates that may be timed, the most of them, and the seconds after which the timing stops.
_SAMPLED_SHARE, _MOST_SAMPLED, _SAMPLING_SECONDS = 0.02, 1024, 0.3
#: Each timed batch brings the sample to about this many times its size so far.
_SAMPLE_GROWTH = 4
#: Each worker gets at least this many batches of a size, so that all finish at about the same time.
_BATCHES_A_WORKER = 4
#: Where rounding keeps reshuffling a field of ties, rescoring stops after this many full rounds.
_RESCORING_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class SearchResult:
    stages: list[Stage]
    steps: list[Step]
    resumed: int
    #: The step whose set was selected.
    answer: Step

    @property
    def selected(self) -> np.ndarray:
        return np.array(self.answer.features)


@dataclass(eq=False)
class Search:
    """``executor`` runs the candidates; ``threads`` rescore the leaders on this machine."""

    problem: Problem
    strategy: Strategy
    factory: EvaluatorFactory
    executor: Executor
    threads: ThreadExecutor
    journal_folder: str | os.PathLike[str] | None

    @property
    def space(self) -> Space:
        return self.strategy.space

    @cached_property
    def _evaluator(self) -> Evaluator:
        return self.factory.build(self.problem)

    @cached_property
    def _journal(self) -> Journal:
        if self.journal_folder is None:
            return Journal(None, "")
        return Journal(self.journal_folder, repr((_RULES, self.factory.key, self.problem.digest())))

    @cached_property
    def _costs(self) -> dict[int, float]:
        """Seconds for one candidate of each size: measured while that is cheap, and then extrapolated."""
        if self.factory.metered:
            return {}
        if isinstance(self.executor, TimesItself):
            return self.executor.costs(self._evaluator, self.space)
        rng = np.random.default_rng(0)
        costs: dict[int, float] = {}
        self._evaluator(self.space.start()[np.arange(1)])  # Whatever is compiled on first use is not timed.
        for size, count in zip(self.space.sizes, self.space.counts, strict=True):
            if costs and costs[size - 1] > _TIMED_SECONDS:
                is_linear = self.problem.gamma is not None or is_wide(self.problem, size - 1)
                costs[size] = costs[size - 1] * (_WIDE_GROWTH if is_linear else _GROWTH)
                continue
            sample = self.space.sample(size, min(_MOST_SAMPLED, ceil(count * _SAMPLED_SHARE)), rng)
            costs[size] = self._seconds_a_set(rng.permutation(sample))
        return costs

    def _seconds_a_set(self, sets: np.ndarray) -> float:
        """Time the evaluator on growing batches of these sets, beginning with one."""
        done, seconds, started = 0, 0.0, time.perf_counter()
        while done < len(sets) and seconds < _SAMPLING_SECONDS:
            done += len(self._evaluator(sets[done : _SAMPLE_GROWTH * done + 1]))
            seconds = time.perf_counter() - started
        return seconds / done

    def plan(self) -> Plan:
        counts = self.strategy.counts
        resumed = self._stage(self.space.start()).records.done()
        left = [counts[0] - resumed, *counts[1:]]
        seconds = float(np.dot(left, list(self._costs.values()))) / self.executor.workers if self._costs else None
        return Plan(
            candidates=sum(counts),
            start_candidates=counts[0],
            resumed=resumed,
            seconds=seconds,
            features=len(self.space.forced) + len(self.space.free),
            start_features=len(self.space.forced) + len(self.space.starters),
            folds=len(self.problem.folds),
            workers=self.executor.workers,
            bandwidth=self.problem.bandwidth,
            C=self.problem.C,
            wide_bytes=self.problem.wide_bytes(),
        )

    def run(self, callback: Callback) -> SearchResult:
        callback(self.plan())
        self._journal.prune()
        stages: list[Stage] = []
        steps: list[Step] = []
        candidates: Candidates | None = self.space.start()
        resumed, column = 0, KPIS.index(self.problem.criteria.kpi)
        while candidates is not None:
            stage = self._stage(candidates)
            resumed += self._fill(stage, sum(earlier.records.count for earlier in stages), callback)
            stages.append(stage)
            numbers, kpis = self._beam(stage)
            if not len(numbers):
                if steps:
                    break
                raise QsiftError(f"C: no candidate's fit converged with C={self.problem.C:g}. Lower it.")
            beam = candidates[numbers].tolist()
            steps.append(self._step(stage, beam[0], float(kpis[0, column]), steps))
            callback(steps[-1])
            chosen = list(steps[-1].features)
            beam = [chosen, *(other for other in beam if other != chosen)][: len(beam)]
            candidates = self.strategy.propose(beam, steps)
        return SearchResult(stages, steps, resumed, self.strategy.selects(steps))

    def _step(self, stage: Stage, leader: list[int], kpi: float, steps: list[Step]) -> Step:
        """Return the round's best set that the strategy accepts, or else its leader, rejected."""
        name, count = self.problem.criteria.kpi, len(stage.candidates)
        if self.strategy.accepts(leader, kpi, steps, is_leader=True):
            return Step(len(leader), tuple(leader), kpi, count, True)
        numbers, kpis = stage.leaders(name, 1 + _RUNNERS_UP)
        for features, value in zip(stage.candidates[numbers].tolist(), kpis[:, KPIS.index(name)].tolist(), strict=True):
            if value <= kpi and self.strategy.accepts(features, value, steps, is_leader=False):
                return Step(len(features), tuple(features), value, count, True)
        return Step(len(leader), tuple(leader), kpi, count, False)

    def _stage(self, candidates: Candidates) -> Stage:
        listed = candidates.tolist() if isinstance(candidates, np.ndarray) else candidates
        contents = repr((self.problem.maps[set_size(candidates)], listed))
        return Stage(candidates, self._journal.records(len(candidates), contents))

    def _fill(self, stage: Stage, before: int, callback: Callback) -> int:
        """Score the candidates that have no record, and return how many had one."""
        done = resumed = stage.records.done()
        total, size = sum(self.strategy.counts), set_size(stage.candidates)
        callback(Progress(before + done, total, size))
        share = ceil((stage.records.count - done) / (_BATCHES_A_WORKER * self.executor.workers))
        batch = max(1, min(share, int(self.executor.batch_seconds / self._costs.get(size, np.inf))))
        batches = ((run.start, stage.candidates[np.array(run)]) for run in stage.records.missing(batch))
        with closing(cast(Generator, self.executor.map(self._evaluator, batches))) as results:
            for start, kpis in results:
                stage.records.write(start, kpis)
                done += len(kpis)
                callback(Progress(before + done, total, size))
        if stage.records.done() < stage.records.count:
            raise RuntimeError("The executor ended without a result for every batch.")
        return resumed

    def _beam(self, stage: Stage) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers and KPIs of the sets that go on, best first."""
        kpi, width = self.problem.criteria.kpi, self.space.beam_width
        if self.factory.rescore is None:
            return stage.leaders(kpi, width)
        exact = self.factory.rescore(self.problem)
        while True:  # Until the beam holds rescored candidates only, which the first round nearly always does.
            numbers, kpis = stage.leaders(kpi, width + _RUNNERS_UP)
            if all(number in stage.rescored for number in numbers[:width]):
                return numbers[:width], kpis[:width]
            values = kpis[:, KPIS.index(kpi)]
            close = numbers[values >= values[:width].min() - _MARGIN].tolist()
            sets = ((n, stage.candidates[np.array([n])]) for n in close if n not in stage.rescored)
            stage.rescored.update((number, rows[0]) for number, rows in self.threads.map(exact, sets))
            if len(stage.rescored) >= _RESCORING_ROUNDS * (width + _RUNNERS_UP):
                numbers, kpis = best_first(np.array(list(stage.rescored)), np.array(list(stage.rescored.values())), kpi)
                return numbers[:width], kpis[:width]
