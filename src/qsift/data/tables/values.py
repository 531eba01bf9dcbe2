"""Read a column of text as numbers or dates. The file readers and saved models share these rules."""

import re
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format
from pyarrow import compute as pc

from qsift.data.names import value_key

#: Spellings of a missing value, in lower case.
MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n", "none", "?", "-")

_CURRENCY = "[$€£¥₹]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud"
_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})(?:{mark}\d*)?|{mark}\d+)"
_NUMBERS = {
    ".": _NUMBER.format(group=",", mark=r"\.") + r"(?:e[+-]?\d+)?",
    ",": _NUMBER.format(group=".", mark=",") + r"(?:e[+-]?\d+)?",
}
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = r"(\d{1,2})([/.-]) ?(\d{1,2})[/.-] ?(?:\d{4}|\d{2})"
_CLOCK = r"(?:,?[ t]+\d{1,2}:\d\d.*)?"
_DATE = (
    rf"(?:\d{{4}}[/.-]\d{{1,2}}[/.-]\d{{1,2}}|{_DAY_AND_MONTH}|(?:[a-z]+day,? |[a-z]{{3}}, )?"
    rf"(?:\d{{1,2}}\.?[ /-]?{_MONTH}[ /-]?|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? )(?:\d{{4}}|\d{{2}})){_CLOCK}"
)


@dataclass(frozen=True)
class Conventions:
    """How a table writes its values; ``None`` where it does not show. They travel in ``DataFrame.attrs``."""

    decimal: str | None = None
    day_first: bool | None = None
    #: The user's own spellings of a missing value.
    missing: tuple[str, ...] = ()
    #: Digests of the words that stood among numbers or dates and were read as missing.
    strays: tuple[int, ...] = ()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Conventions":
        return cls(
            state.get("decimal"),
            state.get("day_first"),
            tuple(state.get("missing", ())),
            tuple(state.get("strays", ())),
        )

    def to_state(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Conventions":
        return cls.from_state(frame.attrs.get("qsift", {}))

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs["qsift"] = self.to_state()
        return frame


def missing_keys(missing: tuple[str, ...]) -> set[str]:
    return {*MISSING, *map(value_key, missing), *(word.lower() for word in missing)}


def as_text(column: pd.Series, missing: tuple[str, ...] = ()) -> pd.Series:
    """Return trimmed text, with NaN for every spelling of a missing value."""
    text, keys = column.astype("str").str.strip(), missing_keys(missing)
    short = text.str.len().to_numpy() <= max(map(len, keys))
    words = text[short].drop_duplicates()
    spellings = words[words.str.lower().isin(keys)].tolist()
    return text.mask(text.isin(spellings)) if spellings else text


def as_written(column: pd.Series, decimal: str | None) -> pd.Series:
    """Return a column as text. Floats that stand among its objects take the text's decimal mark."""
    if decimal == "," and column.dtype == object:
        column = column.map(lambda cell: str(cell).replace(".", ",") if isinstance(cell, float) else cell)
    return column if column.dtype == "str" else column.astype("str")


def without_sentinels(numbers: np.ndarray, missing: tuple[str, ...]) -> np.ndarray:
    """Put NaN for the numbers, such as -999, that the user has declared missing."""
    sentinels = [float(word) for word in missing if re.fullmatch(r"[+-]?\d+(\.\d*)?(e[+-]?\d+)?", word)]
    return np.where(np.isin(numbers, sentinels), np.nan, numbers) if sentinels else numbers


def plain_numbers(text: pd.Series | list[str], decimal: str | None = None, whole: bool = False) -> np.ndarray | None:
    """The fast path: the column's values if every one is written as a program would write it."""

    def cast(cells: pa.Array) -> pa.Array:
        if decimal == "," and not whole:
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
        return cells.cast(pa.float64())

    cells = pa.array(text, pa.large_string())
    try:
        first = cast(cells[:16])  # a failing cast is slow, and most fail at once
        if whole:
            cells[:16].cast(pa.int64())
        numbers = cells.cast(pa.int64()) if whole else first if len(cells) <= 16 else cast(cells)
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)


def plain_dates(text: pd.Series) -> pd.Series | None:
    """The fast path: the column's values if every one is ISO 8601 without a zone."""
    cells = pa.array(text, pa.large_string())
    try:
        cells[:16].cast(pa.timestamp("us"))
        return pd.Series(cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), index=text.index)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """Read ``as_text``'s output as people write numbers; NaN where a value is none.

    Groups of digits must be whole, so ``1,5`` is no number when the decimal mark is a point.
    """
    if (plain := plain_numbers(text, decimal)) is not None:
        return plain
    codes, words = pd.factorize(text)
    return np.append(_spelt_numbers(pd.Series(words), decimal), np.nan)[codes]


def _spelt_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    truths = [_WORDS.get(word.lower()) for word in text.iloc[:5].tolist()]
    if len(text) < 5 and None not in truths:
        return np.array(truths, float)
    if (wide := text.str.contains("[\uff10-\uff19]")).any():  # full-width digits
        text = text.mask(wide, text[wide].str.normalize("NFKC"))
    text = text.str.lower().str.replace("[\u00a0\u202f\u2009\u2019]", " ", regex=True)
    text = text.str.replace("[\u2212\u2013]", "-", regex=True)
    percent = text.str.endswith("%").to_numpy(bool)
    bare = text.str.replace(rf" ?(?:{_CURRENCY}) ?| ?%$|^'", "", regex=True)
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)
    valid = bare.str.fullmatch(_NUMBERS[decimal]).to_numpy(bool)
    digits = bare[valid].str.replace("[., ']".replace(decimal, ""), "", regex=True).str.replace(",", ".")
    numbers = np.full(len(text), np.nan)
    numbers[valid] = plain_numbers(digits)
    numbers[percent] /= 100
    words = text.isin(list(_WORDS)).to_numpy()
    numbers[words] = text[words].map(_WORDS).to_numpy(float)
    return numbers


def looks_like_measure(text: pd.Series) -> np.ndarray:
    """Mark the values that are a number and a unit, such as ``12 kg``."""
    return text.str.fullmatch(r"[+-]?\d[\d.,]* ?[^\d\s]{1,8}").to_numpy(bool)


def looks_like_date(text: pd.Series) -> np.ndarray:
    """Mark the values that hold a day, a month and a year."""
    return text.str.lower().str.fullmatch(_DATE).to_numpy(bool)


def day_orders(text: pd.Series) -> set[bool]:
    """Return the values of ``day_first`` that fit most dates of the column: both if nothing settles it."""
    days = text.dropna().str.slice(0, 12).drop_duplicates()
    parts = days.str.extract("^" + _DAY_AND_MONTH).dropna()
    for_day = (parts[0].astype(int).gt(12) | parts[1].eq(".")).sum()
    for_month = parts[2].astype(int).gt(12).sum()
    return {True, False} if for_day == for_month else {bool(for_day > for_month)}


def parse_dates(text: pd.Series, day_first: bool) -> pd.Series:
    """Read ``as_text``'s output as moments in UTC; NaT where a value is none, or has the other order."""
    if (plain := plain_dates(_year_first(text, day_first))) is not None:
        return plain
    codes, uniques = pd.factorize(text, use_na_sentinel=False)
    words = pd.Series(uniques, dtype="str")
    words = words.where(looks_like_date(words))
    if day_first:  # swapped here, because pandas treats the order as a mere hint
        words = words.str.replace(r"^(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?", r"\2/\1/", regex=True)
    words = words.mask(words.str.match(r"(?:1[3-9]|[2-9]\d)[/.-] ?\d{1,2}[/.-]"))
    known = words.dropna()
    moments = pd.Series(pd.NaT, index=words.index, dtype="datetime64[us]")
    for layout in ("ISO8601", guess_datetime_format(known.iloc[0]) if len(known) else None, "mixed"):
        if layout and len(left := known[moments[known.index].isna()]):
            moments[left.index] = as_moments(pd.to_datetime(left, format=layout, errors="coerce", utc=True))
    return pd.Series(moments.to_numpy()[codes], index=text.index)


def _year_first(text: pd.Series, day_first: bool) -> pd.Series:
    """Rewrite dates such as ``5/1/2024 9:30`` as ISO 8601, which is parsed many times faster."""
    order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    cells = pc.replace_substring_regex(pa.array(text, pa.large_string()), r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4})\b", order)
    return pd.Series(pc.replace_substring_regex(cells, r"([- :])(\d)\b", r"\10\2"), text.index, "str")


def as_moments(dates: pd.Series) -> pd.Series:
    """Return datetimes in UTC, without a zone, to the microsecond."""
    if isinstance(dates.dtype, pd.ArrowDtype):
        dates = pd.to_datetime(dates.astype(object), utc=True)
    return (dates.dt.tz_convert(None) if dates.dt.tz else dates).dt.as_unit("us")


def as_days(dates: pd.Series) -> np.ndarray:
    """Return days since 1970, with NaN for a missing date."""
    moments = dates.to_numpy() if isinstance(dates.dtype, np.dtype) else as_moments(dates).to_numpy()
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
