"""Float32 least-squares or logistic classifiers of many feature sets.

States and expectations are compiled. The products and solves between them are those of `least_squares`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from qsift.kernels.maps.feature_maps import FeatureMap, PhaseMap
from qsift.kernels.solvers import least_squares
from qsift.kernels.solvers.block_states import layered_block, phase_block
from qsift.kernels.solvers.blocks import AMPLITUDE, expectation
from qsift.kernels.solvers.compiled import entry, inner, keep_machine_code
from qsift.kernels.solvers.lanes import WIDTH, aligned, fma, load, store
from qsift.kernels.solvers.sets import map_inputs, pack_angles

Array = np.ndarray
#: Sets fitted at a time: enough for NumPy to release the GIL, and few enough to stay in the processor's cache.
_SMALL_SETS_AT_ONCE = 8


def decide_smooth_sets(
    train: Array,
    positive: Array,
    validation: Array,
    sets: Array,
    feature_map: FeatureMap,
    solve: least_squares.Solver,
    penalties: Sequence[float],
) -> Array:
    """Like `qsift.kernels.solvers.sets.decide_sets`: a row of decision values for each set, and within it each C."""
    dim, rows = 1 << feature_map.qubits, len(positive)
    exact = dim <= least_squares.EXACT_AMPLITUDES
    step = _SMALL_SETS_AT_ONCE if exact else 1
    scratch = aligned(3 * WIDTH * dim), aligned(dim * AMPLITUDE)
    landmarks = least_squares.spaced_rows(positive, least_squares.LANDMARKS)
    lines = np.empty((step, dim * dim if exact else 2 * dim, train.shape[1]), np.float32)
    scores = np.empty((len(sets), len(penalties), validation.shape[1]), np.float32)
    for at in range(0, len(sets), step):
        part = sets[at : at + step]
        describe_rows(*map_inputs(train, part, feature_map), dim, exact, *scratch, lines)
        described = lines[: len(part), :, :rows]
        if exact:
            observables, intercepts = least_squares.fit_on_coordinates(described, solve, penalties)
        else:
            states = np.empty((len(part), dim, rows), np.complex64)
            states.real, states.imag = described[:, :dim], described[:, dim:]
            observables, intercepts = least_squares.fit_on_landmarks(states, landmarks, solve, penalties)
        out = scores[at : at + step]
        _expectations(*map_inputs(validation, part, feature_map), dim, _lower_triangles(observables), *scratch, out)
        out += intercepts[..., None].astype(np.float32)
    return scores.reshape(-1, validation.shape[1])


def warm_up() -> None:
    """Have the compiled code for the Z and ZZ maps ready, by fitting two rows."""
    keep_machine_code()
    feature_map, positive = PhaseMap(1, 1, ()), np.array([False, True])
    angles = pack_angles(np.array([[0.0], [1.0]]), feature_map)
    solve = partial(least_squares.ridge, positive=positive, weights=np.ones(2))
    decide_smooth_sets(angles, positive, angles, np.array([[0]]), feature_map, solve, [1.0])


def _lower_triangles(observables: Array) -> Array:
    """Lay each observable out as `qsift.kernels.solvers.blocks.expectation` reads it."""
    dim = observables.shape[-1]
    shares = np.tri(dim, dtype=np.float32) - np.eye(dim, dtype=np.float32) / 2
    laid_out = np.zeros((*observables.shape[:-1], 2, max(dim, WIDTH)), np.float32)
    laid_out[..., 0, :dim], laid_out[..., 1, :dim] = observables.real * shares, observables.imag * shares
    return laid_out.reshape(*observables.shape[:2], -1)


@inner
def state_block(angles: Array, columns: Array, row: int, phases: Any, layers: Any, work: Array, block: Array) -> None:
    """One of ``phases`` and ``layers`` is None, and its branch is not compiled."""
    if phases is not None:
        phase_block(angles, columns, row, phases, work, block, 0)
    if layers is not None:
        layered_block(angles, columns, row, layers, work, block, 0)


@entry
def describe_rows(
    angles: Array, sets: Array, phases: Any, layers: Any, dim: int, exact: bool, work: Array, block: Array, out: Array
) -> None:
    """Write each set's coordinates if ``exact``, and else its states' real parts and then their imaginary parts."""
    lines, rows = out.shape[1], out.shape[2]
    for candidate in range(len(sets)):
        for row in range(0, rows, WIDTH):
            state_block(angles, sets[candidate], row, phases, layers, work, block)
            first = candidate * lines * rows + row
            for a in range(dim):
                real, imag = load(block, a * AMPLITUDE), load(block, a * AMPLITUDE + WIDTH)
                if exact:
                    for b in range(dim):
                        c, d = load(block, b * AMPLITUDE), load(block, b * AMPLITUDE + WIDTH)
                        store(out, first + (a * dim + b) * rows, fma(real, c - d, imag * (c + d)))
                else:
                    store(out, first + a * rows, real)
                    store(out, first + (dim + a) * rows, imag)


@entry
def _expectations(
    angles: Array,
    sets: Array,
    phases: Any,
    layers: Any,
    dim: int,
    observables: Array,
    work: Array,
    block: Array,
    out: Array,
) -> None:
    fits, rows = out.shape[1], out.shape[2]
    for candidate in range(len(sets)):
        for row in range(0, rows, WIDTH):
            state_block(angles, sets[candidate], row, phases, layers, work, block)
            for fit in range(fits):
                value = expectation(observables[candidate, fit], dim, block, 0)
                store(out, (candidate * fits + fit) * rows + row, value)
