"""Checks on the selector's data and column arguments."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import validate_data

from qsift.data.names import locate, unique_names
from qsift.data.split import _join as join_groups
from qsift.data.split import duplicate_groups
from qsift.errors import QsiftError
from qsift.kernels.arguments import two_classes
from qsift.selection.folds import Rows, places


def as_frame(estimator: Any, X: Any, reset: bool) -> pd.DataFrame:
    """Record or check the columns as scikit-learn does, and return them under distinct text names."""
    if isinstance(X, pd.DataFrame):
        frame = validate_data(estimator, X, skip_check_array=True, reset=reset)
        if frame.empty:
            raise QsiftError(f"X: a table of shape {frame.shape} has nothing to select from. Give it rows and columns.")
        if all(isinstance(name, str) for name in frame.columns):
            return frame.set_axis(unique_names(frame.columns), axis=1)
    else:
        frame = pd.DataFrame(validate_data(estimator, X, dtype=float, ensure_all_finite=False, reset=reset), copy=False)
    return frame.set_axis([f"x{i}" for i in range(frame.shape[1])], axis=1)


def _labels(y: Any, frame: pd.DataFrame) -> np.ndarray:
    if y is None:
        raise QsiftError("Feature selection requires y to be passed, but the target y is None. Give the labels.")
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_consistent_length(frame, y)
    return y


def row_groups(parts: Sequence[pd.DataFrame], groups: Any) -> np.ndarray:
    """Return a number for each row that it shares with its duplicates and with the rest of its group."""
    duplicates = duplicate_groups(pd.concat(parts, ignore_index=True))
    if groups is None:
        return duplicates
    if np.shape(groups) != duplicates.shape:
        raise QsiftError(
            f"groups: shape {np.shape(groups)} does not fit. Give one for each of the {len(duplicates)} rows "
            "of X and X_val."
        )
    return join_groups(duplicates, pd.factorize(np.asarray(groups), use_na_sentinel=False)[0])


def gather_rows(
    estimator: Any,
    X: Any,
    y: Any,
    X_val: Any,
    y_val: Any,
    groups: Any,
    may_be_missing: Iterable[str] | None,
    seed: int,
) -> Rows:
    """Check the data, and set validation rows aside if the caller has not."""
    parts = [as_frame(estimator, X, reset=True)]
    labels = [_labels(y, parts[0])]
    if (X_val is None) != (y_val is None):
        raise QsiftError("X_val and y_val: only one was given. Give both or neither.")
    if X_val is not None:
        parts.append(as_frame(estimator, X_val, reset=False))
        labels.append(_labels(y_val, parts[1]))
    classes, positive = two_classes(np.concatenate(labels))
    held_out = np.arange(len(positive)) >= len(parts[0])
    if X_val is None:
        held_out = (
            places(positive, row_groups(parts, groups), np.random.default_rng([seed, 0])) < estimator.validation_size
        )
    gaps = {name for part in parts for name, column in part.items() if column.hasnans}
    gaps |= set(() if may_be_missing is None else may_be_missing)
    rows = Rows(
        tuple(parts),
        positive,
        classes,
        np.flatnonzero(~held_out),
        np.flatnonzero(held_out),
        tuple(sorted(gaps)),
        seed,
    )
    rows.check_split(rows.training, rows.validation, "Give more of them, or another validation_size.")
    return rows


def column_positions(setting: str, wanted: Any, names: Sequence[str]) -> set[int]:
    """Return the positions of columns given by name or by position."""
    positions = set()
    for column in [wanted] if isinstance(wanted, str | Integral) else () if wanted is None else wanted:
        if isinstance(column, str):
            positions.update(locate([column], names, setting, "the features"))
        elif isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < len(names):
            positions.add(int(column))
        else:
            raise QsiftError(
                f"{setting}: {column!r} is no feature. Give a name, or a position from 0 to {len(names) - 1}."
            )
    return positions
