"""Tell missing values, numbers and text apart. What a cell becomes never depends on the cells around it."""

import re
from collections.abc import Collection
from datetime import date, timedelta
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from qsift.data.names import value_key
from qsift.data.tables.dates import as_moments

#: Spellings of a missing value, in lower case.
MISSING = frozenset(["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n", "none", "?", "-"])
OTHER_MARK = {".": ",", ",": "."}
#: A cast that fails is slow, and most fail at once, so this many cells are tried first.
_TRIAL_CELLS = 16
#: In UTF-8, every byte of a character that is not ASCII is at least this.
_BEYOND_ASCII = 128
_STR = pd.StringDtype("pyarrow", np.nan)

#: Codes that are also words or common prefixes, such as TRY, are left out. U+20A0 to U+20C0 are currency signs.
_CURRENCY = (
    "(?:us|ca?|au?|nz|hk|mx|nt|r|s)?[$]|[£¥฿\u20a0-\u20c0]|[ \u00a0](?:kr[.]?|zł|kč)$"
    "|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|hkd|sgd|krw|brl|mxn|zar|sek|nok|dkk|pln|czk|huf"
)
#: A space of no width, and the marks of writing direction that locales put around a number.
_INVISIBLE = "[\u200b\u200e\u200f]"
_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})(?:{mark}\d*)?|{mark}\d+)"
_NUMBERS = {
    ".": _NUMBER.format(group=",", mark=r"\.") + r"(?:e[+-]?\d+)?",
    ",": _NUMBER.format(group=".", mark=",") + r"(?:e[+-]?\d+)?",
}
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
#: A quick test that most text fails: a number has no letters but these.
_MAY_BE_NUMBER = rf"(?i)^(?:[^a-z]|e|{_CURRENCY}|true|false|inf|infinity)+$"


class Cells(NamedTuple):
    """A column's cells by the type that they came with. Each part is None, or as long as the column, with gaps."""

    numbers: np.ndarray | None = None
    moments: np.ndarray | None = None
    text: pd.Series | None = None


def cells_by_type(column: pd.Series) -> Cells:
    """Keep typed cells away from the parsers, even where they stand among text. A duration is its seconds."""
    if column.dtype.kind in "fiub":
        return Cells(numbers=column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "m":
        return Cells(numbers=column.dt.total_seconds().to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "M":
        return Cells(moments=as_moments(column).to_numpy())
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_decimal(column.dtype.pyarrow_dtype):
        # By way of its digits, because Arrow's direct cast may miss the nearest float.
        return Cells(numbers=plain_numbers(pa.array(column).cast(pa.large_string())))
    if column.dtype == "str":
        return Cells(text=column)
    objects = column.astype(object)
    if pd.api.types.infer_dtype(objects) == "string":
        return Cells(text=objects.astype("str"))
    objects = objects.map(lambda cell: cell.total_seconds() if isinstance(cell, timedelta) else cell).astype(object)
    is_number = np.array([isinstance(cell, Number | np.bool_) for cell in objects], bool)
    is_moment = np.array([isinstance(cell, date | np.datetime64) for cell in objects], bool)
    is_text = objects.notna().to_numpy() & ~is_number & ~is_moment
    return Cells(
        objects.where(is_number, np.nan).to_numpy(float) if is_number.any() else None,
        as_moments(objects.where(is_moment, None)).to_numpy() if is_moment.any() else None,
        objects.where(is_text).astype("str") if is_text.any() else None,
    )


def as_array(text: pd.Series) -> pa.Array:
    """Return the text in one piece, since Arrow compiles a pattern anew for each piece."""
    cells = pa.array(text, pa.large_string())
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def missing_keys(missing: tuple[str, ...]) -> set[str]:
    return {*MISSING, *map(value_key, missing), *(word.lower() for word in missing)}


def in_one_piece(text: pd.Series) -> pd.Series:
    """Return the same text as one array. Arrow joins the pieces anew for every selection of rows."""
    return _as_series(as_array(text), text)


def _as_series(cells: pa.Array, like: pd.Series) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(cells, dtype=_STR), like.index, name=like.name, copy=False)


def as_text(column: pd.Series, missing: tuple[str, ...] = (), spared: Collection[str] = ()) -> pd.Series:
    """Return trimmed text, with NaN for every spelling of a missing value but the ``spared`` ones.

    Most cells need no change, and their first and last bytes show that much faster than trimming and comparing do.
    """
    cells, keys = as_array(column.astype("str")), missing_keys(missing).difference(spared)
    first, last, is_empty = _outer_bytes(cells)
    if _may_be_space(first).any() or _may_be_space(last).any():
        cells = pc.utf8_trim_whitespace(cells)
        first, last, is_empty = _outer_bytes(cells)
    initials = b"".join(key.encode()[:1] for key in keys)
    starts_a_gap = np.arange(256) >= _BEYOND_ASCII
    starts_a_gap[list(initials + initials.upper())] = True
    suspect = starts_a_gap.take(first) | is_empty
    if suspect.any():
        gaps = suspect.copy()
        gaps[suspect] = pc.is_in(pc.utf8_lower(cells.filter(suspect)), pa.array(keys)).to_numpy(zero_copy_only=False)
        cells = pc.if_else(gaps, None, cells) if gaps.any() else cells
    return _as_series(cells, column)


def as_categories(column: pd.Series, missing: tuple[str, ...], spared: Collection[str] = ()) -> pd.Series:
    """Return ``as_text`` as a categorical, working on the distinct values alone."""
    codes, cells = pd.factorize(column.astype("str") if column.dtype == object else column)
    words = pd.Categorical(as_text(pd.Series(cells), missing, spared))
    return pd.Series(words.take(codes, allow_fill=True), column.index, name=column.name)


def is_blank(column: pd.Series) -> np.ndarray:
    """Mark the cells that hold nothing, or only spaces."""
    cells = pa.array(column.astype("str"), pa.large_string())
    blank = pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells))
    return blank.fill_null(True).to_numpy(zero_copy_only=False)


def _may_be_space(letters: np.ndarray) -> np.ndarray:
    return (letters <= ord(" ")) | (letters >= _BEYOND_ASCII)


def _outer_bytes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each cell's first byte, its last byte, and whether it is empty, in which case those are a neighbour's."""
    _, offsets, content = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    starts, ends, letters = bounds[:-1], bounds[1:], np.frombuffer(content or b" ", np.uint8)
    return letters.take(starts, mode="clip"), letters.take(ends - 1, mode="clip"), starts == ends


def without_sentinels(numbers: np.ndarray, missing: tuple[str, ...]) -> np.ndarray:
    """Put NaN for the numbers, such as -999, that the user has declared missing."""
    sentinels = [float(word) for word in missing if re.fullmatch(r"[+-]?\d+(\.\d*)?(e[+-]?\d+)?", word)]
    return np.where(np.isin(numbers, sentinels), np.nan, numbers) if sentinels else numbers


def plain_numbers(text: pd.Series | pa.Array | list[str], decimal: str = ".", whole: bool = False) -> np.ndarray | None:
    """The fast path: the column's values if every one is written as a program would write it."""

    def cast(cells: pa.Array) -> pa.Array:
        if whole:
            return cells.cast(pa.int64())
        if decimal == ",":  # A point is then no decimal mark, and the "x" makes the cast fail.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
        return cells.cast(pa.float64())

    cells = text if isinstance(text, pa.Array | pa.ChunkedArray) else pa.array(text, pa.large_string())
    try:
        if len(cells) > _TRIAL_CELLS:
            cast(cells[:_TRIAL_CELLS])
        return cast(cells).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """Read ``as_text``'s output as people write numbers; NaN where a value is none.

    Groups of digits must be whole, so ``1,5`` is no number when the decimal mark is a point.
    """
    if (plain := plain_numbers(text, decimal)) is not None:
        return plain
    cells, numbers = as_array(text), np.full(len(text), np.nan)
    simple = matches(cells, rf"^-?\d+(?:[{decimal}]\d+)?$")
    numbers[simple] = plain_numbers(cells.filter(simple), decimal)
    others = np.flatnonzero(~simple)
    spelt = others[matches(cells.take(others), _MAY_BE_NUMBER)]
    if spelt.size:
        codes, words = pd.factorize(cells.take(spelt).to_pandas())
        numbers[spelt] = _spelt_numbers(pd.Series(words), decimal)[codes]
    return numbers


def _spelt_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """Read thousands separators, currencies, percentages, accountants' signs, and words such as ``true``."""
    named = np.array([_WORDS.get(word.lower(), np.nan) for word in text.iloc[: len(_WORDS)].tolist()])
    if len(named) == len(text) and not np.isnan(named).any():  # a column of true and false, without the patterns' cost
        return named
    if (wide := text.str.contains("[\uff10-\uff19]")).any():  # full-width digits
        text = text.mask(wide, text[wide].str.normalize("NFKC"))
    text = text.str.lower().str.replace("[\u00a0\u202f\u2009\u2019]", " ", regex=True)
    text = text.str.replace("[\u2212\u2013]", "-", regex=True)
    text = text.str.replace(_INVISIBLE, "", regex=True).str.replace('^="(.*)"$', r"\1", regex=True)  # Excel's ="007"
    percent = text.str.endswith("%").to_numpy(bool)
    bare = text.str.replace(rf" ?(?:{_CURRENCY}) ?| ?%$|^'|'$", "", regex=True)
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)
    valid = bare.str.fullmatch(_NUMBERS[decimal]).to_numpy(bool)
    digits = bare[valid].str.replace(f"[{OTHER_MARK[decimal]} ']", "", regex=True).str.replace(",", ".")
    numbers = np.full(len(text), np.nan)
    numbers[valid] = plain_numbers(digits)
    numbers[percent] /= 100
    words = text.isin(list(_WORDS)).to_numpy()
    numbers[words] = text[words].map(_WORDS).to_numpy(float)
    return numbers


def may_hold_values(text: pd.Series) -> bool:
    """A quick test that plain words fail: a number or a date has a digit, or is a word such as ``true``."""
    return bool(matches(as_array(text), "(?i)[0-9\uff10-\uff19∞]|true|false|inf|nan").any())


def looks_like_measure(text: pd.Series) -> np.ndarray:
    """Mark the values that are a number and a unit, such as ``12 kg``."""
    return matches(as_array(text), r"^[+-]?\d[\d.,]* ?[^\d\s]{1,8}$")
