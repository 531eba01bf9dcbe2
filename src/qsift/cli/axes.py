"""The values that a sweep gives to one setting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Choices:
    """Values in no order, each as it would be typed: ``a,b`` or ``choice(a,b)``."""

    values: tuple[str, ...]


class Steps(Choices):
    """Evenly spaced numbers: ``range(2,20,2)``."""


@dataclass(frozen=True)
class Interval:
    """Any number between two ends, both included. It is a whole number if they are of type ``int``."""

    low: float
    high: float
    log: bool

    @property
    def values(self) -> tuple[str, ...]:
        """Values to check the settings with. A fraction among them shows up a setting that takes whole numbers."""
        inside = () if isinstance(self.low, int) else (self.low + (self.high - self.low) / math.pi,)
        return tuple(map(str, (self.low, self.high, *inside)))


Axis = Choices | Interval


def grid(axes: Mapping[str, Axis]) -> list[dict[str, str]]:
    """Return every combination of the axes' values."""
    return [dict(zip(axes, values, strict=True)) for values in product(*(axis.values for axis in axes.values()))]


def extremes(axes: Mapping[str, Axis]) -> list[dict[str, str]]:
    """Return a few combinations that between them hold every choice, and both ends of every range and interval."""
    values = {
        key: (axis.values[0], axis.values[-1]) if isinstance(axis, Steps) else axis.values for key, axis in axes.items()
    }
    count = max(map(len, values.values()))
    return [{key: each[turn % len(each)] for key, each in values.items()} for turn in range(count)]
