"""Sequential minimal optimisation for the fidelity kernel, with no Gram matrix.

With beta_t = y_t alpha_t, the dual of the support vector classifier is

    maximise  sum_t y_t beta_t - beta^T K beta / 2   with  sum_t beta_t = 0,

and beta_t between 0 and ``bound_t`` = y_t C_t. Each step moves the pair chosen by the second-order rule of
Fan, Chen and Lin (2005), and the solver stops by libsvm's rule. As the betas sum to zero, 1 - K serves as well
as K. Its rows are computed from the states when first needed and kept in a cache of bounded size, so memory
is linear in the rows.
"""

import numpy as np

from qsift.kernels.solvers.blocks import distance_matrix, distance_row
from qsift.kernels.solvers.compiled import inner
from qsift.kernels.solvers.lanes import WIDTH, count, fill, fma, if_above, larger, largest, load, store

Array = np.ndarray
#: Added to the gradient of a row that cannot move in the direction looked for.
_BARRED = -1e30


@inner
def smo(
    states: Array,
    dim: int,
    rows: int,
    bound: Array,
    beta: Array,
    gradient: Array,
    work: Array,
    slots: Array,
    tolerance: float,
    max_steps: int,
    fine: bool,
    at_once: bool,
    again: bool,
) -> float:
    """Improve ``beta`` and ``gradient`` = y - K beta in place. Return the intercept, or NaN if unconverged.

    ``rows`` is a multiple of 16, and padding has a ``bound`` of 0. ``work`` holds two masks and then the
    cached rows, so it needs at least ``4 * rows`` floats. ``slots`` is scratch of ``2 * rows`` integers.
    ``fine`` is as in `distance_row`. ``at_once`` fills the cache beforehand if it holds every row, which
    pays from 6 qubits on, where one row at a time waits for memory. ``again`` says that the last call had
    the same states and ``work``, so that such a cache is filled already.
    """
    rise, fall, cache = 0, rows, 2 * rows
    capacity = len(work) // rows - 2
    capacity = capacity if capacity < rows else rows
    at_once = at_once and capacity == rows and not fine
    for t in range(rows):
        slots[t] = slots[rows + t] = t if at_once else -1  # The slot of each row, then the row in each slot.
        work[rise + t] = 0.0 if beta[t] < (bound[t] if bound[t] > 0 else 0.0) else _BARRED
        work[fall + t] = 0.0 if beta[t] > (bound[t] if bound[t] < 0 else 0.0) else _BARRED
    if not at_once:
        for t in range(0, rows, WIDTH):
            store(work, cache + t, 0.0)
    elif not again:
        distance_matrix(states, dim, rows, work, cache)
    row_i = row_j = cache
    next_slot = i = 0
    move = 0.0
    flat = 1e-12 if fine else 1e-7  # The curvature along two equal states: zero, give or take rounding.

    for _ in range(max_steps):
        # Apply the last move, and find the steepest row that can rise and the steepest that can fall.
        top = bottom = fill(_BARRED)
        where, position, change = fill(0.0), count(), fill(move)
        for t in range(0, rows, WIDTH):
            slope = fma(load(work, row_i + t) - load(work, row_j + t), change, load(gradient, t))
            store(gradient, t, slope)
            rising = slope + load(work, rise + t)
            where = if_above(rising, top, position, where)
            top, bottom = larger(rising, top), larger(load(work, fall + t) - slope, bottom)
            position = position + WIDTH
        highest, lowest = largest(top), -largest(bottom)
        if highest - lowest < tolerance:
            total, free = 0.0, 0
            for t in range(rows):
                if work[rise + t] == work[fall + t] == 0:
                    total += gradient[t]
                    free += 1
            return total / free if free else (highest + lowest) / 2

        for turn in range(2):
            j = int(largest(if_above(largest(top), top, 0.0, where)))
            if slots[j] < 0:
                if turn and next_slot == slots[i]:
                    next_slot = (next_slot + 1) % capacity
                if slots[rows + next_slot] >= 0:
                    slots[slots[rows + next_slot]] = -1
                slots[j], slots[rows + next_slot] = next_slot, j
                distance_row(states, dim, rows, j, fine, work, cache + next_slot * rows)
                next_slot = next_slot + 1 if next_slot + 1 < capacity else 0
            row_j = cache + slots[j] * rows
            if turn == 0:
                # That was row i. Its partner gains most: (difference of slopes)^2 / curvature.
                i, row_i = j, row_j
                top, position = fill(-1.0), count()
                for t in range(0, rows, WIDTH):
                    gap = larger(highest - load(gradient, t) + load(work, fall + t), 0.0)
                    gain = gap * gap / larger(load(work, row_i + t), flat)
                    where = if_above(gain, top, position, where)
                    top = larger(gain, top)
                    position = position + WIDTH

        curvature = (work[row_i + j] - work[row_i + i]) + (work[row_j + i] - work[row_j + j])
        move = (gradient[i] - gradient[j]) / (curvature if curvature > flat else flat)
        ceiling = bound[i] if bound[i] > 0 else 0.0
        floor = bound[j] if bound[j] < 0 else 0.0
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        move = move if move < room_i else room_i
        move = move if move < room_j else room_j
        work[fall + i] = work[rise + j] = 0.0
        beta[i] += move
        beta[j] -= move
        if move == room_i:
            beta[i], work[rise + i] = ceiling, _BARRED
        if move == room_j:
            beta[j], work[fall + j] = floor, _BARRED
    return np.nan
