"""A strategy says which feature sets a search tries next. It neither scores nor stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from qsift.selection.candidates import Candidates, Space
from qsift.selection.events import Step
from qsift.selection.significance import GainTest

#: KPIs that differ by less are equal, but for rounding.
_ROUNDING = 1e-9
#: A floating search may score this many times the additions of a forward one. That bounds its cost in advance.
_FLOATING_BUDGET = 3


class Strategy(Protocol):
    """A search starts with every set of the start size, and goes on for as long as the strategy proposes more."""

    @property
    def space(self) -> Space: ...

    @property
    def counts(self) -> list[int]:
        """The most candidates that it proposes, shared out over the space's sizes."""

    def accepts(self, features: Sequence[int], kpi: float, steps: Sequence[Step], is_leader: bool) -> bool:
        """Say whether the search goes on from this set: the best of its round, or else a runner-up."""

    def propose(self, leaders: Sequence[Sequence[int]], steps: Sequence[Step]) -> Candidates | None:
        """Return the next round's sets, all of one size, given the last round's best. None ends the search."""

    def selects(self, steps: Sequence[Step]) -> Step:
        """Return the step whose set is the search's answer."""


@dataclass(frozen=True)
class Forward:
    """QFIS: add the best feature at a time, while the KPI rises by more than ``tolerance`` and the gain stands out."""

    space: Space
    tolerance: float
    gain_test: GainTest | None = None

    @property
    def counts(self) -> list[int]:
        return self.space.counts

    def accepts(self, features: Sequence[int], kpi: float, steps: Sequence[Step], is_leader: bool) -> bool:
        if not steps:
            return True
        current = _last_accepted(steps)
        if kpi - current.kpi <= self.tolerance + _ROUNDING:
            return False
        return self.gain_test is None or self.gain_test.stands_out(current.features, features, is_leader)

    def propose(self, leaders: Sequence[Sequence[int]], steps: Sequence[Step]) -> Candidates | None:
        if not steps[-1].accepted or steps[-1].size == self.space.sizes[-1]:
            return None
        return self.space.additions(leaders)

    def selects(self, steps: Sequence[Step]) -> Step:
        return _last_accepted(steps)


@dataclass(frozen=True)
class Floating(Forward):
    """Sequential floating selection (Pudil et al. 1994), which can undo an early choice.

    After each addition it drops a feature, for as long as that gives the best set yet of the smaller size.
    """

    @property
    def counts(self) -> list[int]:
        start, *additions = self.space.counts
        removals = self.space.sizes[1:]
        return [start, *(_FLOATING_BUDGET * sum(pair) for pair in zip(additions, removals, strict=True))]

    def accepts(self, features: Sequence[int], kpi: float, steps: Sequence[Step], is_leader: bool) -> bool:
        if any(step.accepted and step.size == len(features) and kpi <= step.kpi + _ROUNDING for step in steps):
            return False
        is_removal = bool(steps) and len(features) < _last_accepted(steps).size
        return is_removal or super().accepts(features, kpi, steps, is_leader)

    def propose(self, leaders: Sequence[Sequence[int]], steps: Sequence[Step]) -> Candidates | None:
        last, current, sizes = steps[-1], _last_accepted(steps), self.space.sizes
        if last.accepted and last.size - 1 > sizes[0]:  # The start has tried the sets of its own size.
            sets = self.space.removals(last.features)
        elif last.size > current.size or current.size == sizes[-1]:
            return None
        else:
            sets = self.space.additions(leaders if last.accepted else [current.features])
        return sets if sum(step.candidates for step in steps) + len(sets) <= sum(self.counts) else None

    def selects(self, steps: Sequence[Step]) -> Step:
        """The search may end on a smaller set than its best. Each feature of a set must earn the tolerance."""
        return max((step for step in steps if step.accepted), key=lambda step: step.kpi - self.tolerance * step.size)


STRATEGIES = {"forward": Forward, "floating": Floating}


def _last_accepted(steps: Sequence[Step]) -> Step:
    return next(step for step in reversed(steps) if step.accepted)
