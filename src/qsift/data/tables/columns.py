"""One column of a schema: its type, how it is written, and the strict reading of its cells."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
import pandas as pd

from qsift.data.names import digest, value_key
from qsift.data.tables import dates, values
from qsift.data.tables.categories import GAP

Kind = Literal["number", "text", "date"]

#: How many zeros a code such as ``1.10`` may have lost by being read as a number.
_LOST_ZEROS = range(4)


def kind_of(column: pd.Series) -> Kind:
    """Return the kind of a typed column."""
    return "number" if column.dtype.kind in "fiub" else "date" if column.dtype.kind == "M" else "text"


class Fault(IntEnum):
    """What is amiss with a cell. Each reading returns one for each row, and 0 where all is well."""

    #: The number was read all the same, because it can only have the other decimal mark.
    OTHER_MARK = 1
    NO_NUMBER = 2
    UNCLEAR_MARK = 3
    NO_DATE = 4
    UNCLEAR_ORDER = 5
    OTHER_ORDER = 6
    NO_CATEGORY = 7
    UNCLEAR_CODE = 8


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    #: Whether a missing value is accepted.
    may_be_missing: bool = False
    decimal: str = "."
    #: Whether the other mark parts thousands. If it never did in training, a cell such as ``1,234`` is unclear.
    has_thousands: bool = False
    #: The order of ``01/02/2024``; None if training did not show it.
    day_first: bool | None = None
    #: The order of ``01.02.2024``, which only the user's word can turn round.
    dotted_day_first: bool = True
    #: The user's own spellings of a missing value.
    missing: tuple[str, ...] = ()
    #: Digests of the words that stood among the training numbers or dates, and count as missing.
    strays: tuple[int, ...] = ()

    def read_numbers(self, raw: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers, with NaN for a missing or faulty cell, and the faults."""
        cells, faults = values.cells_by_type(raw), np.zeros(len(raw), np.int8)
        numbers = np.full(len(raw), np.nan) if cells.text is None else self._parse_numbers(cells.text, faults)
        if cells.numbers is not None:
            numbers = np.fmax(numbers, cells.numbers)
        if cells.moments is not None:
            faults[~np.isnat(cells.moments)] = Fault.NO_NUMBER
        return values.without_sentinels(numbers, self.missing), faults

    def _parse_numbers(self, text: pd.Series, faults: np.ndarray) -> np.ndarray:
        plain = values.plain_numbers(text, self.decimal)
        if plain is not None and np.count_nonzero(np.isfinite(plain)) == text.count():
            return plain
        text, other_mark = values.as_text(text, self.missing), values.OTHER_MARK[self.decimal]
        numbers = values.parse_numbers(text, self.decimal).copy()
        if not self.has_thousands:
            marked = np.flatnonzero(text.str.contains(other_mark, regex=False))
            faults[marked[self.reads_two_ways(text.iloc[marked])]] = Fault.UNCLEAR_MARK
        unread = self._without_strays(text, np.isnan(numbers))
        if unread.size:
            numbers[unread] = values.parse_numbers(text.iloc[unread], other_mark)
            faults[unread] = np.where(np.isnan(numbers[unread]), Fault.NO_NUMBER, Fault.OTHER_MARK)
        return numbers

    def reads_two_ways(self, raw: pd.Series) -> np.ndarray:
        """Mark the cells of text that are one number with a decimal point, and another with a decimal comma."""
        text = values.cells_by_type(raw).text
        if text is None or text.empty:
            return np.zeros(len(raw), bool)
        text = values.as_text(text, self.missing)
        with_point, with_comma = (values.parse_numbers(text, mark) for mark in ".,")
        return np.fmin(with_point, with_comma) < np.fmax(with_point, with_comma)

    def read_dates(self, raw: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the moments, with NaT for a missing or faulty cell, and the faults."""
        cells, faults = values.cells_by_type(raw), np.zeros(len(raw), np.int8)
        moments = np.full(len(raw), dates.NO_MOMENT) if cells.text is None else self._parse_dates(cells.text, faults)
        if cells.moments is not None:
            moments = np.fmax(moments, cells.moments)
        if cells.numbers is not None:
            numbers = values.without_sentinels(cells.numbers, self.missing)
            moments = np.fmax(moments, dates.from_serials(numbers))
            faults[np.isnat(moments) & ~np.isnan(numbers)] = Fault.NO_DATE
        return moments, faults

    def _parse_dates(self, text: pd.Series, faults: np.ndarray) -> np.ndarray:
        if not self.missing and (plain := dates.plain_dates(text)) is not None:
            return plain
        text = values.as_text(text, self.missing)
        found = dates.Dates(text)
        moments = found.read(self.day_first, self.dotted_day_first)
        unread = self._without_strays(text, np.isnat(moments))
        if unread.size:
            moments[unread] = dates.from_serials(values.parse_numbers(text.iloc[unread].str.replace(",", "."), "."))
            unread = unread[np.isnat(moments[unread])]
            wrong_order = Fault.UNCLEAR_ORDER if self.day_first is None else Fault.OTHER_ORDER
            faults[unread] = np.where(found.readable[unread], wrong_order, Fault.NO_DATE)
        return moments

    def _without_strays(self, text: pd.Series, unread: np.ndarray) -> np.ndarray:
        """Return the positions of the unread cells that are neither missing nor known to stand for that."""
        rows = np.flatnonzero(unread & text.notna().to_numpy())
        if not (self.strays and rows.size):
            return rows
        codes, words = pd.factorize(text.iloc[rows])
        return rows[~np.isin([digest(value_key(word)) for word in words], self.strays)[codes]]

    def read_categories(self, raw: pd.Series, known: Collection[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's category as a digest, and the faults.

        Another reader may have made the float 1.1 of the code ``1.10``, or treated single quotes otherwise.
        Such a cell is the one ``known`` category that it can stand for.
        """
        if raw.dtype == object:  # As pairs, so that the float 1.1 and the text "1.1" stay apart.
            codes, cells = pd.factorize(raw.map(lambda cell: (str(cell), isinstance(cell, float))))
            words = cells.tolist()
        else:
            text = raw if isinstance(raw.dtype, pd.StringDtype | pd.CategoricalDtype) else raw.astype("str")
            codes, cells = text.array.factorize()
            words = [(str(cell), raw.dtype.kind == "f") for cell in cells.tolist()]
        gaps = values.missing_keys(self.missing)
        found = [_category(value_key(word), was_float, known, gaps) for word, was_float in words]
        digests, faults = zip(*found, (GAP, Fault.NO_CATEGORY), strict=True)
        return np.array(digests, np.int64)[codes], np.array(faults, np.int8)[codes]


def _category(key: str, was_float: bool, known: Collection[int], gaps: set[str]) -> tuple[int, int]:
    if key in gaps:
        return GAP, Fault.NO_CATEGORY
    own = digest(key)
    if was_float and "." in key:
        spellings = [key + "0" * zeros for zeros in _LOST_ZEROS]
    elif own in known:
        return own, 0
    else:
        spellings = [value_key(key[1:-1]) if key[0] == key[-1] == "'" else f"'{key}'"]
    matches = [found for found in map(digest, spellings) if found in known] or [own]
    return matches[0], Fault.UNCLEAR_CODE if len(matches) > 1 else 0


def spoilt_as_numbers(categories: pd.Index) -> bool:
    """Whether ``read_categories`` could mistake some of these codes, such as 1.1 and 1.10, if they came as floats."""
    numbers = pd.to_numeric(categories, errors="coerce").to_numpy(float)
    codes = {value_key(word): number for word, number in zip(categories, numbers, strict=True) if np.isfinite(number)}
    known = set(map(digest, codes))
    return any(_category(value_key(number), True, known, set()) != (digest(key), 0) for key, number in codes.items())
