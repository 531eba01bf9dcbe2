"""Where a file has its labels and amounts, as the training run's settings named them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """If only one side's classes are named, all others are on the other side. If both are, others have no label."""

    label: str | None = None
    positive: Sequence[str] = ()
    negative: Sequence[str] = ()
    amount: str | None = None
