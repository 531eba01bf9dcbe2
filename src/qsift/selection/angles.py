"""The trial of ``bandwidth="auto"``: are the table's values angles already?

Scaling destroys a pattern that is periodic in the values themselves, such as Havlicek's. No column shows it alone,
and no classical screen does, so the trial scores the start sets of all columns that could be angles.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from qsift.selection.candidates import Combinations, Space
from qsift.selection.executors import ThreadExecutor
from qsift.selection.families import Family
from qsift.selection.inputs import Inputs
from qsift.selection.problem import Problem
from qsift.selection.tuning import TUNED_SETS, kpis_of, standard_error

#: Every triple of 50 columns. Of more sets, this many are drawn.
_TRIED_SETS = 20_000
#: Angles win by this many standard errors or not at all, since their best set is the best of more.
_MARGIN = 2
#: A file may round 2 pi upwards.
_SLACK = 0.02
#: Between the 1 of a standardised column, which may well stay within pi of 0, and the 1.8 of an even spread.
_LEAST_DEVIATION = 1.2


def could_be_angles(column: pd.Series) -> bool:
    """Say whether these are fractional numbers over most of 0 to 2 pi, or of -pi to pi, and nothing beyond."""
    if column.dtype.kind != "f":
        return False
    low, high = column.min(), column.max()
    within = any(start - _SLACK <= low and high <= start + 2 * np.pi + _SLACK for start in (0, -np.pi))
    return bool(within and column.std() > _LEAST_DEVIATION and (column % 1 > 0).any())


def angle_space(inputs: Inputs, size: int) -> Space | None:
    """Return the space of the features that could be angles, if they are enough for a set of ``size``."""
    space, table = inputs.space, inputs.rows.parts[0]
    free = tuple(feature for feature in space.free if could_be_angles(table.iloc[:, feature]))
    if len(space.forced) + len(free) < size or not all(could_be_angles(table.iloc[:, at]) for at in space.forced):
        return None
    return replace(space, free=free)


def try_angles(
    unscaled: Problem,
    space: Space,
    scaled: Problem,
    scaled_sets: np.ndarray,
    family: Family,
    rng: np.random.Generator,
    threads: ThreadExecutor,
) -> tuple[Space, np.ndarray] | None:
    """If angles clearly beat the scaled values, return their space, best features first, and their best sets."""
    start = Combinations(space.forced, space.free, space.sizes[0])
    sets = start[np.sort(rng.choice(len(start), min(len(start), _TRIED_SETS), replace=False))]
    first_fold = replace(unscaled, folds=unscaled.folds[:1])
    sets = sets[np.argsort(-kpis_of(first_fold, family, sets, threads), kind="stable")]
    best = sets[:TUNED_SETS]
    # A set that the screen left out has no scaled values, and counts as chance.
    to_beat = kpis_of(scaled, family, np.vstack([scaled_sets, best]), threads).max()
    if kpis_of(unscaled, family, best, threads).max() <= to_beat + _MARGIN * standard_error(scaled, to_beat):
        return None
    ranked = [feature for feature in pd.unique(sets.ravel()).tolist() if feature not in space.forced]
    return replace(space, free=tuple(ranked[: space.most_free])), best
