"""Support vector classifiers of many feature sets at once on an NVIDIA GPU. The solver is in ``gpu_smo.cu``.

Arrays belong to ``xp``, which is CuPy. Their first axis counts the sets, and the last one the rows.
"""

from functools import cache
from importlib.resources import files
from math import ceil
from typing import Any

import numpy as np

from qsift.kernels.solvers.solver import TOLERANCE, needs_fine, step_limit

Array = Any
_WARP, _MOST_THREADS = 32, 1024
#: A thread notes which of its rows can move in the bits of one integer.
MOST_ROWS = 32 * _MOST_THREADS
#: The amplitudes that one thread keeps in registers, and the most threads whose registers then fit a multiprocessor.
_HELD_AMPLITUDES, _HOLDING_THREADS = 32, 512
#: A thread that reads overlaps has at least this many rows, so that their loads are under way together.
_READ_ROWS = 4


def holds_states(amplitudes: int, bound: np.ndarray) -> bool:
    """Say whether a fit keeps its states in registers. Otherwise it reads the matrix of their overlaps."""
    return not needs_fine(bound) and len(bound) <= _HOLDING_THREADS * (_HELD_AMPLITUDES // amplitudes)


def fit_hinge(states: Array, bound: np.ndarray, xp: Any) -> tuple[Array, Array]:
    """Return each set's observable and intercept, given sets x amplitudes x rows of states and ``bound`` = y_t C_t.

    The intercept of a fit that did not converge is NaN.
    """
    if needs_fine(bound):  # Large betas magnify the rounding of overlaps, and that of the states' lengths.
        states = xp.astype(states, xp.complex128)
        states = states / xp.sqrt(xp.sum(xp.abs(states) ** 2, axis=1, keepdims=True))
    bras = xp.conj(states).mT
    beta, gradient = solve_duals(states, bound, xp)
    observables = (states * xp.astype(beta, states.dtype)[:, None, :]) @ bras
    return observables, _intercepts(beta, gradient, bound, xp)


def solve_duals(states: Array, bound: np.ndarray, xp: Any) -> tuple[Array, Array]:
    """Return sets x rows of betas, and of the gradients y - K beta, which are NaN if a fit did not converge."""
    sets, amplitudes, rows = states.shape
    if holds_states(amplitudes, bound):
        points, held, rows_per_thread = xp.ascontiguousarray(states), amplitudes, _HELD_AMPLITUDES // amplitudes
    else:
        points, held, rows_per_thread = xp.conj(states).mT @ states, 0, max(_READ_ROWS, ceil(rows / _MOST_THREADS))
    threads = _WARP * ceil(rows / (rows_per_thread * _WARP))
    kernel = _compiled(xp, threads, rows_per_thread, held, is_fine=points.dtype == xp.complex128)
    beta, gradient = xp.zeros((sets, rows), xp.float64), xp.full((sets, rows), xp.nan, xp.float32)
    limits = np.int32(rows), np.float32(TOLERANCE), np.int32(step_limit(rows))
    kernel((sets,), (threads,), (points, xp.asarray(bound, xp.float64), *limits, beta, gradient))
    return beta, gradient


@cache
def _compiled(xp: Any, threads: int, rows_per_thread: int, amplitudes: int, is_fine: bool) -> Any:
    """Return the solver for one shape of block. CuPy compiles it on first use, and keeps it on disk."""
    macros = {
        "THREADS": threads,
        "ROWS_PER_THREAD": rows_per_thread,
        "AMPLITUDES": amplitudes,
        "COMPLEX": "double2" if is_fine else "float2",
        "FLAT": "1e-12f" if is_fine else "1e-7f",
    }
    source = files(__package__).joinpath("gpu_smo.cu").read_text()
    return xp.RawKernel(source, "smo", options=tuple(f"-D{name}={value}" for name, value in macros.items()))


def _intercepts(beta: Array, gradient: Array, bound: np.ndarray, xp: Any) -> Array:
    """Return the mean gradient of the free rows or, if all are at a bound, the middle of the range that they allow."""
    can_rise, can_fall = beta < xp.asarray(np.maximum(bound, 0)), beta > xp.asarray(np.minimum(bound, 0))
    highest = xp.max(xp.where(can_rise, gradient, -xp.inf), axis=1)
    lowest = xp.min(xp.where(can_fall, gradient, xp.inf), axis=1)
    is_free = xp.astype(can_rise & can_fall, gradient.dtype)
    free = xp.sum(is_free, axis=1)
    return xp.where(free > 0, xp.sum(is_free * gradient, axis=1) / xp.maximum(free, 1.0), (highest + lowest) / 2)
