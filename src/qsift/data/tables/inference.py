"""Infer a schema from training rows: whether each column holds numbers, dates or text, and how it writes them."""

import warnings
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.data.names import digest, quote, unique_names, value_key
from qsift.data.tables import dates, values
from qsift.data.tables.columns import Column, Fault, Kind, kind_of
from qsift.data.tables.schema import Conventions, Schema
from qsift.errors import QsiftError

#: Rows that are read in every way to learn a column's type and decimal mark.
_SAMPLE_ROWS = 2_000
#: A column with more distinct numbers than this, and fewer distinct words, is no set of categories.
_MOST_CODES = 20
#: Words in up to this share of a column's rows are slips, which are read as missing.
_MOST_SLIPS = 0.05
#: In longer columns the time goes to Arrow, which lets threads work side by side.
_THREADED_ROWS = 10_000
_MOST_STRAYS = 1_000
#: Such as 2.1.10. A few of these are versions of a program, and many are dates.
_LIKE_A_VERSION = r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d"

Result = TypeVar("Result")


class TypedTable(NamedTuple):
    """``frame`` holds numbers, datetimes and text. Text that could be taken for numbers or dates is categorical."""

    frame: pd.DataFrame
    schema: Schema
    #: What the user should know, by column.
    notes: dict[str, str]


class _Evidence(NamedTuple):
    """What a column shows by itself. ``typed`` is the finished column, where it needs no convention."""

    kind: Kind
    decimal: str | None = None
    day_first: bool | None = None
    typed: pd.Series | None = None


def is_typed(frame: pd.DataFrame) -> bool:
    """Whether the dtypes alone say what each column is, so that any subset of the rows means the same."""
    return all(
        dtype.kind in "fiubM" if isinstance(dtype, np.dtype) else isinstance(dtype, pd.CategoricalDtype)
        for dtype in frame.dtypes
    )


def with_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a ``TypedTable``'s remaining text categorical, so that ``is_typed`` holds."""
    text = [name for name, dtype in frame.dtypes.items() if dtype == "str"]
    return frame.astype(dict.fromkeys(text, "category")) if text else frame


def typed_frame(frame: pd.DataFrame, text: Collection[str] = ()) -> tuple[pd.DataFrame, Schema]:
    """Return a user's DataFrame such that ``is_typed`` holds, and its schema. Notes become warnings.

    The columns in ``text`` are not looked into, so no doubt about their values can raise an error.
    """
    frame = frame.set_axis(unique_names(frame.columns), axis=1)
    if is_typed(frame):
        return frame, Schema(tuple(Column(name, kind_of(column)) for name, column in frame.items()))
    table = infer_schema(frame, Conventions(), text, "read_table's ")
    for note in table.notes.values():
        warnings.warn(note, stacklevel=3)
    return with_categories(table.frame), table.schema


def infer_schema(
    frame: pd.DataFrame,
    given: Conventions,
    text: Collection[str],
    setting: str,
    delimiter: str | None = None,
    parsed_with: str | None = None,
) -> TypedTable:
    """Type a table with distinct names. Categoricals and the columns in ``text`` stay text.

    The decimal mark and the order of dates are as ``given``, else as the column shows, else as the other
    columns show if they agree. ``parsed_with`` is the mark of the floats that the file's parser has read
    already. Messages put ``setting`` before the name of an option.
    """
    raw_columns = dict(frame.items())
    evidence = _for_each(frame, lambda name: _examine(raw_columns[name], name in text, given.missing))
    marks = {parsed_with, *(found.decimal for found in evidence.values())} - {None}
    orders = {found.day_first for found in evidence.values()} - {None}
    decimal = given.decimal or (marks.pop() if len(marks) == 1 else "." if delimiter == "," else None)
    day_first = orders.pop() if len(orders) == 1 else None

    def finish(name: str) -> tuple[Column, pd.Series, str | None]:
        raw, found = raw_columns[name], evidence[name]
        own_mark = parsed_with if raw.dtype.kind == "f" else found.decimal
        column = Column(
            name,
            found.kind,
            decimal=given.decimal or own_mark or decimal or ".",
            day_first=next((order for order in (given.day_first, found.day_first) if order is not None), day_first),
            dotted_day_first=given.day_first is not False,
            missing=given.missing,
        )
        if found.typed is not None:
            typed, note = found.typed, _note_on_units(found.typed)
        else:
            if found.kind == "number" and not (found.decimal or decimal):
                _refuse_unclear_marks(column, raw, setting, delimiter)
            column, typed, note = _read(column, raw, setting)
        return replace(column, may_be_missing=True) if _has_gaps(typed) else column, typed, note

    finished = _for_each(frame, finish)
    typed_table = pd.DataFrame({name: typed for name, (_, typed, _) in finished.items()}, frame.index, copy=False)
    schema = Schema(tuple(column for column, _, _ in finished.values()))
    return TypedTable(typed_table, schema, {name: note for name, (_, _, note) in finished.items() if note})


def _for_each(frame: pd.DataFrame, work: Callable[[str], Result]) -> dict[str, Result]:
    """Return what ``work`` makes of each column's name, in order."""
    names = frame.columns.tolist()
    if len(frame) <= _THREADED_ROWS:
        return {name: work(name) for name in names}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(names, pool.map(work, names), strict=True))


def _has_gaps(typed: pd.Series) -> bool:
    return bool(pd.isna(typed.values).any())  # Series.hasnans builds a Series first, which takes longer.


def _writable(cells: np.ndarray, index: pd.Index) -> pd.Series:
    """Arrow's arrays are read-only, and users change the cells of the frame that they get."""
    return pd.Series(np.require(cells, requirements="W"), index, copy=False)


def _sample(column: pd.Series) -> pd.Series:
    return column.iloc[:: max(1, len(column) // _SAMPLE_ROWS)]


def _examine(raw: pd.Series, is_code: bool, missing: tuple[str, ...]) -> _Evidence:
    if is_code or isinstance(raw.dtype, pd.CategoricalDtype):
        return _Evidence("text", typed=values.as_categories(raw, missing))
    if raw.dtype == object:
        raw = raw.infer_objects()
    if isinstance(raw.dtype, np.dtype) and raw.dtype.kind in "fiub" and not missing:
        return _Evidence("number", typed=raw)
    if (numbers := _exact_numbers(raw)) is not None:
        return _Evidence("number", typed=_writable(values.without_sentinels(numbers, missing), raw.index))
    if raw.dtype == "str":
        raw = values.in_one_piece(raw)
    cells = values.cells_by_type(raw)
    text = pd.Series(dtype="str") if cells.text is None else cells.text
    if cells.moments is not None and np.count_nonzero(~np.isnat(cells.moments)) >= text.count():
        return _Evidence("date")
    if cells.numbers is not None and np.count_nonzero(~np.isnan(cells.numbers)) >= text.count():
        return _Evidence("number")

    sample = values.as_text(_sample(text), missing).dropna()
    if len(sample) < min(len(text), _SAMPLE_ROWS) / 2:  # Mostly gaps: sample the rest.
        sample = _sample(values.as_text(text, missing).dropna())
    if sample.empty:
        return _Evidence("number")
    if not values.may_hold_values(sample):
        return _Evidence("text", typed=values.as_text(raw, missing))
    counted = sample.value_counts(sort=False)
    words, rows = pd.Series(counted.index), counted.to_numpy()

    def mostly(marked: np.ndarray) -> bool:
        """Whether these are most of the rows, or most of the distinct values."""
        return marked.mean() > 0.5 or 2 * rows[marked].sum() > len(sample)

    versions = len(words) <= _MOST_CODES and words.str.fullmatch(_LIKE_A_VERSION).any()
    if dates.plain_dates(words) is not None:
        return _Evidence("date")
    if mostly(dates.looks_like_date(words)) and not versions:
        return _Evidence("date", day_first=dates.Dates(text.str.strip()).shown_order())
    with_point, with_comma = (~np.isnan(values.parse_numbers(words, mark)) for mark in ".,")
    if mostly(with_point) or mostly(with_comma):
        settled = with_point.sum() != with_comma.sum()
        return _Evidence("number", ("." if with_point.sum() > with_comma.sum() else ",") if settled else None)
    if with_point.any() or with_comma.any() or versions:
        return _Evidence("text", typed=values.as_categories(raw, missing))
    return _Evidence("text", typed=values.as_text(raw, missing))


def _exact_numbers(raw: pd.Series) -> np.ndarray | None:
    """Return typed numbers or plain whole ones, in their own type, so that long identifiers stay distinct."""
    if raw.dtype.kind in "fiub":
        has_own_gaps = not isinstance(raw.dtype, np.dtype) and raw.hasnans
        return raw.to_numpy(float, na_value=np.nan) if has_own_gaps else raw.to_numpy()
    if raw.dtype != "str" or raw.empty:
        return None
    cells = pa.array(raw.array)
    if values.plain_numbers(cells[:_SAMPLE_ROWS]) is None:  # The cast below also takes 0x1F.
        return None
    return values.plain_numbers(cells, whole=True)


def _note_on_units(typed: pd.Series) -> str | None:
    if kind_of(typed) != "text":
        return None
    sample = _sample(typed).astype("str").dropna()
    if 2 * values.looks_like_measure(sample).sum() > len(sample) and sample.nunique() > _MOST_CODES:
        return f"{quote(typed.name)} has letters after its numbers: read as text."
    return None


def _refuse_unclear_marks(column: Column, raw: pd.Series, setting: str, delimiter: str | None) -> None:
    """Nothing has shown the decimal mark. ``1.234`` then has one, unless semicolons hint at a land of commas."""
    unclear = raw[column.reads_two_ways(raw)]
    if delimiter != ";":
        unclear = unclear[unclear.astype("str").str.contains(",", regex=False)]
    if len(unclear):
        raise QsiftError(
            f"column {quote(column.name)}: the mark in {quote(unclear.iloc[0])} may start the decimals or part the "
            f"thousands. Set {setting}decimal=point or {setting}decimal=comma.",
            private=[quote(unclear.iloc[0])],
        )


def _read(column: Column, raw: pd.Series, setting: str) -> tuple[Column, pd.Series, str | None]:
    """Read numbers or dates as scoring will, and complete the column by what its cells turn out to hold."""
    cells, faults = column.read_numbers(raw) if column.kind == "number" else column.read_dates(raw)
    typed = _writable(cells, raw.index)
    if (faults == Fault.UNCLEAR_ORDER).any():
        value = quote(raw[faults == Fault.UNCLEAR_ORDER].iloc[0])
        raise QsiftError(
            f"column {quote(column.name)}: {value} may start with the day or the month. "
            f"Set {setting}day_first=true or {setting}day_first=false.",
            private=[value],
        )
    if column.kind == "number":
        column = replace(column, has_thousands=_parts_thousands(column, raw, faults))
        if raw.dtype == "str" and not typed.hasnans and np.array_equal(cells, np.round(cells)):
            whole = values.plain_numbers(raw.str.strip(), whole=True)
            typed = typed if whole is None else _writable(whole, raw.index)
    unread = (faults == Fault.NO_NUMBER) | (faults == Fault.NO_DATE) | (faults == Fault.OTHER_ORDER)
    if not unread.any():
        return column, typed, None
    words = raw[unread].astype("str").unique()
    what = f"{quote(column.name)} holds {column.kind}s, but other text in {unread.sum():,} of its rows"
    slips = unread.sum() <= max(1, _MOST_SLIPS * (typed.count() + unread.sum()))
    if not slips and (typed.nunique() <= _MOST_CODES or len(words) > _MOST_CODES):
        return replace(column, kind="text"), values.as_categories(raw, column.missing), f"{what}: read as categories."
    strays = tuple(sorted({digest(value_key(word)) for word in words[:_MOST_STRAYS]}))
    return replace(column, strays=strays), typed, f"{what} (first in row {unread.argmax() + 1:,}): read as missing."


def _parts_thousands(column: Column, raw: pd.Series, faults: np.ndarray) -> bool:
    """Whether the other mark stands in cells that are read with this one, as in ``1,234`` or ``1,234.50``."""
    sample = values.cells_by_type(_sample(raw)[_sample(pd.Series(faults)).to_numpy() == 0]).text
    marked = sample is not None and sample.str.contains(values.OTHER_MARK[column.decimal], regex=False).any()
    return bool(marked or (faults == Fault.UNCLEAR_MARK).any())
