"""From feature values to angles."""

import math
from dataclasses import dataclass

import numpy as np

_HUGE = 1e307


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps each column into [0, 1]: asinh((x - centre) / spread), clipped to ``low`` and ``high``.

    asinh is linear in the bulk and logarithmic in the tails, so that a value of 1e12 cannot squeeze all
    others into one angle. Clipping matters because angles are periodic: an unclipped extreme value would
    come round and look ordinary.
    """

    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    @np.errstate(over="ignore")
    def fit(cls, X: np.ndarray, positive: np.ndarray) -> "Scaling":
        """Fit on training rows. The range covers each class, however rare, but for its outliers."""
        centre = np.median(X.clip(-_HUGE, _HUGE), axis=0)
        distances = (column[column > 0] for column in np.abs(X - centre).T)
        spread = np.array([5 * np.median(column) if len(column) else 1.0 for column in distances]).clip(max=_HUGE)
        squashed = np.arcsinh((X - centre) / spread).clip(-700, 700)
        ends = []
        for rows in (positive, ~positive):
            ordered = np.sort(squashed[rows], axis=0)
            outer, inner = (math.ceil(share * (len(ordered) - 1)) for share in (0.01, 0.1))
            # Drop the outermost 1%, and whatever lies far beyond the outermost 10%, such as a sentinel.
            ends += [np.maximum(ordered[outer], ordered[inner] - 1.5)]
            ends += [np.minimum(ordered[-1 - outer], ordered[-1 - inner] + 1.5)]
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        rare = low == high  # Nearly constant: its few other values are all that the column has to say.
        low, high = np.where(rare, squashed.min(axis=0), low), np.where(rare, squashed.max(axis=0), high)
        return cls(centre, spread, low, high)

    def unit(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            squashed = np.clip(np.arcsinh((X - self.centre) / self.spread), self.low, self.high)
        return (squashed - self.low) / np.where(self.high > self.low, self.high - self.low, 1.0)


def to_angles(unit: np.ndarray, bandwidth: float) -> np.ndarray:
    """Spread values of [0, 1] over ``bandwidth`` radians."""
    return np.pi + bandwidth * (unit - 0.5)
