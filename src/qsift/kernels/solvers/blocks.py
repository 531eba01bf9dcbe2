"""Compiled arithmetic on quantum states, sixteen rows at a time.

A *block* holds the states of 16 rows as float32: for each amplitude in turn, 16 real parts and then 16
imaginary parts. Amplitudes are in Qiskit's order. The blocks of a set of rows follow one another, so the
block that starts at row ``r`` begins at ``2 * dim * r``.
"""

from typing import Any

import numpy as np

from qsift.kernels.solvers.compiled import inner
from qsift.kernels.solvers.lanes import WIDTH, fill, fma, fnma, gather, load, spread, store

Array = np.ndarray
AMPLITUDE = 2 * WIDTH


@inner
def merge_rows(angles: Array, columns: Array, bound: Array, table: Array, merged: Array, merged_bound: Array) -> int:
    """Copy ``angles[columns]`` to ``merged``, making one row of those with equal angles and label.

    Their bounds add up, which leaves the classifier as it was: three binary features make 16 rows of any
    number. Angles are given as their int32 bits. ``table`` is scratch whose length is a power of two, well
    above the rows. Returns the rows that are left, padded with a bound of 0.
    """
    for slot in range(len(table)):
        table[slot] = -1
    count = 0
    for row in range(len(bound)):
        key = 1 if bound[row] > 0 else 2
        for qubit in range(len(columns)):
            merged[qubit, count] = angles[columns[qubit], row]
            key = (key + merged[qubit, count]) * 0x2545F4914F6CDD1D
        slot = key >> 36
        while True:
            slot = (slot + 1) & (len(table) - 1)
            twin = table[slot]
            if twin < 0:
                table[slot], merged_bound[count] = count, bound[row]
                count += 1
                break
            same = (merged_bound[twin] > 0) == (bound[row] > 0)
            for qubit in range(len(columns)):
                same &= merged[qubit, twin] == merged[qubit, count]
            if same:
                merged_bound[twin] += bound[row]
                break
    while count % WIDTH:
        merged_bound[count] = 0  # Its angles are left from before: any finite value will do.
        count += 1
    return count


@inner
def distance_row(states: Array, dim: int, rows: int, row: int, fine: bool, out: Array, start: int) -> None:
    """Write 1 - |<phi_row|phi_t>|^2 for every row t to ``out[start:]``.

    ``fine`` takes it as |d|^2 - |<phi_row|d>|^2 with d = phi_t - phi_row. That is slower, but stays
    accurate for states so close that their fidelity rounds to 1.
    """
    size = dim * AMPLITUDE
    own = (row >> 4) * size + (row & 15)
    for first in range(0, rows, WIDTH):
        at, end = 2 * dim * first, 2 * dim * first + size
        shift = own - at
        rr = ii = ri = ir = fill(0.0)
        length = fill(0.0 if fine else 1.0)
        while at < end:
            a, b = spread(states, at + shift), spread(states, at + shift + WIDTH)
            c, d = load(states, at), load(states, at + WIDTH)
            if fine:
                c, d = c - a, d - b
                length = length + fma(c, c, d * d)
            rr, ii, ri, ir = fma(a, c, rr), fma(b, d, ii), fma(a, d, ri), fma(b, c, ir)
            at += AMPLITUDE
        real, imag = rr + ii, ri - ir
        store(out, start + first, length - fma(real, real, imag * imag))


@inner
def distance_matrix(states: Array, dim: int, rows: int, out: Array, start: int) -> None:
    """Write every `distance_row` to ``out[start:]``, by tiles of one triangle that stay in the L1 cache."""
    size = dim * AMPLITUDE
    for top in range(0, rows, WIDTH):
        for first in range(0, top + 1, WIDTH):
            for row in range(top, top + WIDTH, 4):
                r0 = i0 = r1 = i1 = r2 = i2 = r3 = i3 = fill(0.0)
                at, own = 2 * dim * first, 2 * dim * top + row - top
                while at < 2 * dim * first + size:
                    c, d = load(states, at), load(states, at + WIDTH)
                    a, b = spread(states, own), spread(states, own + WIDTH)
                    r0, i0 = fma(b, d, fma(a, c, r0)), fnma(b, c, fma(a, d, i0))
                    a, b = spread(states, own + 1), spread(states, own + WIDTH + 1)
                    r1, i1 = fma(b, d, fma(a, c, r1)), fnma(b, c, fma(a, d, i1))
                    a, b = spread(states, own + 2), spread(states, own + WIDTH + 2)
                    r2, i2 = fma(b, d, fma(a, c, r2)), fnma(b, c, fma(a, d, i2))
                    a, b = spread(states, own + 3), spread(states, own + WIDTH + 3)
                    r3, i3 = fma(b, d, fma(a, c, r3)), fnma(b, c, fma(a, d, i3))
                    at, own = at + AMPLITUDE, own + AMPLITUDE
                at = start + row * rows + first
                store(out, at, 1.0 - fma(r0, r0, i0 * i0))
                store(out, at + rows, 1.0 - fma(r1, r1, i1 * i1))
                store(out, at + 2 * rows, 1.0 - fma(r2, r2, i2 * i2))
                store(out, at + 3 * rows, 1.0 - fma(r3, r3, i3 * i3))
            if first < top:
                for column in range(first, first + WIDTH):
                    store(out, start + column * rows + top, gather(out, start + top * rows + column, rows))


@inner
def build_observable(states: Array, dim: int, rows: int, beta: Array, work: Array, out: Array) -> None:
    """Write the lower triangle of W = sum_t beta_t |phi_t><phi_t| to ``out``, its diagonal halved.

    A row of ``out`` is ``max(dim, 16)`` real parts and as many imaginary ones; the entry just right of the
    diagonal is zero. ``work`` is scratch of ``rows * (2 * max(dim, 16) + 16)`` floats.
    """
    side = dim if dim > WIDTH else WIDTH
    pitch = 2 * side + WIDTH
    end = 0
    for row in range(rows):
        if beta[row] != 0:
            own = (row >> 4) * dim * AMPLITUDE + (row & 15)
            store(work, end, 0.0)
            store(work, end + side, 0.0)
            store(work, end + 2 * side, beta[row])
            for a in range(dim):
                work[end + a] = states[own + a * AMPLITUDE]
                work[end + side + a] = states[own + a * AMPLITUDE + WIDTH]
            end += pitch
    for first in range(0, dim, WIDTH):
        for a in range(first, dim):
            rr = ii = ri = ir = fill(0.0)
            at = 0
            while at < end:
                weight = load(work, at + 2 * side)
                p, q = spread(work, at + a) * weight, spread(work, at + side + a) * weight
                c, d = load(work, at + first), load(work, at + side + first)
                rr, ii, ri, ir = fma(p, c, rr), fma(q, d, ii), fma(p, d, ri), fma(q, c, ir)
                at += pitch
            store(out, 2 * side * a + first, rr + ii)
            store(out, 2 * side * a + side + first, ir - ri)
    for a in range(dim):
        diagonal = (2 * side + 1) * a
        out[diagonal] *= 0.5
        out[diagonal + side] = 0
        if a & 1 == 0:
            out[diagonal + 1] = out[diagonal + side + 1] = 0


@inner
def expectation(observable: Array, dim: int, states: Array, start: int) -> Any:
    """Return <phi|W|phi> for the block at ``states[start:]``, as lanes, with W from `build_observable`."""
    side = dim if dim > WIDTH else WIDTH
    total = fill(0.0)
    for a in range(0, dim, 2):  # Two rows of W at a time keep eight sums in flight.
        rr = ii = ri = ir = rr2 = ii2 = ri2 = ir2 = fill(0.0)
        entry, at, own = 2 * side * a, start, start + a * AMPLITUDE
        while at <= own + AMPLITUDE:
            c, d = load(states, at), load(states, at + WIDTH)
            p, q = spread(observable, entry), spread(observable, entry + side)
            rr, ii, ri, ir = fma(p, c, rr), fma(q, d, ii), fma(p, d, ri), fma(q, c, ir)
            p, q = spread(observable, entry + 2 * side), spread(observable, entry + 3 * side)
            rr2, ii2, ri2, ir2 = fma(p, c, rr2), fma(q, d, ii2), fma(p, d, ri2), fma(q, c, ir2)
            entry += 1
            at += AMPLITUDE
        total = fma(load(states, own), rr - ii, fma(load(states, own + WIDTH), ri + ir, total))
        own += AMPLITUDE
        total = fma(load(states, own), rr2 - ii2, fma(load(states, own + WIDTH), ri2 + ir2, total))
    return total + total
