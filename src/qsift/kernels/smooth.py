"""One classifier with a smooth loss, least squares or logistic, on any kernel and any number of rows.

It is a weighted sum of kernels with a few hundred *landmark* rows (Nystrom's method), so time and memory are linear
in the rows. That is exact for few rows, and for a kernel with few directions, such as a fidelity of four qubits.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from qsift.kernels.solvers.least_squares import ridge, spaced_rows
from qsift.kernels.solvers.logistic import best_penalty, logistic

Array = np.ndarray
#: ``kernel(left, right)`` for rows of whatever it compares: states, or angles.
PairKernel = Callable[[Array, Array], Array]
SOLVERS = {"least_squares": ridge, "logistic": logistic}

#: Landmarks are chosen from a pool of rows. Twice as many landmarks gained nothing on the benchmark's tables.
_POOL, _LANDMARKS = 512, 256
#: A row is no landmark if the others account for all but this much of its kernel with itself.
_UNEXPLAINED = {np.dtype(np.float64): 1e-10, np.dtype(np.float32): 1e-4}


class DistinctRows(NamedTuple):
    """Equal rows of one class as one row, with the sum of their weights. It makes a fit quicker, and no different."""

    X: Array
    positive: Array
    weights: Array
    #: Where each of the original rows went, but for those of weight 0.
    places: Array

    @classmethod
    def of(cls, X: Array, positive: Array, weights: Array) -> Self:
        table, places = np.unique(np.c_[X, positive][weights > 0], axis=0, return_inverse=True)
        return cls(table[:, :-1], table[:, -1] == 1, np.bincount(places, weights[weights > 0]), places)


class _Basis(NamedTuple):
    landmarks: Array
    #: The inverse Cholesky factor of the landmarks' kernel.
    whitener: Array
    #: landmarks x rows. Their dot products approximate the kernel.
    features: Array


def _basis(kernel: PairKernel, rows: Array, positive: Array, precision: type) -> _Basis:
    """Take as the next landmark, again and again, the row that the earlier ones explain least."""
    pool = spaced_rows(positive, _POOL)
    factor, pivots, rank, _ = lapack.dpstrf(kernel(rows[pool], rows[pool]), _UNEXPLAINED[np.dtype(precision)], lower=1)
    count = rank if len(pool) == len(rows) else min(rank, _LANDMARKS)
    landmarks = pool[pivots[:count] - 1]
    whitener = solve_triangular(factor[:count, :count], np.eye(count), lower=True)
    return _Basis(landmarks, whitener, whitener.astype(precision) @ kernel(rows[landmarks], rows).astype(precision))


def fit_smooth(
    kernel: PairKernel, rows: Array, loss: str, C: float, positive: Array, weights: Array
) -> tuple[Array, float]:
    """Return each row's coefficient, which is 0 but for the landmarks, and the intercept."""
    basis = _basis(kernel, rows, positive, np.float64)
    slopes, intercepts = SOLVERS[loss](basis.features[None], [C], positive, weights)
    beta = np.zeros(len(rows))
    beta[basis.landmarks] = slopes[0, 0] @ basis.whitener
    return beta, float(intercepts[0, 0])


def most_evident(
    kernel: PairKernel,
    rows_at: Callable[[float | None], Array],
    bandwidths: Sequence[float | None],
    penalties: Sequence[float],
    positive: Array,
    weights: Array,
) -> tuple[float | None, float]:
    """Return the bandwidth and C whose logistic classifier has the most evidence on its own training rows.

    The evidence uses every row and is smooth, where a KPI on a few dozen held-out positives is mostly luck. So it is
    enough to start at the first bandwidth, and go on to narrower or to wider ones for as long as it rises.
    """

    def tried(bandwidth: float | None) -> tuple[float, float | None, float]:
        features = _basis(kernel, rows_at(bandwidth), positive, np.float32).features
        C, fit = best_penalty(features, penalties, positive, weights)
        return fit.evidence, bandwidth, C

    best = tried(first := bandwidths[0])
    others = sorted(bandwidth for bandwidth in bandwidths[1:] if bandwidth)
    narrower = [bandwidth for bandwidth in others if first and bandwidth < first]
    for direction in (narrower[::-1], others[len(narrower) :]):
        for bandwidth in direction:
            if (found := tried(bandwidth))[0] <= best[0]:
                break
            best = found
        if best[1] != first:
            break
    return best[1:]
