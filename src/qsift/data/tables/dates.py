"""Read text as moments in UTC. What a cell becomes never depends on the cells around it."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

NO_MOMENT = np.datetime64("NaT", "us")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:\d{4}|\d{2})"
_YEAR_FIRST = r"\d{4}[/.年-]\d{1,2}[/.月-]\d{1,2}日?"
#: The one form that has two readings: the day may come first, or the month.
_YEAR_LAST = rf"\d{{1,2}}[/.-] ?\d{{1,2}}[/.-] ?{_YEAR}"
_NAMED_MONTH = (
    r"(?:[a-z]+day,? |[a-z]{3}, )?"
    rf"(?:\d{{1,2}}\.?[ /-]?{_MONTH}[ /-]?|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? ){_YEAR}"
)
#: The time of day, with what parts it from the day. The second form is that of SAS, Oracle, Db2 and web servers' logs.
_CLOCK = r",?[ t]+(?:\d{1,2}:\d\d.*|\d\d)|[ :-]\d\d?[:.]\d\d[:.]\d\d.*"
_DATE = rf"(?i)^(?P<day>{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH})(?P<clock>{_CLOCK})?$"
#: Tried in turn on a time of day. The last reads anything, but slowly.
_CLOCK_FORMATS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M:%S.%f %p", "%Y-%m-%d %I:%M %p", "mixed")
#: As in POSIX, the years 69 to 99 are in the twentieth century.
_FIRST_SHORT_YEAR = 1969
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
#: The days from 1927 to 2099. Numbers outside them are years, counts or another program's timestamps.
_SERIALS = (10_000, 73_050)


def plain_dates(text: pd.Series) -> np.ndarray | None:
    """The fast path: the column's values if every one is ISO 8601 without a zone."""
    cells = pa.array(text, pa.large_string())
    try:
        cells[:1].cast(pa.timestamp("us"))  # A cast that fails is slow, and most fail at once.
        return cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def looks_like_date(text: pd.Series) -> np.ndarray:
    """Mark the values that hold a day, a month and a year."""
    found = pc.match_substring_regex(pa.array(text, pa.large_string()), _DATE)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


class Dates:
    """A column of trimmed text, read both ways round. Where a cell has one reading only, the other is NaT.

    Days and times of day are parsed apart, since a long column has few distinct ones of each.
    """

    def __init__(self, text: pd.Series) -> None:
        parts = pc.extract_regex(pa.array(text, pa.large_string()), _DATE)
        day_codes, days = pd.factorize(pc.struct_field(parts, "day").to_pandas())
        clock_codes, clocks = pd.factorize(pc.struct_field(parts, "clock").to_pandas())
        times = np.append(_times_of_day(clocks), np.timedelta64("NaT"))[clock_codes]
        readings = np.array([*map(_readings, days.tolist()), (None, None)], "datetime64[D]")
        self.day_first: np.ndarray = readings[day_codes, 0] + times
        self.month_first: np.ndarray = readings[day_codes, 1] + times
        #: Cells such as ``05.02.2024``. Wherever dates are written so, the day comes first.
        self.dotted: np.ndarray = np.append(days.str.match(r"\d{1,2}\. ?\d"), False)[day_codes]

    def shown_order(self) -> bool | None:
        """Return whether more cells need the day first than the month; None if they do not settle it."""
        for_day = np.count_nonzero(np.isnat(self.month_first[~self.dotted]))
        for_month = np.count_nonzero(np.isnat(self.day_first[~self.dotted]))
        return None if for_day == for_month else bool(for_day > for_month)

    def read(self, day_first: bool | None, dotted_day_first: bool) -> np.ndarray:
        """Return the moments in this order. With no order, a cell is read only if that is certain."""
        if day_first is None:
            moments = np.fmax(self.day_first, self.month_first)
            moments[moments > np.fmin(self.day_first, self.month_first)] = NO_MOMENT
        else:
            moments = self.day_first if day_first else self.month_first
        return np.where(self.dotted, self.day_first if dotted_day_first else self.month_first, moments)

    @property
    def readable(self) -> np.ndarray:
        """Mark the cells that are a date in one order at least."""
        return ~(np.isnat(self.day_first) & np.isnat(self.month_first))


def _readings(text: str) -> tuple[date | None, date | None]:
    """Return the day that this is with the day first, and with the month first."""
    if re.fullmatch(_YEAR_LAST, text):
        first, second, digits = re.findall(r"\d+", text)
        year = int(digits) if len(digits) == 4 else _FIRST_SHORT_YEAR + (int(digits) - _FIRST_SHORT_YEAR) % 100
        return _day(year, int(second), int(first)), _day(year, int(first), int(second))
    day = None
    if re.fullmatch(_YEAR_FIRST, text):
        day = _day(*map(int, re.findall(r"\d+", text)))
    else:
        with suppress(ValueError):
            day = pd.Timestamp(text).date()
    return day, day


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _times_of_day(clocks: pd.Index) -> np.ndarray:
    """Return how long after midnight in UTC each time is."""
    midnight = "2000-01-01"
    clocks = clocks.str.lstrip(", tT:-").str.replace(r"^(\d+)\.(\d\d)\.", r"\1:\2:", regex=True)
    text = pd.Series(f"{midnight} " + clocks.where(clocks != "", "00:00"))
    plain = plain_dates(text)
    moments = np.full(len(text), NO_MOMENT) if plain is None else plain
    for layout in _CLOCK_FORMATS:
        if (unread := np.isnat(moments)).any():
            moments[unread] = as_moments(pd.to_datetime(text[unread], format=layout, errors="coerce", utc=True))
    return moments - np.datetime64(midnight, "us")


def from_serials(numbers: np.ndarray) -> np.ndarray:
    """Read a spreadsheet's day numbers, to the millisecond that it keeps; NaT for other numbers."""
    days = np.where((numbers >= _SERIALS[0]) & (numbers <= _SERIALS[1]), numbers, np.nan)
    return _SPREADSHEET_EPOCH + np.round(days * 86_400_000).astype("timedelta64[ms]")


def as_moments(dates: pd.Series) -> pd.Series:
    """Return typed dates in UTC, without a zone, to the microsecond."""
    if isinstance(dates.dtype, pd.ArrowDtype) or dates.dtype == object:
        dates = pd.to_datetime(dates.astype(object), utc=True)
    return (dates.dt.tz_convert(None) if dates.dt.tz else dates).dt.as_unit("us")


def as_days(dates: pd.Series | np.ndarray) -> np.ndarray:
    """Return days since 1970, with NaN for a missing date."""
    moments = np.asarray(dates if isinstance(dates.dtype, np.dtype) else as_moments(dates))
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
