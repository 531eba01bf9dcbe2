"""One support vector classifier, to float64 accuracy. It needs NumPy and Numba alone."""

from typing import NamedTuple

import numpy as np

from qsift.kernels.observable import expectations, weighted_projectors
from qsift.kernels.solvers.compiled import entry
from qsift.kernels.solvers.lanes import WIDTH, aligned, padded
from qsift.kernels.solvers.smo import smo

Array = np.ndarray
#: libsvm's default: the largest violation of the optimality conditions that is accepted.
TOLERANCE = 1e-3
#: From this many amplitudes on, the whole kernel matrix is computed before the first step.
AT_ONCE = 64
_CACHE_FLOATS = 1 << 23


def step_limit(rows: int) -> int:
    """The steps after which a fit counts as not converged. A usual fit takes about one for each row."""
    return 100_000 + 500 * rows


def needs_fine(bound: Array) -> bool:
    """Whether the rounding of fidelities, times these weights, could come near the tolerance."""
    return bool(np.linalg.norm(bound) > 1000)


def row_cache(rows: int) -> Array:
    """Return the ``work`` of `smo`."""
    return aligned(rows * (2 + min(rows, max(16, _CACHE_FLOATS // rows))))


def _pad(values: Array) -> Array:
    return np.concatenate([values, np.zeros((-len(values) % WIDTH, *values.shape[1:]), values.dtype)])


def _pack_states(states: Array) -> Array:
    parts = _pad(states.astype(np.complex64, order="C")).view(np.float32)
    packed = aligned(parts.size)
    packed.reshape(-1, parts.shape[1], WIDTH)[:] = parts.reshape(-1, WIDTH, parts.shape[1]).swapaxes(1, 2)
    return packed


@entry
def _improve(
    states: Array,
    dim: int,
    bound: Array,
    beta: Array,
    gradient: Array,
    cache: Array,
    slots: Array,
    limits: tuple[float, int, bool, bool, bool],
) -> float:
    return smo(states, dim, len(bound), bound, beta, gradient, cache, slots, *limits)


class Solution(NamedTuple):
    """The decision value of a state phi is <phi|observable|phi> + intercept."""

    observable: Array
    intercept: float
    beta: Array
    converged: bool


def solve(states: Array, bound: Array, tolerance: float = TOLERANCE) -> Solution:
    """Fit one classifier on rows x amplitudes of states, with ``bound`` = y_t C_t, to float64 accuracy.

    Each round runs the float32 solver on the support vectors and the rows that violate optimality most,
    and then checks every row in float64. Rows that are far from the boundary therefore cost little, and
    ``converged`` does not rest on float32.
    """
    labels, dim = np.sign(bound), states.shape[1]
    lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
    beta, gradient, intercept = np.zeros(len(bound)), labels, 0.0
    observable = np.zeros((dim, dim), complex)
    active = np.zeros(len(bound), bool)
    for label in (-1, 1):
        members = np.flatnonzero(labels == label)
        active[members[:: -(-len(members) // 1024)]] = True
    for attempt in range(60):
        rows = np.flatnonzero(active)
        size = padded(len(rows))
        part = _pad(beta[rows])
        slope = aligned(size)
        slope[:] = _pad(gradient[rows] - intercept)
        fine, at_once = needs_fine(bound) or attempt > 5, dim >= AT_ONCE and not attempt
        limits = (0.9 * tolerance, 10 * step_limit(size), fine, at_once, False)
        shift = _improve(
            _pack_states(states[rows]),
            dim,
            _pad(bound[rows]),
            part,
            slope,
            row_cache(size),
            np.empty(2 * size, np.int32),
            limits,
        )
        if np.isnan(shift):
            break
        beta[rows] = part[: len(rows)]
        observable = weighted_projectors(states[beta != 0], beta[beta != 0])
        gradient = labels - expectations(observable, [states])
        rising = np.where(beta < upper, gradient, -np.inf)
        falling = np.where(beta > lower, gradient, np.inf)
        free = (lower < beta) & (beta < upper)
        intercept = float(gradient[free].mean() if free.any() else (rising[rows].max() + falling[rows].min()) / 2)
        if rising.max() - falling.min() < tolerance:
            return Solution(observable, intercept, beta, True)
        violation = np.where(active, -np.inf, np.maximum(rising - intercept, intercept - falling))
        worst = np.argsort(-violation, kind="stable")[: max(1024, len(rows))]
        active[worst[violation[worst] > -0.02]] = True
    return Solution(observable, intercept, beta, False)
