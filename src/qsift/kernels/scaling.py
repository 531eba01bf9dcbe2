"""From feature values to angles."""

from dataclasses import dataclass

import numpy as np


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
    def fit(cls, X: np.ndarray, positive: np.ndarray) -> "Scaling":
        """Fit on training rows. The range covers each class, however rare, but for its outermost 1%."""
        centre = np.median(X, axis=0)
        distances = (column[column > 0] for column in np.abs(X - centre).T)
        spread = np.array([3 * np.median(column) if len(column) else 1.0 for column in distances])
        squashed = np.arcsinh((X - centre) / spread)
        ends = np.vstack([np.quantile(squashed[rows], [0.01, 0.99], axis=0) for rows in (positive, ~positive)])
        low, high = ends.min(axis=0), ends.max(axis=0)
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
