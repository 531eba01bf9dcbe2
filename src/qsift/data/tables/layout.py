"""Find the delimiter, the header and the first row of data from the top of a text file or sheet."""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.config.dataset import ReadOptions
from qsift.data.names import fold_name, unique_names
from qsift.data.tables import dates, values

#: Rows that are looked at.
TOP_ROWS = 100
#: ``csv.Sniffer`` is slow on more characters than this.
_SNIFFED = 20_000
_YEARS = range(1901, 2100)
_SIMPLE_NUMBER = r"^-?\d+([.,]\d+)?$"


@dataclass(frozen=True)
class Layout:
    names: list[str]
    #: The position of the first row of data.
    start: int
    notes: list[str]


def find_delimiter(lines: list[str], expected: Collection[str] = ()) -> str:
    """The header settles it where a model's columns are ``expected``, so that no cell below has a say."""
    wanted = set(map(fold_name, expected))
    for line in lines if wanted else ():
        for mark in "\t;,|":
            if mark in line and wanted <= {fold_name(name.strip(' "\n')) for name in line.split(mark)}:
                return mark
    marks = [mark for mark in "\t;,|" if 2 * sum(mark in line for line in lines) > len(lines)]
    if len(marks) > 1:
        sniffer = csv.Sniffer()
        sniffer.preferred = marks  # In a tie the commas are decimal.
        with suppress(csv.Error):
            return sniffer.sniff("".join(lines)[:_SNIFFED], "".join(marks)).delimiter
    one_name = bool(lines) and not re.search(r"[\t;,|]", lines[0])
    if one_name and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:]):
        return "\t"  # One column, whose commas are decimal.
    if marks:
        return marks[0]
    # A space parts columns only where nothing else does: text is full of them.
    return " " if all(" " in line.strip() for line in lines) else ","


def find_quote(lines: list[str], delimiter: str) -> str:
    """Single quotes count if there are no double ones, each is closed, and they are common or enclose a delimiter."""
    text, mark = "".join(lines), re.escape(delimiter)
    if '"' in text or "'" not in text:
        return '"'
    opened = re.findall(rf"(?:^|{mark}) *'(.*?' *(?={mark}|$))?", text, re.MULTILINE)
    needed = 2 * len(opened) >= len(lines) or any(delimiter in cell.rstrip() for cell in opened)
    return "'" if needed and all(opened) else '"'


def find_layout(rows: list[list[str]], options: ReadOptions, expected: Collection[str] = ()) -> Layout:
    """Lay out the top rows, none of them blank, that follow ``options.skip_rows``.

    A model's ``expected`` columns point to the header without any guessing, and every row below it is data.
    """
    lengths = [len(row) for row in rows[len(rows) // 2 :]]
    width = max(lengths, key=lengths.count)
    header, start = _header_by_names(rows, width, expected) if expected else _header_by_types(rows, width)
    top = start if header is None else header
    if options.skip_rows is not None and top:  # The user has said where the table starts.
        header, top, start = 0, 0, 1
    if options.header is not None:
        header = top if options.header else None
    notes = [f"Rows of text above the table skipped: {top}."] if top else []
    if header is None:
        if options.header is None:
            notes.append(f"The file has no header, so its columns are named column0 to column{width - 1}.")
        return Layout(unique_names([""] * width), top, notes)
    if start == header + 2:
        notes.append("Skipped the row of units below the header.")
    else:
        start = header + 1
    names = rows[header]
    if len(names) == width - 1:
        ends_with_separator = not any(row[-1].strip() for row in rows[start:] if len(row) == width)
        if ends_with_separator:
            names = [*names, ""]
        elif all(len(row) != len(names) for row in rows[start:]) and len(rows) > start + 1:
            # R writes row names without a heading. A lone row with a value too many is more likely faulty.
            names = ["", *names]
    while len(names) > width and not names[-1].strip():
        names = names[:-1]
    return Layout(unique_names(names), start, notes)


def _header_by_names(rows: list[list[str]], width: int, expected: Collection[str]) -> tuple[int | None, int]:
    """Return the position of the row with most of the names, if any has one, and of the first row of data."""
    wanted = set(map(fold_name, expected))
    most, header = 0, None
    for position, row in enumerate(rows):
        found = len(wanted.intersection(map(fold_name, row)))
        if found > most:
            most, header = found, position
        if found == len(wanted):
            break
    if header is not None:
        return header, header + 1
    if all(re.fullmatch(r"column\d+", name) for name in expected):
        return None, next(position for position, row in enumerate(rows) if len(row) >= width)
    return _header_by_types(rows, width)  # so that the error can list the names that the file does have


def _header_by_types(rows: list[list[str]], width: int) -> tuple[int | None, int]:
    """Return the header's position, if there is one, and the position of the first row of data.

    Data begins with the first row that has values, not words, where the later rows have them. The header
    is the row above it with the most names, if they cover half of the columns: titles are sparser. A row of
    units may follow it.
    """
    cells, filled, valued = _classify(rows, width)
    words = filled & ~valued
    late = slice(len(rows) // 2, None)
    typed = 2 * valued[late].sum(axis=0) > filled[late].sum(axis=0)
    used_columns = max(1, np.count_nonzero(filled[late].any(axis=0)))
    full_width = np.array([len(row) >= width for row in rows])
    half_filled = 2 * filled.sum(axis=1) > used_columns
    is_data = full_width & half_filled & ~words[:, typed].any(axis=1)

    if not typed.any():  # With text alone, names show by not coming up again in their columns.
        start = int(is_data.argmax())
        repeated = (cells[start + 1 :] == cells[start]).any(axis=0) & filled[start]
        return (None, start) if 2 * repeated.sum() > used_columns else (start, start + 1)

    start = int(is_data.argmax()) if is_data.any() else len(rows)

    def comes_up_again(row: int, among: np.ndarray) -> bool:
        return bool(((cells[start:] == cells[row]) & among[row]).any())

    def is_spoilt_data(row: int) -> bool:
        return comes_up_again(row, words) and valued[row, typed].mean() > 0.5

    candidates = [row for row in range(start) if half_filled[row] and not is_spoilt_data(row)]
    if candidates:
        header = max(candidates, key=lambda row: len(set(cells[row, words[row]])))
        below = header + 1
        one_row_between = below + 1 == start < len(rows)
        units = one_row_between and typed.sum() > 1 and not valued[below].any() and not comes_up_again(below, filled)
        return header, start if units else below
    if is_data.any() and _counts_up(list(cells[start, valued[start]])):
        return start, start + 1
    return None, int((full_width & valued.any(axis=1)).argmax())


def _classify(rows: list[list[str]], width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cells, which of them are filled, and which hold a number or a date."""
    flat = [cell.strip() for row in rows for cell in (row + [""] * width)[:width]]
    text = values.as_text(pd.Series(pa.array(flat, pa.large_string()), dtype="str"))
    filled = text.notna().to_numpy()
    valued = values.matches(values.as_array(text), _SIMPLE_NUMBER)
    others = np.flatnonzero(filled & ~valued)
    if values.may_hold_values(text.iloc[others]):
        valued[others] = dates.looks_like_date(text.iloc[others])
        for mark in ".,":
            others = others[~valued[others]]
            valued[others] = ~np.isnan(values.parse_numbers(text.iloc[others], mark))
    shape = len(rows), width
    return np.array(flat, object).reshape(shape), filled.reshape(shape), valued.reshape(shape)


def _counts_up(cells: list[str]) -> bool:
    """Whether these numbers are names after all: pandas' default ones, or years."""
    first = int(cells[0]) if len(cells) > 2 and cells[0].isdecimal() else -1
    return (first == 0 or first in _YEARS) and cells == [str(first + step) for step in range(len(cells))]
