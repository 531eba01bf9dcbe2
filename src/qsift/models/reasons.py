"""Which columns raise a row's score."""

from collections.abc import Callable, Sequence

import numpy as np

DRIVERS = ("driver", "driver_2", "driver_3")
#: Changed copies of rows are scored together up to this many values, so that a served row takes one call.
_VALUES_AT_ONCE = 2**20


def contributions_against(
    typical: np.ndarray, scores: Callable[[np.ndarray], np.ndarray], sources: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return how much each input column raises each row's score above that of a typical row.

    It is the mean of what the row loses when the column gets its typical value, and of what the typical row gains
    when it gets the row's. That is the column's Shapley value, wherever columns act alone or in pairs.
    ``sources`` gives the input column that each encoded column comes from.
    """
    one_column = sources == np.arange(sources.max() + 1)[:, None]
    taken_from_row = np.vstack([np.ones(len(sources), bool), np.zeros(len(sources), bool), ~one_column, one_column])
    step, parts = max(1, _VALUES_AT_ONCE // taken_from_row.size), [np.empty((0, len(one_column)))]
    for start in range(0, len(rows), step):
        copies = np.where(taken_from_row[:, None], rows[start : start + step], typical)
        scored = scores(copies.reshape(-1, len(sources))).reshape(len(taken_from_row), -1)
        own, plain, (without, alone) = scored[0], scored[1], np.split(scored[2:], 2)
        parts.append(((own - without) + (alone - plain)).T / 2)
    return np.vstack(parts)


def drivers(contributions: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Name the three columns that raise each row's score most. A place is empty where no further column raises it."""
    left, rows, choices = contributions.copy(), np.arange(len(contributions)), np.array([*names, None], object)
    columns = {}
    for place in DRIVERS:
        best = left.argmax(axis=1)
        columns[place] = choices[np.where(left[rows, best] > 0, best, -1)]
        left[rows, best] = 0
    return columns
