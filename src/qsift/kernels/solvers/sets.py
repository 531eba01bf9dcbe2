"""A float32 classifier for each of many feature sets, without leaving compiled code between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qsift.kernels.maps.feature_maps import FeatureMap, PhaseMap
from qsift.kernels.maps.layers import Layers
from qsift.kernels.solvers import solver
from qsift.kernels.solvers.block_states import layered_block, phase_block
from qsift.kernels.solvers.blocks import build_observable, expectation, merge_rows
from qsift.kernels.solvers.compiled import entry
from qsift.kernels.solvers.lanes import WIDTH, aligned, padded, store
from qsift.kernels.solvers.smo import smo

Array = np.ndarray
#: The most angles of a general map that are worked out at a time, so that they stay in the processor's cache.
_ANGLES_AT_ONCE = 1 << 17


def pack_angles(angles: Array, feature_map: FeatureMap) -> Array:
    """Lay rows x features of angles out for `decide_sets` with this kind of map: feature by feature, padded."""
    padding = [(0, 0), (0, padded(len(angles)) - len(angles))]
    by_feature = np.ascontiguousarray(np.pad(angles.T, padding, "edge"))
    return _single(np.pi - by_feature) if isinstance(feature_map, PhaseMap) else by_feature


def decide_sets(
    train: Array, bound: Array, validation: Array, sets: Array, feature_map: FeatureMap, factors: Sequence[float] = (1,)
) -> Array:
    """Return the float32 decision values on ``validation`` of a classifier for each set, and within it each factor.

    ``train`` and ``validation`` come from `pack_angles`; the result keeps the padding. ``bound`` times a factor
    is y_t C_t for each training row; a set's fits share their kernel. A fit that did not converge gives NaN.
    """
    sets, bound, rows = np.array(sets, np.int64, order="C"), np.array(bound, float), train.shape[1]
    scores = np.empty((len(sets) * len(factors), validation.shape[1]), np.float32)
    dim, fine = 1 << feature_map.qubits, solver.needs_fine(bound * max(factors))
    fits = (dim, np.array(factors, float), solver.step_limit(rows), fine)
    if isinstance(feature_map, PhaseMap):
        count, step = feature_map.qubits, max(1, len(sets))
    else:
        count = len(feature_map.layers.angles)
        step = 1 + _ANGLES_AT_ONCE // ((1 + count) * (rows + validation.shape[1]))
    scratch = _scratch(rows, dim, count)
    for at in range(0, len(sets), step):
        part, out = sets[at : at + step], scores[at * len(factors) :]
        known, held_out = map_inputs(train, part, feature_map)[0], map_inputs(validation, part, feature_map)
        _decide_sets(known.view(np.int32), bound, *held_out, fits, scratch, out)
    return scores


def map_inputs(packed: Array, sets: Array, feature_map: FeatureMap) -> tuple[Array, Array, Any, Any]:
    """Return what compiled code reads: lines of angles, each set's lines, and the map as phases or as layers."""
    if isinstance(feature_map, PhaseMap):
        phases = np.array(feature_map.pairs, np.int64).reshape(-1, 2), feature_map.reps
        return packed, np.ascontiguousarray(sets, np.int64), phases, None
    layers = feature_map.layers
    matrices = layers.matrices.astype(np.complex64).view(np.float32).reshape(*layers.matrices.shape[:2], 8)
    lines = np.arange(len(layers.angles)) * len(sets) + np.arange(len(sets))[:, None]
    return _turns(layers, packed, sets), lines, None, (matrices, layers.terms, layers.sources)


def _single(values: Array) -> Array:
    copy = aligned(values.size).reshape(values.shape)
    copy[:] = values
    return copy


def _turns(layers: Layers, features: Array, sets: Array) -> Array:
    """Return what `layered_block` reads: a line for each of the map's angles and each set."""
    turns = layers.values(features[sets.T]).reshape(-1, features.shape[1])
    turns *= -0.25 / np.pi
    turns -= np.rint(turns)  # Whole turns would only use up float32's digits.
    return _single(turns)


class _Scratch(NamedTuple):
    angles: Array
    angle_bits: Array
    columns: Array
    table: Array
    merged_bound: Array
    bound: Array
    beta: Array
    gradient: Array
    slots: Array
    cache: Array
    phases: Array
    states: Array
    support: Array
    observable: Array


def _scratch(rows: int, dim: int, columns: int) -> _Scratch:
    angles, side = np.zeros((columns, rows), np.float32), max(dim, WIDTH)
    return _Scratch(
        angles=angles,
        angle_bits=angles.view(np.int32),
        columns=np.arange(columns, dtype=np.int64),
        table=np.empty(4 << rows.bit_length(), np.int32),
        merged_bound=np.empty(rows),
        bound=np.empty(rows),
        beta=np.empty(rows),
        gradient=aligned(rows),
        slots=np.empty(2 * rows, np.int32),
        cache=solver.row_cache(rows),
        phases=aligned(3 * WIDTH * dim),
        states=aligned(2 * dim * (rows + WIDTH)),
        support=aligned(rows * (2 * side + WIDTH)),
        observable=aligned(2 * side * dim),
    )


@entry
def _decide_sets(
    train: Array,
    bound: Array,
    validation: Array,
    sets: Array,
    phases: Any,
    layers: Any,
    fits: tuple[int, Array, int, bool],
    s: _Scratch,
    scores: Array,
) -> None:
    """One of ``phases`` and ``layers`` is None, and its branches are not compiled."""
    dim, factors, max_steps, fine = fits
    scored = validation.shape[1]
    for candidate in range(len(sets)):
        columns = sets[candidate]
        rows = merge_rows(train, columns, bound, s.table, s.angle_bits, s.merged_bound)
        for row in range(0, rows, WIDTH):
            if phases is not None:
                phase_block(s.angles, s.columns, row, phases, s.phases, s.states, 2 * dim * row)
            if layers is not None:
                layered_block(s.angles, s.columns, row, layers, s.phases, s.states, 2 * dim * row)
        for fit in range(len(factors)):
            for row in range(rows):
                s.bound[row] = s.merged_bound[row] * factors[fit]
                s.beta[row], s.gradient[row] = 0.0, 1.0 if s.bound[row] > 0 else -1.0
            limits = (solver.TOLERANCE, max_steps, fine, dim >= solver.AT_ONCE, fit > 0)
            intercept = smo(s.states, dim, rows, s.bound, s.beta, s.gradient, s.cache, s.slots, *limits)
            build_observable(s.states, dim, rows, s.beta, s.support, s.observable)
            spare, first = 2 * dim * rows, (candidate * len(factors) + fit) * scored
            for row in range(0, scored, WIDTH):
                if phases is not None:
                    phase_block(validation, columns, row, phases, s.phases, s.states, spare)
                if layers is not None:
                    layered_block(validation, columns, row, layers, s.phases, s.states, spare)
                store(scores, first + row, expectation(s.observable, dim, s.states, spare) + intercept)
