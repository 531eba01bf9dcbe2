"""Prototypes: averages of similar normal rows, which stand for the kinds of normal row.

A *point* is a row after its encoding's scaling. Its *local centre* is a weighted mean of the nearest prototypes.
The constants were chosen on 15 of ADBench's tables, whose mean AUC hardly moves with them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

#: Distinct rows for each prototype, on average.
ROWS_PER_PROTOTYPE = 5
#: No prototype averages fewer distinct rows, so that a stored model gives none away.
MIN_ROWS = 3
#: The prototypes in a local centre. Stored models rely on it.
_NEIGHBOURS = 6
_KMEANS_STEPS = 6
#: Each prototype also averages this much of a row at the origin. That draws those of few rows in a little, and keeps
#: a column's extreme value out of the model even where all of a prototype's rows share it.
_PRIOR_ROWS = 0.25
#: Even among trusted rows, a group smaller than this share counts as somewhat unusual.
_RARE = 0.01
#: The weight of a prototype's reach, beside a row's own distance from it.
_REACH_WEIGHT = 0.5
#: Distances that are computed at once: they stay in the processor's cache.
_BLOCK = 2**16
#: Added to distances before they are inverted. Points are scaled so that this is far below any real distance.
_EPSILON = 1e-9


class Location(NamedTuple):
    """Where points lie among the prototypes."""

    centers: np.ndarray
    #: The squared distance to the nearest prototype.
    nearest: np.ndarray
    remoteness: np.ndarray


@dataclass(frozen=True, eq=False)
class Prototypes:
    points: np.ndarray
    #: How much further each lies from the bulk of the rows than is usual; 0 for half of the rows.
    remoteness: np.ndarray

    def locate(self, points: np.ndarray) -> Location:
        """Weigh the nearest prototypes by (1 / distance - 1 / the next one's distance)^2.

        These are the weights of the modified Shepard method. A prototype's falls to 0 as another takes its place,
        so the result is continuous, and neither a tie nor a rounding error can move it.
        """
        count = min(_NEIGHBOURS + 1, len(self.points))
        indices, squares = _nearest(points, self._distance_matrix, count)
        squares = np.maximum(squares + np.vecdot(points, points)[:, None], 0)
        # That sum cancels where a point all but lies on a prototype; the difference does not.
        from_nearest = points - self.points[indices[:, 0]]
        squares[:, 0] = np.vecdot(from_nearest, from_nearest)
        closeness = 1 / (np.sqrt(squares) + _EPSILON)
        if count > _NEIGHBOURS:
            closeness, indices = closeness[:, :-1] - closeness[:, -1:], indices[:, :-1]
        weights = np.square(closeness)
        # Where all of them tie, what weight is missing goes to the origin.
        weights /= weights.sum(axis=1, keepdims=True) + (_EPSILON / (np.sqrt(squares[:, -1:]) + 1)) ** 2
        centers = (weights[:, None] @ self.points.take(indices, axis=0))[:, 0]
        return Location(centers, squares[:, 0], np.vecdot(weights, self.remoteness[indices]))

    @cached_property
    def _distance_matrix(self) -> np.ndarray:
        return _distance_matrix(self.points)


def fit_prototypes(points: np.ndarray, most: int, max_contamination: float, rng: np.random.Generator) -> Prototypes:
    """Find up to ``most`` prototypes by k-means, among points whose mean is about 0.

    Up to ``max_contamination`` of the points may be anomalies.
    """
    distinct, repeats = _distinct(points)
    if len(distinct) < MIN_ROWS:
        return Prototypes(np.zeros((1, points.shape[1])), np.zeros(1))
    count = int(np.clip(len(distinct) // ROWS_PER_PROTOTYPE, 1, most))
    centers = distinct[rng.choice(len(distinct), count, replace=False)]
    single, weighted_columns = distinct.astype(np.float32), np.ascontiguousarray(distinct.T * repeats)
    for _ in range(_KMEANS_STEPS):
        cluster = _nearest(single, _distance_matrix(centers).astype(np.float32), 1)[0][:, 0]
        kept = np.bincount(cluster) >= MIN_ROWS
        rows = np.bincount(cluster, repeats)[kept]
        sums = np.column_stack([np.bincount(cluster, column)[kept] for column in weighted_columns])
        centers = sums / rows[:, None]
    centers = sums / (rows[:, None] + _PRIOR_ROWS)
    return Prototypes(centers, _remoteness(centers, rows, max(max_contamination, _RARE)))


def _remoteness(centers: np.ndarray, rows: np.ndarray, share: float) -> np.ndarray:
    """Return how far each prototype's reach exceeds the median row's, weighted.

    Its *reach* is the radius around it that holds more than ``share`` of the rows. Anomalies among the training rows
    get prototypes of their own, but they are too few to fill that radius, so it stretches to the normal rows.
    """
    squares = np.vecdot(centers, centers)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * centers @ centers.T, 0))
    order = np.argsort(distances, axis=1)
    last = np.argmax(np.cumsum(rows[order], axis=1) > share * rows.sum(), axis=1)
    each = np.arange(len(centers))
    reach = distances[each, order[each, last]]
    usual = np.quantile(reach, 0.5, weights=rows, method="inverted_cdf")
    return _REACH_WEIGHT * np.maximum(reach - usual, 0)


def _distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct points, in the order in which they first occur, and how often each does."""
    rows = np.ascontiguousarray(points + 0.0)  # the sum turns -0 into 0
    as_bytes = rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, first, repeats = np.unique(as_bytes, return_index=True, return_counts=True)
    order = np.argsort(first)
    return rows[first[order]], repeats[order]


def _distance_matrix(centers: np.ndarray) -> np.ndarray:
    """Return M such that (x, 1) M holds |x - c|^2 - |x|^2 for each centre c."""
    return np.vstack([-2 * centers.T, np.vecdot(centers, centers)])


def _nearest(points: np.ndarray, matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's ``count`` nearest centres, the nearest first, and their entries of (x, 1) M."""
    extended = np.ones((len(points), len(matrix)), matrix.dtype)
    extended[:, :-1] = points
    indices, entries = np.empty((count, len(points)), np.intp), np.empty((count, len(points)))
    n_centers = matrix.shape[1]
    step = max(1, _BLOCK // n_centers)
    for start in range(0, len(points), step):
        part = slice(start, start + step)
        block = extended[part] @ matrix
        flat, row_starts = block.ravel(), np.arange(0, block.size, n_centers)
        for rank in range(count):  # a few passes of argmin are several times faster than argpartition
            places = block.argmin(axis=1, out=indices[rank, part]) + row_starts
            entries[rank, part] = flat[places]
            flat[places] = np.inf
    return indices.T, entries.T
