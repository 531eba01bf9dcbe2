"""A quick, classical first look at a wide table, which puts its features in order of promise.

Three rankings take turns. Forward regression finds what adds to the features before it, and passes over their copies.
Products of two columns find pairs that say nothing apart. A column's own fit keeps the strong alternatives in.
"""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from qsift.kernels.scaling import Scaling
from qsift.selection.candidates import Space
from qsift.selection.sampling import Training

SCREENED_ROWS = 4000
#: The chance that a table of pure noise shows any pair.
_FALSE_PAIRS = 0.05
#: Added to a direction's squared length, which starts at 1, so that a near copy cannot win on rounding errors.
_DAMPING = 0.01
_COLUMNS_AT_ONCE = 512


def screen(space: Space, rows: Training) -> tuple[Space, np.ndarray]:
    """Return the space of the most promising features, best first, and the features that are constant."""
    features = space.features
    unit = Scaling.fit(rows.X, rows.positive, "adaptive").unit(rows.X).astype(np.float32)
    varies = np.ptp(unit, axis=0) > 0
    forced = np.flatnonzero(np.isin(features, space.forced))
    ranked = features[_ranking(unit, rows.positive, forced, space.most_free)]
    free = ranked[np.isin(ranked, features[varies]) & ~np.isin(ranked, space.forced)]
    return replace(space, free=tuple(free[: space.most_free].tolist())), features[~varies]


def _ranking(unit: np.ndarray, positive: np.ndarray, forced: np.ndarray, count: int) -> list[int]:
    """Return every column's position, the best first. Forward regression takes ``count`` of them."""
    lines = _standard(unit)
    # With its square, a column also counts if the risk is high at both ends.
    directions, target = np.hstack([lines, _standard(lines**2)]), (positive - positive.mean()).astype(np.float32)
    alone = np.argsort(-np.abs(target @ directions).reshape(2, -1).max(axis=0), kind="stable").tolist()
    forward, residuals = _forward_regression(directions, target, forced.tolist(), count)
    paired = _paired(lines, residuals, count)
    rounds = zip_longest(forward[0::2], forward[1::2], paired[0::2], paired[1::2], alone)
    return list(dict.fromkeys(column for turns in rounds for column in turns if column is not None))


def _standard(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(np.ptp(columns, axis=0) > 0, lengths, np.inf)


def _forward_regression(
    directions: np.ndarray, target: np.ndarray, forced: list[int], count: int
) -> tuple[list[int], np.ndarray]:
    """Return the columns in the order in which least squares takes them, and the residuals that are left."""
    width = directions.shape[1] // 2
    taken: list[int] = []
    basis, unexplained = np.empty((len(target), 0), np.float32), np.ones(2 * width)
    for step in range(min(width, len(forced) + count)):
        gains = ((target @ directions) ** 2 / (unexplained + _DAMPING)).reshape(2, -1).max(axis=0)
        gains[taken] = -1
        taken.append(forced[step] if step < len(forced) else int(gains.argmax()))
        for direction in (directions[:, taken[-1]], directions[:, width + taken[-1]]):  # its line, and its square
            new = direction - basis @ (direction @ basis)
            if new @ new > _DAMPING:
                new /= np.linalg.norm(new)
                basis, target = np.c_[basis, new], target - new * (new @ target)
                unexplained -= (new @ directions) ** 2
    return taken[len(forced) :], target


def _paired(lines: np.ndarray, residuals: np.ndarray, count: int) -> list[int]:
    """Return the columns of the pairs whose product fits the residuals better than any would by chance."""
    width = lines.shape[1]
    found: list[tuple[float, int, int]] = []
    bar = 2 * np.log(width**2 / 2 / _FALSE_PAIRS)  # The largest of n squared normal scores is near 2 ln n.
    squares = lines**2
    for start in range(0, width, _COLUMNS_AT_ONCE):
        weighted = lines[:, start : start + _COLUMNS_AT_ONCE] * residuals[:, None]
        scores = (weighted.T @ lines) ** 2 / np.maximum((weighted**2).T @ squares, np.finfo(np.float32).tiny)
        firsts, seconds = np.nonzero(np.triu(scores, start + 1) > bar)
        found += zip(-scores[firsts, seconds], (firsts + start).tolist(), seconds.tolist(), strict=True)
    return list(dict.fromkeys(column for _, *pair in sorted(found)[:count] for column in pair))
