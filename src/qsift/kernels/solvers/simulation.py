"""One set's states and Bloch vectors by compiled code, in single precision."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.pairwise import FidelityKernel
from qsift.kernels.solvers.blocks import AMPLITUDE
from qsift.kernels.solvers.compiled import entry, keep_machine_code
from qsift.kernels.solvers.lanes import WIDTH, aligned, fill, fma, fnma, load, store
from qsift.kernels.solvers.sets import map_inputs, pack_angles
from qsift.kernels.solvers.smooth_sets import describe_rows, state_block
from qsift.rules import MAX_QUBITS

Array = np.ndarray
#: Amplitudes in a piece of `quick_states`, so that it stays in the processor's cache, and its fewest rows.
_AMPLITUDES_AT_ONCE, _FEWEST_ROWS = 2**18, 64


def quick_bloch_vectors(feature_map: FeatureMap, angles: Array) -> Array:
    """Like `qsift.kernels.pairwise.ProjectedKernel.points`."""
    inputs, scratch = _inputs(feature_map, angles), _scratch(feature_map)
    vectors = np.empty((3 * feature_map.qubits, inputs[0].shape[1]), np.float32)
    _bloch_vectors(*inputs, feature_map.qubits, *scratch, vectors)
    return vectors[:, : len(angles)].T


def quick_states(feature_map: FeatureMap, angles: Array) -> Iterator[Array]:
    """Yield pieces of 2 amplitudes x rows: the states' real parts, and then their imaginary parts."""
    step = max(_FEWEST_ROWS, _AMPLITUDES_AT_ONCE >> feature_map.qubits)
    return (_state_lines(feature_map, angles[start : start + step]) for start in range(0, len(angles), step))


class QuickFidelityKernel(FidelityKernel):
    """The same kernel, in a third of the time or less where the map is wide."""

    def states(self, angles: Array) -> Array:
        if self.feature_map.qubits <= MAX_QUBITS:
            return super().states(angles)
        return _state_lines(self.feature_map, angles).T.reshape(len(angles), 2, -1)


def _state_lines(feature_map: FeatureMap, angles: Array) -> Array:
    dim, inputs = 1 << feature_map.qubits, _inputs(feature_map, angles)
    lines = np.empty((1, 2 * dim, inputs[0].shape[1]), np.float32)
    describe_rows(*inputs, dim, False, *_scratch(feature_map), lines)
    return lines[0, :, : len(angles)]


def _inputs(feature_map: FeatureMap, angles: Array) -> tuple[Array, Array, Any, Any]:
    keep_machine_code()
    return map_inputs(pack_angles(angles, feature_map), np.arange(angles.shape[1])[None], feature_map)


def _scratch(feature_map: FeatureMap) -> tuple[Array, Array]:
    return aligned(3 * WIDTH << feature_map.qubits), aligned(AMPLITUDE << feature_map.qubits)


@entry
def _bloch_vectors(
    angles: Array, sets: Array, phases: Any, layers: Any, qubits: int, work: Array, block: Array, out: Array
) -> None:
    size, rows = AMPLITUDE << qubits, out.shape[1]
    for row in range(0, rows, WIDTH):
        state_block(angles, sets[0], row, phases, layers, work, block)
        for qubit in range(qubits):
            stride = AMPLITUDE << qubit
            x = y = zero = fill(0.0)
            for group in range(0, size, 2 * stride):
                at = group
                while at < group + stride:  # The amplitudes a + ib and c + id differ in this qubit alone.
                    a, b = load(block, at), load(block, at + WIDTH)
                    c, d = load(block, at + stride), load(block, at + stride + WIDTH)
                    x, y, zero = x + fma(a, c, b * d), y + fnma(b, c, a * d), zero + fma(a, a, b * b)
                    at += AMPLITUDE
            store(out, qubit * rows + row, x + x)
            store(out, (qubits + qubit) * rows + row, y + y)
            store(out, (2 * qubits + qubit) * rows + row, fma(zero, 2.0, -1.0))
