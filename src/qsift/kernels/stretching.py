"""Adaptive scaling: an increasing curve for each column that gives the most room to where the risk changes.

A kernel of few qubits is smooth, and the risk in a table often steps, as at a device age of ten days. The curve mixes
the value itself, its rank with both classes weighted equally, and the distance that the log odds have travelled up to
it. It keeps the order of the values, so a column that matters only together with another loses nothing. A sparse tail
gets little room, which keeps an extreme value close to the rows that the classifier has seen.
"""

import numpy as np

#: A curve is stored as its levels at the ends of this many equal cells, so it shows no row's value.
_CELLS = 512
#: The log odds are estimated in this many bins of equal weight.
_BINS = 32
#: The shares of the value, the rank and the log odds.
_MIX = (1, 1, 2)
#: What a step of 1 in the log odds must add to the log likelihood. Steps that chance could explain are flattened.
_STEP_COST = 3.0
#: Log odds that travel this far in all get half of their share, and the flat ones of pure noise next to none.
_HALF_TRAVEL = 0.5
_NEWTON_STEPS, _LARGEST_MOVE = 8, 2.0
#: The size that each step is first taken to have, and the least.
_FIRST_STEP, _LEAST_STEP = 0.2, 0.01


def stretch_levels(unit: np.ndarray, positive: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the levels, from 0 to 1, of the curve for one column's values of [0, 1]."""
    grid, cell = np.linspace(0, 1, _CELLS + 1), np.rint(unit * _CELLS).astype(int)
    hits, others = (np.bincount(cell[rows], counts[rows], _CELLS + 1) for rows in (positive, ~positive))
    used = np.flatnonzero(hits + others)
    mass = (hits[used] / hits.sum() + others[used] / others.sum()) / 2
    bins = np.unique((_mid_ranks(mass) * _BINS).round(9).astype(int), return_inverse=True)[1]
    if bins[-1] == 0:
        return grid
    bin_mass = np.bincount(bins, mass)
    middles = np.bincount(bins, mass * grid[used]) / bin_mass
    log_odds = _stepwise_log_odds(np.bincount(bins, hits[used]), np.bincount(bins, others[used]))
    travel = np.r_[0, np.abs(np.diff(log_odds)).cumsum()]

    ranks = np.interp(grid, middles, _mid_ranks(bin_mass))
    ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
    levels = np.dot(_MIX, [grid, ranks, np.interp(grid, middles, travel) / (travel[-1] + _HALF_TRAVEL)])
    return levels / levels[-1]


def stretched(unit: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Apply each column's curve, which is straight between its levels."""
    cells = levels.shape[1] - 1
    position = unit * cells
    cell = np.minimum(position.astype(int), cells - 1)
    index, flat = cell + np.arange(len(levels)) * (cells + 1), levels.ravel()
    below = flat[index]
    return below + (flat[index + 1] - below) * (position - cell)


def _mid_ranks(mass: np.ndarray) -> np.ndarray:
    return mass.cumsum() - mass / 2


def _stepwise_log_odds(hits: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each bin's log odds under a penalty on the steps between neighbours (a fused lasso).

    Each Newton step stands a parabola in for each step's absolute value.
    """
    rows, differences = hits + others, np.diff(np.eye(len(hits)), axis=0)
    log_odds, steps = np.full(len(hits), np.log(hits.sum() / others.sum())), np.full(len(hits) - 1, _FIRST_STEP)
    for _ in range(_NEWTON_STEPS):
        risk = 1 / (1 + np.exp(-log_odds))
        penalty = (differences.T * (_STEP_COST / np.maximum(steps, _LEAST_STEP))) @ differences
        move = np.linalg.solve(np.diag(rows * risk * (1 - risk)) + penalty, hits - rows * risk - penalty @ log_odds)
        log_odds = log_odds + move.clip(-_LARGEST_MOVE, _LARGEST_MOVE)
        steps = np.abs(np.diff(log_odds))
    return log_odds
