"""A strategy says which feature sets a search tries next. It neither scores nor stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from qsift.selection.candidates import Candidates, Space
from qsift.selection.events import Step

#: KPIs that differ by less are equal, but for rounding.
_ROUNDING = 1e-9


class Strategy(Protocol):
    """A search starts with every set of the start size, and selects the last step that was accepted."""

    @property
    def space(self) -> Space: ...

    def accepts(self, kpi: float, steps: Sequence[Step]) -> bool:
        """Say whether the best set of a round, with this KPI, takes over from the earlier steps' best."""

    def propose(self, leaders: Sequence[Sequence[int]], steps: Sequence[Step]) -> Candidates | None:
        """Return the next round's sets, all of one size, given the last round's best. None ends the search."""


@dataclass(frozen=True)
class Forward:
    """QFIS as published: add the best feature at a time, while the KPI rises by more than ``tolerance``."""

    space: Space
    tolerance: float

    def accepts(self, kpi: float, steps: Sequence[Step]) -> bool:
        return not steps or kpi - steps[-1].kpi > self.tolerance + _ROUNDING

    def propose(self, leaders: Sequence[Sequence[int]], steps: Sequence[Step]) -> Candidates | None:
        if not steps[-1].accepted or steps[-1].size == self.space.sizes[-1]:
            return None
        return self.space.additions(leaders)
