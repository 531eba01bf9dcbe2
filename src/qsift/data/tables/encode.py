"""Turn a user's columns into one finite number each, the same way in training and in a saved model."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from qsift.data.names import digest, locate, quote, unique_names, value_key
from qsift.data.tables import values
from qsift.data.tables.categories import GAP, category_digests, draw_folds, fit_categories, look_up
from qsift.data.tables.columns import Kind, kind_of, read_dates, read_numbers, type_columns
from qsift.data.tables.values import Conventions
from qsift.errors import QsiftError


@dataclass(frozen=True, eq=False)
class _Column:
    """What is learnt about one column. Dates are counted in days since 1970."""

    name: str
    kind: Kind
    may_be_missing: bool
    #: What stands for a missing number or date, or for an unseen category.
    fill: float
    #: What stands for -inf and +inf: one range beyond the fitted values.
    low: float = 0.0
    high: float = 0.0
    digests: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    numbers: np.ndarray = field(default_factory=lambda: np.empty(0))

    def finite(self, numbers: np.ndarray) -> np.ndarray:
        return np.nan_to_num(numbers, nan=self.fill, neginf=self.low, posinf=self.high)


class TableEncoder:
    """Fitted preprocessing of a table; see ``fit_encoder``. It stores no row and no user's text but names."""

    def __init__(self, columns: Iterable[_Column], conventions: Conventions) -> None:
        self._columns = tuple(columns)
        self._conventions = conventions
        self.names: tuple[str, ...] = tuple(column.name for column in self._columns)
        self.kinds: tuple[Kind, ...] = tuple(column.kind for column in self._columns)
        #: The columns in which a missing value is imputed rather than refused.
        self.may_be_missing = tuple(column.name for column in self._columns if column.may_be_missing)

    def transform(self, frame: pd.DataFrame | np.ndarray) -> np.ndarray:
        """Encode raw or typed columns, found by name; an array must hold just ``names``, in order.

        Messages count rows from 1, by the frame's index where that is a range, as in a file's chunks.
        """
        if not isinstance(frame, pd.DataFrame):
            frame = self._name_columns(np.asarray(frame))
        header = frame.columns.tolist()
        if tuple(header) == self.names:
            positions = list(range(len(header)))
        else:
            positions = locate(self.names, unique_names(header), "input", "the rows to score")
        numeric = [dtype.kind in "fiub" for dtype in frame.dtypes.tolist()]
        ready = [i for i, kind in enumerate(self.kinds) if kind == "number" and numeric[positions[i]]]
        matrix = np.empty((len(frame), len(self.names)), order="F")
        if ready:
            wanted = [positions[i] for i in ready]
            block = frame if wanted == list(range(len(header))) else frame.take(wanted, axis=1)
            numbers = block.to_numpy(float, na_value=np.nan)
            matrix[:, ready] = values.without_sentinels(numbers, self._conventions.missing)
        for i in sorted(set(range(len(self.names))) - set(ready)):
            matrix[:, i] = self._read(self._columns[i], frame.iloc[:, positions[i]], Conventions.of(frame))
        for i in np.flatnonzero(~np.isfinite(matrix).all(axis=0)).tolist():
            _refuse_gaps(self._columns[i], np.isnan(matrix[:, i]), frame.index)
            matrix[:, i] = self._columns[i].finite(matrix[:, i])
        return matrix

    def _name_columns(self, array: np.ndarray) -> pd.DataFrame:
        if array.ndim != 2 or array.shape[1] != len(self.names):
            raise QsiftError(
                f"input: an array of shape {array.shape} is not rows of the model's {len(self.names)} "
                "columns. Pass a DataFrame with their names."
            )
        return pd.DataFrame(array, columns=self.names, copy=False)

    def _read(self, column: _Column, raw: pd.Series, own: Conventions) -> np.ndarray:
        """Read by the conventions that the rows' own file shows, else by the training file's."""
        fitted = self._conventions
        missing, decimal = fitted.missing + own.missing, own.decimal or fitted.decimal
        if column.kind == "text":
            found = category_digests(raw, missing)
            _refuse_gaps(column, found == GAP, raw.index)
            return look_up(found, column.digests, column.numbers, column.fill)
        if raw.dtype.kind == ("M" if column.kind == "date" else "m"):
            return values.as_days(raw) if column.kind == "date" else raw.dt.total_seconds().to_numpy(float)
        text = values.as_written(raw, decimal)
        if column.kind == "date" and (dates := values.plain_dates(text)) is not None:
            return values.as_days(dates)
        if column.kind == "number" and (plain := values.plain_numbers(text, decimal)) is not None:
            return values.without_sentinels(plain, missing)
        text = values.as_text(text, missing)
        day_first = fitted.day_first if own.day_first is None else own.day_first
        if column.kind == "number":
            numbers = read_numbers(text, decimal, "read.")
        elif day_first is not None and "qsift" in raw.attrs:  # a file's later chunk may not change the order
            numbers = values.as_days(values.parse_dates(text, day_first))
        else:
            numbers = values.as_days(read_dates(text, day_first, "read."))
        for row in np.flatnonzero(np.isnan(numbers) & text.notna().to_numpy()).tolist():
            if digest(value_key(text.iloc[row])) not in fitted.strays:
                raise QsiftError(
                    f"{_place(column, row, raw.index)}: {quote(text.iloc[row])} is not a {column.kind}. "
                    "Correct it or remove the row."
                )
        return values.without_sentinels(numbers, missing) if column.kind == "number" else numbers

    def select(self, names: Sequence[str]) -> "TableEncoder":
        """Return the encoder of just these columns, in this order."""
        positions = locate(list(names), self.names, "columns", "the fitted table")
        return TableEncoder([self._columns[i] for i in positions], self._conventions)

    def example(self) -> pd.DataFrame:
        """Return one made-up row of the right types."""
        cells = {
            "number": lambda column: float(f"{column.fill:.2g}"),
            "date": lambda column: str(np.datetime64(int(column.fill), "D")),
            "text": lambda column: "example",
        }
        return pd.DataFrame({column.name: [cells[column.kind](column)] for column in self._columns})

    def to_state(self) -> dict[str, Any]:
        columns = [
            {f.name: getattr(column, f.name) for f in fields(column) if f.name not in _UNUSED[column.kind]}
            for column in self._columns
        ]
        return {"columns": columns, "conventions": self._conventions.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TableEncoder":
        return cls([_Column(**column) for column in state["columns"]], Conventions.from_state(state["conventions"]))


_UNUSED = {"number": ("digests", "numbers"), "date": ("digests", "numbers"), "text": ("low", "high")}


def _place(column: _Column, row: int, index: pd.Index) -> str:
    number = (index[row] if isinstance(index, pd.RangeIndex) else row) + 1
    return f"column {quote(column.name)}, row {number:,}"


def _refuse_gaps(column: _Column, gaps: np.ndarray, index: pd.Index) -> None:
    if not column.may_be_missing and gaps.any():
        raise QsiftError(
            f"{_place(column, int(gaps.argmax()), index)}: the value is missing, which it never was in "
            "training, so the row has no score. Fill it in or remove the row."
        )


def _fit_numbers(name: str, kind: Kind, numbers: np.ndarray, may_be_missing: bool) -> _Column:
    """Learn the column, and make ``numbers`` finite in place."""
    low, high = float(numbers.min()), float(numbers.max())
    whole = np.isfinite([low, high]).all()
    may_be_missing = may_be_missing or bool(np.isnan(low))
    known = numbers if whole else numbers[np.isfinite(numbers)]
    if not whole:
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    if not may_be_missing:  # then the median serves the example alone
        known = known[:: max(1, len(known) // 256)]
    span, most = (high - low) or max(1.0, abs(high)), float(np.finfo(float).max)
    below, above = max(low - span, -most), min(high + span, most)
    if not known.size:
        fill = 0.0
    elif may_be_missing and low == high:  # ticks and blanks, which the median would make one
        fill = below
    else:
        fill = 2 * float(np.median(known / 2))  # halved, so that the middle two cannot overflow
    column = _Column(name, kind, may_be_missing, fill, below, above)
    if not whole:
        numbers[:] = column.finite(numbers)
    return column


def fit_encoder(
    frame: pd.DataFrame,
    labels: np.ndarray | None = None,
    seed: int = 0,
    may_be_missing: Iterable[str] | None = None,
) -> tuple[TableEncoder, np.ndarray]:
    """Fit an encoder on training rows, and return it with their float64 matrix (in column-major order).

    Numbers stay as they are and dates become days. Text becomes its category's rate of true ``labels``, or
    its rarity if there are none. The matrix is cross-fitted, so that no row's own label shows in it: train
    on it, not on ``transform(frame)``. A missing value is imputed in columns that have gaps here or are
    named in ``may_be_missing``, and refused in the others.
    """
    frame = pd.DataFrame(frame) if not isinstance(frame, pd.DataFrame) else frame
    if frame.empty:
        raise QsiftError(f"a table of shape {frame.shape} has nothing to learn from. Give it rows and columns.")
    conventions = Conventions.of(frame)
    # A table from qsift's reader keeps its types, even where these rows alone would suggest others.
    plain = [dtype.kind in "fiub" and isinstance(dtype, np.dtype) for dtype in frame.dtypes]
    names = unique_names(frame.columns)
    if not all(plain):
        settled = frame.attrs.get("qsift_text", ())
        text = [name for name, dtype in zip(names, frame.dtypes, strict=True) if name in settled and dtype == "str"]
        frame, notes = type_columns(frame, conventions, text, "read_table's ")
        for note in notes.values():
            warnings.warn(note, stacklevel=2)
        conventions = Conventions.of(frame)
    gaps = set(may_be_missing if may_be_missing is not None else ())
    matrix = np.empty(frame.shape, order="F")
    columns, folds = [], None
    for i, (name, (_, raw)) in enumerate(zip(names, frame.items(), strict=True)):
        kind = kind_of(raw)
        if kind != "text":
            matrix[:, i] = values.as_days(raw) if kind == "date" else raw.to_numpy()
            columns.append(_fit_numbers(name, kind, matrix[:, i], name in gaps))
            continue
        if labels is not None and folds is None:
            labels = np.asarray(labels, dtype=bool)
            folds = draw_folds(labels, seed)
        digests, numbers, unseen, matrix[:, i] = fit_categories(raw, labels, folds)
        columns.append(_Column(name, kind, name in gaps or raw.hasnans, unseen, digests=digests, numbers=numbers))
    return TableEncoder(columns, conventions), matrix
