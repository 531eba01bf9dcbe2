"""Decide whether each column of a table holds numbers, dates or text."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from qsift.data.names import digest, quote, unique_names, value_key
from qsift.data.tables import values
from qsift.data.tables.values import Conventions
from qsift.errors import QsiftError

Kind = Literal["number", "text", "date"]

#: Rows that are read both ways to learn a table's conventions.
_SAMPLE = 2_000
#: A column with more distinct numbers than this, and fewer distinct words, is no set of categories.
_MOST_CODES = 20


def kind_of(column: pd.Series) -> Kind:
    """Return the kind of a typed column."""
    return "number" if column.dtype.kind in "fiub" else "date" if column.dtype.kind == "M" else "text"


def _sample(column: pd.Series) -> pd.Series:
    return column.iloc[:: max(1, len(column) // _SAMPLE)]


def _decimal_marks(text: pd.Series) -> set[str]:
    """Return the marks that read most of the values, or most distinct ones, as numbers: none, one or both."""
    rows = text.value_counts()
    read = {mark: ~np.isnan(values.parse_numbers(pd.Series(rows.index), mark)) for mark in ".,"}
    best = max(found.sum() for found in read.values())
    return {
        mark
        for mark, found in read.items()
        if found.sum() == best and (2 * best > len(rows) or 2 * rows[found].sum() > rows.sum())
    }


def find_conventions(
    frame: pd.DataFrame, given: Conventions, delimiter: str | None, setting: str | None = None
) -> Conventions:
    """Fill in the decimal mark and the order of dates, where the columns that show them agree.

    Failing that, a file with commas between its values has decimal points. One with semicolons often has
    points between thousands, so there ``1.234`` needs the user's word, if there is a ``setting`` to ask for.
    """
    marks: set[str] = set()
    orders: set[bool] = set()
    unclear = None
    for name, column in frame.items():
        if kind_of(column) != "text" or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        sample = _sample(column).astype("str")
        if values.plain_numbers(sample, whole=True) is not None or values.plain_dates(sample) is not None:
            continue
        text = values.as_text(sample, given.missing)
        if values.looks_like_date(text).any():
            orders |= fit if len(fit := values.day_orders(column.astype("str").str.strip())) == 1 else set()
        elif "." not in marks or text.str.contains(",", regex=False).any():
            readings = _decimal_marks(text)
            if len(readings) == 1:
                marks |= readings
            elif readings and (pointed := text.str.fullmatch(r"-?\d+\.\d{3}")).any():
                unclear = name, text[pointed].iloc[0]
    decimal = given.decimal or (next(iter(marks)) if len(marks) == 1 else "." if delimiter == "," else None)
    if setting is not None and unclear and delimiter == ";" and decimal is None:
        raise _unclear_number(*unclear, setting)
    day_first = orders.pop() if given.day_first is None and len(orders) == 1 else given.day_first
    return replace(given, decimal=decimal, day_first=day_first)


def _unclear_number(name: object, value: str, setting: str) -> QsiftError:
    return QsiftError(
        f"column {quote(name)}: the mark in {quote(value)} may start the decimals or part the thousands. "
        f"Set {setting}decimal=point or {setting}decimal=comma."
    )


def read_numbers(text: pd.Series, decimal: str | None, setting: str) -> np.ndarray:
    """Read numbers with the table's decimal mark, or with the other one where that reads more of them."""
    first = values.parse_numbers(text, decimal or ".")
    unread = np.isnan(first).sum()
    if unread == text.isna().sum() and (decimal or not text.str.contains(",", regex=False).any()):
        return first
    second = values.parse_numbers(text, "." if decimal == "," else ",")
    if np.isnan(second).sum() < unread:
        return second
    differ = np.abs(first - second, where=first != second, out=np.zeros(len(text))) > 0
    if decimal is None and np.isnan(second).sum() == unread and differ.any():
        raise _unclear_number(text.name, text[differ].iloc[0], setting)
    return first


def read_dates(text: pd.Series, day_first: bool | None, setting: str) -> pd.Series:
    """Read dates in the order that the column shows, else in the table's."""
    if (plain := values.plain_dates(text)) is not None:
        return plain
    orders = values.day_orders(text)
    if len(orders) == 1 or day_first is not None:
        return values.parse_dates(text, orders.pop() if len(orders) == 1 else bool(day_first))
    unclear = text.str.match(r"\d{1,2}[/.-] ?\d{1,2}[/.-]")
    if unclear.any():
        raise QsiftError(
            f"column {quote(text.name)}: {quote(text[unclear].iloc[0])} may start with the day or the month. "
            f"Set {setting}day_first=true or {setting}day_first=false."
        )
    return values.parse_dates(text, False)


def _plain(text: pd.Series, decimal: str | None) -> np.ndarray | None:
    whole = values.plain_numbers(text, whole=True)
    return values.plain_numbers(text, decimal) if whole is None else whole


def _type_column(column: pd.Series, conventions: Conventions, setting: str) -> tuple[pd.Series, str | None, list[str]]:
    """Return the typed column, a note for the user, and the words that were read as missing."""
    if column.dtype.kind == "M":
        return values.as_moments(column), None, []
    if column.dtype.kind == "m":
        return column.dt.total_seconds(), None, []
    if column.dtype.kind in "fiub":
        plain = column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
        return _numbers(plain, column, conventions), None, []
    text = values.as_written(column, conventions.decimal)
    if (numbers := _plain(text, conventions.decimal)) is None:
        text = values.as_text(text, conventions.missing)
        numbers = _plain(text, conventions.decimal)
    if numbers is not None:
        return _numbers(numbers, column, conventions), None, []
    if (dates := values.plain_dates(text)) is not None:
        return dates, None, []
    sample, name = _sample(text.dropna()), quote(column.name)
    if max(values.looks_like_date(cells).mean() for cells in (sample, sample.drop_duplicates())) > 0.5:
        typed = read_dates(text, conventions.day_first, setting)
    elif _decimal_marks(sample):
        typed = pd.Series(read_numbers(text, conventions.decimal, setting), index=column.index)
    else:
        units = values.looks_like_measure(sample).mean() > 0.5 and sample.nunique() > _MOST_CODES
        note = f"{name} has letters after its numbers: read as text." if units else None
        return text, note, []
    unread = typed.isna() & text.notna()
    words = list(text[unread].unique())
    if kind_of(typed) == "number":
        typed = _numbers(typed.to_numpy(), column, conventions)
    if not words:
        return typed, None, []
    what = f"{name} holds {kind_of(typed)}s, but other text in {unread.sum():,} of its rows"
    if unread.sum() > max(1, 0.05 * text.count()) and (typed.nunique() <= _MOST_CODES or len(words) > _MOST_CODES):
        return values.as_text(column, conventions.missing), f"{what}: read as categories.", []
    return typed, f"{what} (first in row {unread.argmax() + 1:,}): read as missing.", words


def _numbers(numbers: np.ndarray, like: pd.Series, conventions: Conventions) -> pd.Series:
    return pd.Series(values.without_sentinels(numbers, conventions.missing), index=like.index, copy=False)


def type_columns(
    frame: pd.DataFrame, given: Conventions, text: Collection[str], setting: str, delimiter: str | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the typed table, with its conventions attached, and notes by column.

    ``text`` names columns that stay text, as categoricals do. Messages put ``setting`` before an option.
    """
    frame = frame.set_axis(unique_names(frame.columns), axis=1)
    frame.attrs = {}
    conventions = find_conventions(frame.drop(columns=list(text)), given, delimiter, setting)
    typed, notes, strays = {}, {}, set(given.strays)
    for name, column in frame.items():
        if name in text or isinstance(column.dtype, pd.CategoricalDtype):
            typed[name] = values.as_text(column, given.missing)
            continue
        typed[name], note, words = _type_column(column, conventions, setting)
        strays |= {digest(value_key(word)) for word in words[:1000]}
        if note:
            notes[name] = note
    table = pd.DataFrame(typed, index=frame.index, copy=False)
    table.attrs["qsift_text"] = [name for name, column in typed.items() if kind_of(column) == "text"]
    return replace(conventions, strays=tuple(sorted(strays))).attach(table), notes
