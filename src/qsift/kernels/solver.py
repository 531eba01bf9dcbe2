"""The compiled solvers' entry points. They need NumPy and Numba alone."""

from typing import Any, NamedTuple

import numpy as np

from qsift.kernels.blocks import build_observable, expectation, merge_rows, phase_block
from qsift.kernels.compiled import entry
from qsift.kernels.lanes import WIDTH, aligned, padded, store
from qsift.kernels.observable import expectations, weighted_projectors
from qsift.kernels.smo import smo

Array = np.ndarray
#: libsvm's default: the largest violation of the optimality conditions that is accepted.
TOLERANCE = 1e-3
_CACHE_FLOATS = 1 << 23


def step_limit(rows: int) -> int:
    """The steps after which a fit counts as not converged. A usual fit takes about one for each row."""
    return 100_000 + 500 * rows


def _needs_fine(bound: Array) -> bool:
    """Whether the rounding of fidelities, times these weights, could come near the tolerance."""
    return bool(np.linalg.norm(bound) > 1000)


def _cache(rows: int) -> Array:
    return aligned(rows * (2 + min(rows, max(16, _CACHE_FLOATS // rows))))


def pack_angles(angles: Array) -> Array:
    """Lay rows x features of angles out for `decide_sets`: pi - x, feature by feature, padded."""
    rows, features = angles.shape
    packed = aligned(features * padded(rows)).reshape(features, -1)
    packed[:, :rows], packed[:, rows:] = np.pi - angles.T, 0
    return packed


def _pad(values: Array) -> Array:
    return np.concatenate([values, np.zeros((-len(values) % WIDTH, *values.shape[1:]), values.dtype)])


def _pack_states(states: Array) -> Array:
    parts = _pad(states.astype(np.complex64, order="C")).view(np.float32)
    packed = aligned(parts.size)
    packed.reshape(-1, parts.shape[1], WIDTH)[:] = parts.reshape(-1, WIDTH, parts.shape[1]).swapaxes(1, 2)
    return packed


class _Scratch(NamedTuple):
    angles: Array
    angle_bits: Array
    qubits: Array
    table: Array
    bound: Array
    beta: Array
    gradient: Array
    slots: Array
    cache: Array
    phases: Array
    states: Array
    support: Array
    observable: Array


@entry
def _decide_sets(
    train: Array, bound: Array, validation: Array, sets: Array, pairs: Array, settings: Any, s: _Scratch, scores: Array
) -> None:
    reps, max_steps, fine = settings
    dim, scored = 1 << sets.shape[1], validation.shape[1]
    for candidate in range(len(sets)):
        columns = sets[candidate]
        rows = merge_rows(train, columns, bound, s.table, s.angle_bits, s.bound)
        for row in range(0, rows, WIDTH):
            phase_block(s.angles, s.qubits, row, pairs, reps, s.phases, s.states, 2 * dim * row)
        for row in range(rows):
            s.beta[row], s.gradient[row] = 0.0, 1.0 if s.bound[row] > 0 else -1.0
        limits = (TOLERANCE, max_steps, fine, dim >= 64)
        intercept = smo(s.states, dim, rows, s.bound, s.beta, s.gradient, s.cache, s.slots, *limits)
        build_observable(s.states, dim, rows, s.beta, s.support, s.observable)
        spare = 2 * dim * rows
        for row in range(0, scored, WIDTH):
            phase_block(validation, columns, row, pairs, reps, s.phases, s.states, spare)
            store(scores, candidate * scored + row, expectation(s.observable, dim, s.states, spare) + intercept)


def decide_sets(train: Array, bound: Array, validation: Array, sets: Array, pairs: Any, reps: int) -> Array:
    """Fit a classifier on each feature set, and return its float32 decision values on ``validation``.

    ``train`` and ``validation`` come from `pack_angles`; the result keeps the padding. ``bound`` is
    y_t C_t for each training row. ``pairs`` are the qubits that the map couples. The values of a fit that
    did not converge are NaN.
    """
    qubits, rows = sets.shape[1], train.shape[1]
    dim, side = 1 << qubits, max(1 << qubits, WIDTH)
    angles = np.zeros((qubits, rows), np.float32)
    scratch = _Scratch(
        angles=angles,
        angle_bits=angles.view(np.int32),
        qubits=np.arange(qubits, dtype=np.int64),
        table=np.empty(4 << rows.bit_length(), np.int32),
        bound=np.empty(rows),
        beta=np.empty(rows),
        gradient=aligned(rows),
        slots=np.empty(2 * rows, np.int32),
        cache=_cache(rows),
        phases=aligned(3 * WIDTH * dim),
        states=aligned(2 * dim * (rows + WIDTH)),
        support=aligned(rows * (2 * side + WIDTH)),
        observable=aligned(2 * side * dim),
    )
    sets, pairs = np.array(sets, np.int64, order="C"), np.array(pairs, np.int64).reshape(-1, 2)
    scores = np.empty((len(sets), validation.shape[1]), np.float32)
    settings = (reps, step_limit(rows), _needs_fine(bound))
    _decide_sets(train.view(np.int32), np.array(bound, float), validation, sets, pairs, settings, scratch, scores)
    return scores


@entry
def _improve(
    states: Array,
    dim: int,
    bound: Array,
    beta: Array,
    gradient: Array,
    cache: Array,
    slots: Array,
    limits: tuple[float, int, bool, bool],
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
        limits = (0.9 * tolerance, 10 * step_limit(size), _needs_fine(bound) or attempt > 5, dim >= 64 and not attempt)
        shift = _improve(
            _pack_states(states[rows]),
            dim,
            _pad(bound[rows]),
            part,
            slope,
            _cache(size),
            np.empty(2 * size, np.int32),
            limits,
        )
        if np.isnan(shift):
            break
        beta[rows] = part[: len(rows)]
        observable = weighted_projectors(states[beta != 0], beta[beta != 0])
        gradient = labels - expectations(observable, states)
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
