"""From the data that the selector is given to the rows, splits and features of its search."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from qsift.data.groups import duplicate_groups, group_codes, join_groups, resemblance
from qsift.data.names import locate, quote, unique_names
from qsift.data.tables.inference import is_typed, typed_frame
from qsift.data.tables.schema import Schema
from qsift.data.tables.screening import identifier_reason, is_repeating_id
from qsift.errors import QsiftError
from qsift.kernels.classes import checked_weights, two_classes
from qsift.rules import MAX_QUBITS
from qsift.selection.candidates import Space
from qsift.selection.folds import Holdout, LabelledRows, places
from qsift.streams import Stream

#: ``folds="auto"`` cross-validates unless the validation rows hold enough of the rarer class to rank on.
_FOLDS, _ENOUGH = 4, 500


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


def _identifiers(frame: pd.DataFrame, positive: np.ndarray, forced: set[int]) -> list[int]:
    reasons = {name: identifier_reason(name, column) for name, column in frame.items()}
    plain = frame[[name for name, reason in reasons.items() if not reason]]

    def is_category(name: str) -> bool:
        """A merchant's id is one. A customer's is not if the customer's rows are near copies, which it would learn."""
        if reasons[name] != "identifier" or not is_repeating_id(frame[name]):
            return False
        return plain.empty or resemblance(group_codes(frame[name], guessed=True), plain, positive) < 1

    found = [at for at, name in enumerate(frame) if at not in forced and reasons[name] and not is_category(name)]
    if found:
        warnings.warn(
            f"Left out as row numbers or identifiers: {', '.join(map(quote, frame.columns[found]))}. "
            "Set drop_identifiers=False to search them too.",
            stacklevel=4,
        )
    return found


def _typed(parts: list[pd.DataFrame], excluded: set[int]) -> tuple[list[pd.DataFrame], Schema | None]:
    """Decide each column's type once, so that all folds agree on it. The schema says how raw text was read."""
    if all(is_typed(part) and part.dtypes.equals(parts[0].dtypes) for part in parts):
        return parts, None
    codes = [name for part in parts for name in part.select_dtypes("category")]
    whole, schema = typed_frame(pd.concat(parts, ignore_index=True), [*codes, *parts[0].columns[sorted(excluded)]])
    return [whole], schema


def _groups(groups: Any, rows: int) -> np.ndarray:
    """Number the user's groups. Without any, each row is its own."""
    if groups is None:
        return np.arange(rows)
    if np.shape(groups) != (rows,):
        raise QsiftError(
            f"groups: shape {np.shape(groups)} does not fit. Give one for each of the {rows} rows of X and X_val."
        )
    return pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a search may use. ``holdout`` serves the final model, and ``splits`` the search."""

    rows: LabelledRows
    holdout: Holdout
    splits: list[Holdout]
    space: Space
    identifiers: list[int]
    #: For each row, a number that it shares with the rest of its group.
    groups: np.ndarray


def gather(
    selector: Any,
    X: Any,
    y: Any,
    X_val: Any,
    y_val: Any,
    groups: Any,
    may_be_missing: Iterable[str] | None,
    row_weights: Any = None,
) -> Inputs:
    """Check the data, decide which columns are searched, and divide the rows."""
    parts = [as_frame(selector, X, reset=True)]
    labels = [_labels(y, parts[0])]
    if (X_val is None) != (y_val is None):
        raise QsiftError("X_val and y_val: only one was given. Give both or neither.")
    if X_val is not None:
        parts.append(as_frame(selector, X_val, reset=False))
        labels.append(_labels(y_val, parts[1]))
    classes, positive = two_classes(np.concatenate(labels))

    names = list(parts[0].columns)
    forced = column_positions("include", selector.include, names)
    excluded = column_positions("exclude", selector.exclude, names)
    if forced & excluded:
        raise QsiftError(f"include: {quote(names[min(forced & excluded)])} is excluded too. Name it in only one.")
    screened = selector.drop_identifiers and isinstance(X, pd.DataFrame)
    typed, schema = _typed(parts, excluded)
    identifiers = _identifiers(typed[0], positive[: len(typed[0])], forced | excluded) if screened else []
    features = sorted(set(range(len(names))) - set(identifiers))
    free = tuple(sorted(set(features) - forced - excluded))
    # A classical screen is blind to a pattern in angles, so it would drop the very columns that hold one.
    shortlist = None if selector.bandwidth is None else selector.shortlist
    limits = (selector.start_size, selector.max_features or MAX_QUBITS, selector.beam_width, shortlist)
    space = Space(tuple(sorted(forced)), free, *limits)

    gaps = {name for part in typed for name, column in part.items() if column.hasnans}
    gaps |= set(() if may_be_missing is None else may_be_missing)
    seed = int(check_random_state(selector.random_state).randint(2**31))
    weights = checked_weights("row_weights", row_weights, positive)
    rows = LabelledRows(tuple(typed), positive, classes, tuple(sorted(gaps)), seed, weights / weights.mean(), schema)
    held_out = np.arange(len(positive)) >= len(parts[0])
    folds = selector.folds
    if folds == "auto":
        validated = positive[held_out] if X_val is not None else positive
        rare = min(validated.sum(), (~validated).sum()) * (1 if X_val is not None else selector.validation_size)
        folds = _FOLDS if rare < _ENOUGH else 1
    groups = _groups(groups, len(positive))
    if X_val is None or folds > 1:
        searched = pd.concat([part.iloc[:, features] for part in parts], ignore_index=True)
        groups = join_groups(duplicate_groups(searched), groups)
        place = places(positive, groups, Stream.FOLDS.of(seed))
        held_out = place < selector.validation_size if X_val is None else held_out
    splits = [holdout := rows.split(held_out, "Give more such rows, or hold out another share.")]
    if folds > 1:
        fold = (place * folds).astype(int)
        try:
            splits = [rows.split(fold == number, "Use fewer folds.") for number in range(folds)]
        except QsiftError:
            if selector.folds != "auto":  # With too few rows for folds, auto holds some out.
                raise
    return Inputs(rows, holdout, splits, space, identifiers, groups)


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
