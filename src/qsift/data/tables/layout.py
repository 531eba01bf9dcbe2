"""Find the header and the first row of data among the top rows of a text file or sheet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from qsift.config.dataset import ReadOptions
from qsift.data.names import unique_names
from qsift.data.tables import values

#: Rows that are looked at.
TOP_ROWS = 100


@dataclass(frozen=True)
class Layout:
    names: list[str]
    #: The position of the first row of data.
    start: int
    notes: list[str]


def _classify(rows: list[list[str]], width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cells, which of them are filled, and which hold a number or a date."""
    cells = np.array([[cell.strip() for cell in (row + [""] * width)[:width]] for row in rows], dtype=object)
    codes, words = pd.factorize(cells.ravel())
    text = values.as_text(pd.Series(words, dtype="str"))
    valued = ~np.isnan(values.parse_numbers(text, "."))
    rest = text[~valued]
    valued[~valued] = ~np.isnan(values.parse_numbers(rest, ",")) | values.looks_like_date(rest)
    return cells, text.notna().to_numpy()[codes].reshape(cells.shape), valued[codes].reshape(cells.shape)


def _counts_up(cells: list[str]) -> bool:
    """Whether these numbers are names after all: pandas' default ones, or years."""
    first = int(cells[0]) if len(cells) > 2 and cells[0].isdecimal() else -1
    return (first == 0 or 1900 < first < 2100) and cells == [str(first + step) for step in range(len(cells))]


def _find_header(rows: list[list[str]], width: int) -> tuple[int | None, int]:
    """Return the header's position, if there is one, and the position of the first row of data.

    Data begins with the first row that has values, not words, where the later rows have them. The header
    is the row above it with the most names, if they cover half of the columns: titles are sparser. A row of
    units may follow it.
    """
    cells, filled, valued = _classify(rows, width)
    late = slice(len(rows) // 2, None)
    typed = 2 * valued[late].sum(axis=0) > filled[late].sum(axis=0)
    words = filled & ~valued
    used = max(1, np.count_nonzero(filled[late].any(axis=0)))
    full = np.array([len(row) >= width for row in rows])
    data = full & (2 * filled.sum(axis=1) > used) & ~words[:, typed].any(axis=1)
    start = int(data.argmax()) if data.any() else len(rows)
    if typed.any():
        names = [len(set(cells[row, words[row]])) for row in range(start)]
        # A row of data with one spoilt number is no header: it has other numbers, and its words come up again.
        familiar = [((cells[start:] == cells[row]) & words[row]).any() for row in range(start)]
        spoilt = [familiar[row] and valued[row, typed].mean() > 0.5 for row in range(start)]
        candidates = [row for row in range(start) if 2 * filled[row].sum() > used and not spoilt[row]]
        if candidates:
            header = max(candidates, key=lambda row: names[row])
            below = header + 1
            units = below + 1 == start < len(rows) and typed.sum() > 1 and not valued[below].any()
            units = units and not ((cells[start:] == cells[below]) & filled[below]).any()
            return header, start if units else below
        if data.any() and _counts_up(list(cells[start, valued[start]])):
            return start, start + 1
        return None, int((full & valued.any(axis=1)).argmax())
    # With text alone, names show by not coming up again in their columns.
    start = start if data.any() else 0
    repeated = (cells[start + 1 :] == cells[start]).any(axis=0) & filled[start]
    return (None, start) if 2 * repeated.sum() > used else (start, start + 1)


def find_layout(rows: list[list[str]], options: ReadOptions) -> Layout:
    """Lay out the top rows, none of them blank, that follow ``options.skip_rows``."""
    lengths = [len(row) for row in rows[len(rows) // 2 :]]
    width = max(lengths, key=lengths.count)
    header, start = _find_header(rows, width)
    top = start if header is None else header
    if options.skip_rows is not None:
        header, top, start = (0 if start else None), 0, start if header == 0 else 1
    if options.header is not None:
        header = top if options.header else None
    notes = [f"Skipped {top} row{'s' * (top > 1)} of text above the table."] if top else []
    if header is None:
        if options.header is None:
            notes.append(f"The file has no header, so its columns are named column0 to column{width - 1}.")
        return Layout(unique_names([""] * width), top, notes)
    if start == header + 2:
        notes.append("Skipped the row of units below the header.")
    else:
        start = header + 1
    names = rows[header]
    if len(names) == width - 1:  # a separator ends each row, or R wrote row names
        spare = not any(row[-1].strip() for row in rows[header + 1 :])
        names = [*names, ""] if spare else ["", *names]
    while len(names) > width and not names[-1].strip():
        names = names[:-1]
    return Layout(unique_names(names), start, notes)
