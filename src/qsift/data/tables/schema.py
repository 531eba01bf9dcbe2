"""How each column's cells become values: inferred once, in training, stored in the model, and applied strictly.

Nothing here looks at another row or at an unused column, so a row's values depend on that row alone.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qsift.data.names import locate, unique_names
from qsift.data.tables.columns import Column, Fault, Kind
from qsift.data.tables.dates import as_days
from qsift.data.tables.problems import Problem, Problems
from qsift.data.tables.values import without_sentinels
from qsift.errors import QsiftError

_REASONS = {
    Fault.NO_NUMBER: "is not a number. Correct it or remove the row.",
    Fault.NO_DATE: "is not a date. Correct it or remove the row.",
    Fault.UNCLEAR_MARK: "has a mark that may start the decimals or part the thousands. "
    "Set read.decimal=point or read.decimal=comma.",
    Fault.UNCLEAR_ORDER: "may start with the day or the month. Set read.day_first=true or read.day_first=false.",
    Fault.OTHER_ORDER: "is not a date with the day and the month in the expected order. "
    "Correct it, or set read.day_first if the whole file has this order.",
    Fault.UNCLEAR_CODE: "came as a number, which fits several of the model's categories. Send it as text.",
}
#: Up to this many rows, pandas' cost for each column outweighs that of two more copies of all the numbers.
_SHORT_ROWS = 10_000
_GAP = "the value is missing, which it never was in training. Fill it in or remove the row."


@dataclass(frozen=True)
class Conventions:
    """How the user says that a table writes its values; None where they do not say."""

    decimal: str | None = None
    day_first: bool | None = None
    #: More spellings of a missing value.
    missing: tuple[str, ...] = ()


class TypedRows(NamedTuple):
    """Rows as values, with the columns in the schema's order."""

    #: Numbers, and dates as days since 1970, in column-major order. NaN stands for a gap. Other text is 0 here.
    numbers: np.ndarray
    #: The text columns by position, as ``category_digests`` gives them.
    categories: dict[int, np.ndarray]
    problems: Problems


@dataclass(frozen=True)
class Schema:
    """The columns that a model needs. ``infer_schema`` makes one."""

    columns: tuple[Column, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(column.kind for column in self.columns)

    def select(self, names: Sequence[str]) -> "Schema":
        """Return the schema of just these columns, in this order."""
        return Schema(tuple(self.columns[i] for i in locate(list(names), self.names, "columns", "the fitted table")))

    def allowing_gaps(self, names: Collection[str]) -> "Schema":
        """Return the schema in which just these columns may have missing values."""
        return Schema(tuple(replace(column, may_be_missing=column.name in names) for column in self.columns))

    def overruled(self, given: Conventions) -> "Schema":
        """Return the schema of a file that, the user says, is written otherwise than the training file."""
        changes: dict[str, Any] = {}
        if given.decimal is not None:
            changes |= {"decimal": given.decimal, "has_thousands": True}
        if given.day_first is not None:
            changes |= {"day_first": given.day_first, "dotted_day_first": given.day_first}
        return Schema(
            tuple(replace(column, missing=column.missing + given.missing, **changes) for column in self.columns)
        )

    def apply(self, rows: pd.DataFrame | np.ndarray, known: Mapping[int, Collection[int]]) -> TypedRows:
        """Read raw or typed columns, found by name; an array must hold just ``names``, in order.

        ``known`` holds the digests of each text column's categories, by the column's position.
        """
        frame, places = self._find_columns(rows)
        numbers = np.empty((len(frame), len(self.columns)), order="F")
        # Typed numbers, the usual input, need no reading.
        typed = [dtype.kind in "fiub" for dtype in frame.dtypes.tolist()]
        ready = [i for i, kind in enumerate(self.kinds) if kind == "number" and typed[places[i]]]
        if len(frame) > _SHORT_ROWS:
            for i in ready:
                numbers[:, i] = frame.iloc[:, places[i]].to_numpy(float, na_value=np.nan)
        elif ready:
            wanted = [places[i] for i in ready]
            block = frame if wanted == list(range(len(typed))) else frame.take(wanted, axis=1)
            numbers[:, ready] = block.to_numpy(float, na_value=np.nan)
        for i in ready:
            if self.columns[i].missing:
                numbers[:, i] = without_sentinels(numbers[:, i], self.columns[i].missing)

        unread = {i: frame.iloc[:, places[i]] for i in sorted(set(range(len(places))) - set(ready))}
        categories, faults = {}, {}
        for i, raw in unread.items():
            column = self.columns[i]
            if column.kind == "text":
                categories[i], faults[i] = column.read_categories(raw, known[i])
                numbers[:, i] = np.where(faults[i] == Fault.NO_CATEGORY, np.nan, 0.0)
            elif column.kind == "date":
                moments, faults[i] = column.read_dates(raw)
                numbers[:, i] = as_days(moments)
            else:
                numbers[:, i], faults[i] = column.read_numbers(raw)
        self._doubt_marks(unread, faults)
        return TypedRows(numbers, categories, self._problems(unread, numbers, faults))

    def _find_columns(self, rows: pd.DataFrame | np.ndarray) -> tuple[pd.DataFrame, list[int]]:
        """Return the rows as a DataFrame, and where each of the schema's columns is in it."""
        in_order = list(range(len(self.names)))
        if isinstance(rows, pd.DataFrame):
            header = rows.columns.tolist()
            if tuple(header) == self.names:
                return rows, in_order
            return rows, locate(self.names, unique_names(header), "input", "the rows to score")
        array = np.asarray(rows)
        if array.ndim != 2 or array.shape[1] != len(self.names):
            raise QsiftError(
                f"input: an array of shape {array.shape} is not rows of the model's {len(self.names)} "
                "columns. Pass a DataFrame with their names."
            )
        return pd.DataFrame(array, copy=False), in_order

    def _doubt_marks(self, raw: dict[int, pd.Series], faults: dict[int, np.ndarray]) -> None:
        """In a row that has a number with the other decimal mark, a cell such as ``2.753`` is unclear."""
        numeric = [i for i in faults if self.kinds[i] == "number"]
        marked = [faults[i] == Fault.OTHER_MARK for i in numeric if faults[i].any()]
        if marked and (rows := np.flatnonzero(np.any(marked, axis=0))).size:
            for i in numeric:
                faults[i][rows[self.columns[i].reads_two_ways(raw[i].iloc[rows])]] = Fault.UNCLEAR_MARK

    def _problems(self, raw: dict[int, pd.Series], numbers: np.ndarray, faults: dict[int, np.ndarray]) -> Problems:
        problems: Problems = {}
        has_gaps = np.isnan(numbers.min(axis=0, initial=0.0)).tolist()
        for i, column in enumerate(self.columns):
            if i in faults and faults[i].any():
                rows = np.flatnonzero(np.isin(faults[i], list(_REASONS)))
                for row, cell in zip(rows.tolist(), raw[i].iloc[rows].tolist(), strict=True):
                    problems.setdefault(row, Problem(_REASONS[faults[i][row]], column.name, str(cell).strip()))
            if has_gaps[i] and not column.may_be_missing:
                for row in np.flatnonzero(np.isnan(numbers[:, i])).tolist():
                    problems.setdefault(row, Problem(_GAP, column.name))
        return problems

    def to_state(self) -> list[dict[str, Any]]:
        return [asdict(column) for column in self.columns]

    @classmethod
    def from_state(cls, state: list[dict[str, Any]]) -> "Schema":
        columns = [Column(**entry) for entry in state]  # JSON has made lists of the tuples.
        return cls(tuple(replace(one, missing=tuple(one.missing), strays=tuple(one.strays)) for one in columns))

    @classmethod
    def from_format_1(cls, columns: list[dict[str, Any]], conventions: dict[str, Any]) -> "Schema":
        """Format 1 has one set of conventions for all columns. Any column that reached 1,000 may part thousands."""
        shared = {
            "decimal": conventions.get("decimal") or ".",
            "day_first": conventions.get("day_first"),
            "missing": conventions.get("missing", ()),
            "strays": conventions.get("strays", ()),
        }
        state = []
        for column in columns:
            low, high = column.get("low", 0.0), column.get("high", 0.0)  # each one range beyond the values
            largest = max(abs(2 * low + high), abs(low + 2 * high)) / 3
            own = {key: column[key] for key in ("name", "kind", "may_be_missing")}
            state.append(own | shared | {"has_thousands": largest >= 1000 and bool(conventions.get("decimal"))})
        return cls.from_state(state)
