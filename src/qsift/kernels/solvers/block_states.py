"""Compiled feature maps: the states of sixteen rows at a time, laid out as in `qsift.kernels.solvers.blocks`.

Both maps read the 16 values at ``row`` of each of ``angles[columns]``, write the block to ``states[start:]``, and
need ``3 * 16 * dim`` floats of scratch in ``work``. A diagonal's exponent is the Hadamard transform of its terms.
"""

import math
from typing import Any

import numpy as np

from qsift.kernels.solvers.blocks import AMPLITUDE
from qsift.kernels.solvers.compiled import inner
from qsift.kernels.solvers.lanes import WIDTH, fill, fma, fnma, load, nearest, spread, store

Array = np.ndarray


@inner
def _hadamard(values: Array, start: int, size: int, stride: int) -> None:
    """Unnormalised Walsh-Hadamard transform, in place, of ``size`` floats in entries of ``stride``."""
    while stride < size:
        for group in range(start, start + size, 2 * stride):
            at = group
            while at < group + stride:
                a, b = load(values, at), load(values, at + stride)
                store(values, at, a + b)
                store(values, at + stride, a - b)
                at += WIDTH
        stride *= 2


@inner
def _phasor(turn: Any) -> tuple[Any, Any]:
    """Return the cosine and the sine of 2 pi ``turn``."""
    half = (turn - nearest(turn)) * math.pi  # Half the phase, within pi / 2: Taylor series are exact.
    h = half * half
    sin = fma(fma(fma(h, -1 / 39916800, 1 / 362880), h, -1 / 5040), h, 1 / 120)
    sin = fma(fma(sin, h, -1 / 6), h, 1.0) * half
    cos = fma(fma(fma(h, 1 / 479001600, -1 / 3628800), h, 1 / 40320), h, -1 / 720)
    cos = fma(fma(fma(cos, h, 1 / 24), h, -1 / 2), h, 1.0)
    return (cos - sin) * (cos + sin), (sin + sin) * cos


@inner
def phase_block(angles: Array, columns: Array, row: int, phases: Any, work: Array, states: Array, start: int) -> None:
    """A Z or ZZ map, given its pairs and repetitions. ``angles`` holds u = pi - x.

    Up to a global phase, a repetition is Hadamards and then exp(i (sum_j u_j Z_j - sum_jk u_j u_k Z_j Z_k)).
    """
    pairs, reps = phases
    dim, rows = 1 << len(columns), angles.shape[1]
    size, turns = dim * AMPLITUDE, dim * AMPLITUDE
    for at in range(turns, turns + dim * WIDTH, WIDTH):
        store(work, at, 0.0)
    for qubit in range(len(columns)):
        store(work, turns + (WIDTH << qubit), load(angles, columns[qubit] * rows + row) * (0.5 / math.pi))
    for pair in range(len(pairs)):
        j, k = WIDTH << pairs[pair, 0], WIDTH << pairs[pair, 1]
        store(work, turns + j + k, load(work, turns + j) * load(work, turns + k) * (-2 * math.pi))
    _hadamard(work, turns, dim * WIDTH, WIDTH)

    norm = fill(1 / math.sqrt(dim))
    for at in range(0, size, AMPLITUDE):
        real, imag = _phasor(load(work, turns + (at >> 1)))
        real, imag = real * norm, imag * norm
        store(work, at, real)
        store(work, at + WIDTH, imag)
        store(states, start + at, real)
        store(states, start + at + WIDTH, imag)

    for _ in range(reps - 1):
        _hadamard(states, start, size, AMPLITUDE)
        for at in range(0, size, AMPLITUDE):
            a, b = load(states, start + at), load(states, start + at + WIDTH)
            c, d = load(work, at), load(work, at + WIDTH)
            store(states, start + at, a * c - b * d)
            store(states, start + at + WIDTH, fma(a, d, b * c))


@inner
def _apply(matrices: Array, first: int, states: Array, start: int, size: int, stride: int) -> None:
    """Apply the complex 2 x 2 matrix at ``matrices[first:]`` to the qubit whose amplitudes lie ``stride`` apart."""
    for group in range(start, start + size, 2 * stride):
        for at in range(group, group + stride, AMPLITUDE):
            a, b = load(states, at), load(states, at + WIDTH)
            c, d = load(states, at + stride), load(states, at + stride + WIDTH)
            for side in range(2):
                p, q = spread(matrices, first + 4 * side), spread(matrices, first + 4 * side + 1)
                r, s = spread(matrices, first + 4 * side + 2), spread(matrices, first + 4 * side + 3)
                store(states, at + side * stride, fnma(s, d, fma(r, c, fnma(q, b, p * a))))
                store(states, at + side * stride + WIDTH, fma(s, c, fma(r, d, fma(q, a, p * b))))


@inner
def layered_block(angles: Array, columns: Array, row: int, layers: Any, work: Array, states: Array, start: int) -> None:
    """Any map, given the arrays of its `Layers`. ``angles`` holds -angle / (4 pi) for each of its angles."""
    matrices, terms, sources = layers
    qubits, dim, rows, term = matrices.shape[1], sources.shape[1], angles.shape[1], 0
    size = turns = dim * AMPLITUDE
    for at in range(0, size, WIDTH):
        store(states, start + at, 0.0 if at else 1.0)
    for layer in range(len(sources)):
        for qubit in range(qubits):
            matrix = matrices[layer, qubit]
            if matrix[0] != 1 or matrix[2] != 0 or matrix[3] != 0 or matrix[6] != 1 or matrix[1] != matrix[7]:
                _apply(matrices, 8 * (layer * qubits + qubit), states, start, size, AMPLITUDE << qubit)
        for at in range(turns, turns + dim * WIDTH, WIDTH):
            store(work, at, 0.0)
        while term < len(terms) and terms[term, 0] == layer:
            at = turns + WIDTH * terms[term, 1]
            store(work, at, load(work, at) + load(angles, columns[terms[term, 2]] * rows + row))
            term += 1
        _hadamard(work, turns, dim * WIDTH, WIDTH)
        for at in range(0, size, AMPLITUDE):
            a, b = load(states, start + at), load(states, start + at + WIDTH)
            c, d = _phasor(load(work, turns + (at >> 1)))
            store(work, at, a * c - b * d)
            store(work, at + WIDTH, fma(a, d, b * c))
        for amplitude in range(dim):
            at, source = start + amplitude * AMPLITUDE, sources[layer, amplitude] * AMPLITUDE
            store(states, at, load(work, source))
            store(states, at + WIDTH, load(work, source + WIDTH))
