"""From feature values to angles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qsift.kernels.stretching import stretch_levels, stretched

#: Values are held below this, and their asinh below ``_HUGE_ASINH``, so that no sum or sinh overflows.
_HUGE, _HUGE_ASINH = 1e307, 700
#: asinh is nearly linear within this many median distances of the centre.
_LINEAR_DISTANCES = 5
#: A class's range leaves out its outermost 1%, and whatever lies far beyond its outermost 10%, such as a sentinel.
_OUTER_SHARE, _INNER_SHARE, _FAR = 0.01, 0.1, 1.5
#: The ends of a stored range are multiples of this.
_END_STEP = 1 / 256


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps each column into [0, 1]: asinh((x - centre) / spread), clipped to ``low`` and ``high``.

    asinh is linear in the bulk and logarithmic in the tails, so that a value of 1e12 cannot squeeze all
    others into one angle. Clipping matters because angles are periodic: an unclipped extreme value would
    come round and look ordinary. ``levels`` then stretch each column, as `qsift.kernels.stretching` describes.
    """

    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    levels: np.ndarray | None = None

    @classmethod
    def fit(
        cls, X: np.ndarray, positive: np.ndarray, method: str = "robust", weights: np.ndarray | None = None
    ) -> Self:
        """Fit on training rows, each of which counts as ``weights`` rows. The range covers each class, however rare."""
        counts = np.ones(len(X)) if weights is None else weights / min(1.0, weights.mean())
        scaling = cls(*np.array([_fit_column(column, positive, counts) for column in X.T]).T.copy())
        return scaling if method == "robust" else scaling._stretched(X, positive, counts)

    @classmethod
    def fit_to_store(cls, X: np.ndarray, positive: np.ndarray, method: str, weights: np.ndarray) -> Self:
        """Like `fit`, but no row's value can be read from the result, as it can from a median or a quantile."""
        counts = weights / min(1.0, weights.mean())
        scaling = cls.fit(X, positive, "robust", counts)._blurred(X, counts)
        return scaling if method == "robust" else scaling._stretched(X, positive, counts)

    def unit(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            squashed = np.clip(np.arcsinh((X - self.centre) / self.spread), self.low, self.high)
        unit = (squashed - self.low) / np.where(self.high > self.low, self.high - self.low, 1.0)
        return unit if self.levels is None else stretched(unit, self.levels)

    def _stretched(self, X: np.ndarray, positive: np.ndarray, counts: np.ndarray) -> Self:
        return replace(self, levels=np.array([stretch_levels(unit, positive, counts) for unit in self.unit(X).T]))

    @np.errstate(over="ignore")
    def _blurred(self, X: np.ndarray, counts: np.ndarray) -> Self:
        """Move the centre and the spread a little, by averages over all rows, and round the ends."""
        near = ((X - self.centre) / self.spread).clip(-1 / _LINEAR_DISTANCES, 1 / _LINEAR_DISTANCES)
        shift = np.average(near, axis=0, weights=counts)
        factor = 1 + np.average(near**2, axis=0, weights=counts)
        low, high = (np.arcsinh((np.sinh(end) - shift) / factor) / _END_STEP for end in (self.low, self.high))
        has_room = np.ceil(low) < np.floor(high)
        low, high = np.where(has_room, [np.ceil(low), np.floor(high)], [np.floor(low), np.ceil(high)]) * _END_STEP
        return type(self)(self.centre + shift * self.spread, self.spread * factor, low, high)


class _Ordered:
    """Values in ascending order, each repeated ``counts`` times."""

    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        order = np.argsort(values)
        self._values, self._ends = values[order], np.cumsum(counts[order])
        self._last = max(0.0, self._ends[-1] - 1)

    def median(self) -> float:
        return (self._at(np.floor(self._last / 2)) + self._at(np.ceil(self._last / 2))) / 2

    def without_outermost(self, share: float) -> tuple[float, float]:
        dropped = np.ceil(share * self._last)
        return self._at(dropped), self._at(self._last - dropped)

    def _at(self, position: float) -> float:
        return self._values[min(int(self._ends.searchsorted(position, "right")), len(self._values) - 1)]


@np.errstate(over="ignore")
def _fit_column(values: np.ndarray, positive: np.ndarray, counts: np.ndarray) -> tuple[float, float, float, float]:
    """Return the centre, the spread, and the ends of the range."""
    centre = _Ordered(values.clip(-_HUGE, _HUGE), counts).median()
    apart, spread = values != centre, 1.0
    if apart.any():
        spread = min(_HUGE, _LINEAR_DISTANCES * _Ordered(np.abs(values[apart] - centre), counts[apart]).median())
    squashed = np.arcsinh((values - centre) / spread).clip(-_HUGE_ASINH, _HUGE_ASINH)
    ends = []
    for rows in (positive, ~positive):
        ordered = _Ordered(squashed[rows], counts[rows])
        outer, inner = ordered.without_outermost(_OUTER_SHARE), ordered.without_outermost(_INNER_SHARE)
        ends += [max(outer[0], inner[0] - _FAR), min(outer[1], inner[1] + _FAR)]
    if min(ends) == max(ends):  # Nearly constant: its few other values are all that the column has to say.
        return centre, spread, squashed.min(), squashed.max()
    return centre, spread, min(ends), max(ends)


def to_angles(unit: np.ndarray, bandwidth: float | None) -> np.ndarray:
    """Spread values of [0, 1] over ``bandwidth`` radians. Without a bandwidth they are angles already."""
    return unit if bandwidth is None else np.pi + bandwidth * (unit - 0.5)
