"""Read a whole table into typed columns."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from qsift.config.dataset import ReadOptions
from qsift.data.names import fold, locate, quote, unique_names
from qsift.data.tables import values
from qsift.data.tables.columns import kind_of
from qsift.data.tables.formats import open_table
from qsift.data.tables.inference import infer_schema
from qsift.data.tables.schema import Conventions, Schema
from qsift.data.tables.source import TableFile, reading
from qsift.errors import QsiftError

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"}
#: How far a printed total may lie from the sum of the printed values, as a share of it.
_ROUNDING = 1e-3
#: A row of totals may also hold averages or counts. Beyond this many more of them than of sums, it is none.
_MOST_AVERAGES = 4
#: What ``unique_names`` calls a column whose name is blank or taken.
_MADE_UP_NAME = re.compile(r"column\d+|.*\.\d+")


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    schema: Schema
    #: What was assumed about the file, and, by name, about its columns.
    notes: list[str]
    column_notes: dict[str, str]
    #: The label's cells as the file has them. Which of them are missing depends on the classes.
    label_cells: pd.Series | None = None


def given_conventions(options: ReadOptions) -> Conventions:
    decimal = {"point": ".", "comma": ",", None: None}[options.decimal]
    return Conventions(decimal, options.day_first, options.missing)


def count_columns(path: Path, options: ReadOptions) -> int:
    """Return how many columns a table has. Of a text or Parquet file, only the top is read."""
    with reading(path):
        return len(open_table(path, options, "dataset.read.").names)


def open_within_limits(path: Path, options: ReadOptions, setting: str) -> TableFile:
    """``setting`` is what messages put before the name of a read option."""
    with reading(path):
        file = open_table(path, options, setting)
        file.check_limits()
    return file


def empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return the positions of the rows of bare separators that spreadsheets leave."""
    empty = np.arange(len(frame))
    is_text = [dtype.kind not in "fiubM" for dtype in frame.dtypes.tolist()]
    for place in np.argsort(is_text, kind="stable").tolist():  # Text takes longest, so it comes last.
        cells = frame.iloc[:, place] if len(empty) == len(frame) else frame.iloc[empty, place]
        empty = empty[values.is_blank(cells) if is_text[place] else pd.isna(cells.array)]
        if not empty.size:
            break
    return empty


def _repeated_headers(frame: pd.DataFrame) -> np.ndarray:
    """Return the positions of the rows that hold the columns' names, as in files that were joined."""
    names = [name for name in frame.columns.tolist() if not _MADE_UP_NAME.fullmatch(name)]
    if len(names) < 2 or any(dtype.kind == "f" for dtype in frame.dtypes.tolist()):
        return np.arange(0)
    rows = np.arange(len(frame))
    for name in names:
        cells = frame[name] if len(rows) == len(frame) else frame[name].iloc[rows]
        rows = rows[cells.str.strip('\ufeff" ').eq(name).to_numpy(bool)]
        if not rows.size:
            break
    return rows


def _ends_with_totals(raw: pd.DataFrame, typed: pd.DataFrame) -> bool:
    """Whether the last row holds the sums of most of its numbers, and by more than chance."""
    is_sum = []
    for _, column in typed.items():
        last = float(column.iloc[-1]) if kind_of(column) == "number" else 0.0
        if last and np.isfinite(last):
            above = column.to_numpy()[:-1]
            with np.errstate(all="ignore"):
                total = above.sum(dtype=float)
                total = np.nansum(above, dtype=float) if np.isnan(total) else total  # nansum copies the column
            adds_up = abs(total - last) <= _ROUNDING * abs(last)
            is_sum.append(bool(adds_up and np.count_nonzero(np.nan_to_num(above)) > 1))
        if len(is_sum) > 2 * sum(is_sum) + _MOST_AVERAGES:
            return False
    if not any(is_sum) or 2 * sum(is_sum) < len(is_sum):
        return False
    says_so = any(fold(cell).rstrip(":") in _TOTALS for cell in raw.iloc[-1].tolist())
    return says_so or bool(typed.iloc[-1].hasnans) or sum(is_sum) > 2


def load_table(
    file: TableFile, options: ReadOptions, setting: str, text: Sequence[str] = (), label: str | None = None
) -> Table:
    """Read and type an open file. The columns in ``text`` stay text."""
    given, where = given_conventions(options), quote(file.path.name)
    text = [*text, *file.text, *(file.names[i] for i in locate(options.text, file.names, f"{setting}text", where))]
    with reading(file.path):
        raw, parsed_with = file.read(text, given.decimal)
    notes = list(file.notes)
    if (empty := empty_rows(raw)).size:
        raw = raw.drop(index=raw.index[empty]).reset_index(drop=True)
        notes.append(f"Empty rows dropped: {len(empty):,}.")
    if file.delimiter and (headers := _repeated_headers(raw)).size:
        raw = raw.drop(index=raw.index[headers])  # The others keep their numbers, by which models record a split.
        notes.append(f"Rows that repeat the header dropped: {len(headers):,}.")
    if raw.empty:
        raise QsiftError(f"{where} has column names but no rows. Export it again.")
    table = infer_schema(raw, given, text, setting, file.delimiter, parsed_with)
    if _ends_with_totals(raw, table.frame):
        raw = raw.iloc[:-1]
        table = infer_schema(raw, given, text, setting, file.delimiter, parsed_with)
        notes.append("Dropped the last row, which holds the sums of the others.")
    return Table(table.frame, table.schema, notes, table.notes, raw[label] if label else None)


def read_table(source: str | PathLike[str] | pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Read a table's file, or a DataFrame, into columns of numbers, dates and text.

    The options are those of ``dataset.read``: ``delimiter``, ``decimal``, ``encoding``, ``header``,
    ``skip_rows``, ``skip_bad_lines``, ``day_first``, ``sheet``, ``missing`` and ``text``. Text that could be
    taken for numbers or dates is categorical. Dropped rows and values read as missing are reported as warnings.
    A DataFrame keeps its rows and index, and is not changed.
    """
    try:
        settings = ReadOptions(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise QsiftError(f"read_table: {fault['loc'][0]}={fault['input']!r}: {fault['msg']}.") from None
    if isinstance(source, pd.DataFrame):
        names = unique_names(source.columns)
        text = [names[position] for position in locate(settings.text, names, "text", "the DataFrame")]
        frame, schema, column_notes = infer_schema(
            source.set_axis(names, axis=1), given_conventions(settings), text, ""
        )
        table = Table(frame, schema, [], column_notes)
    else:
        table = load_table(open_within_limits(Path(source).expanduser(), settings, ""), settings, "")
    for note in [*table.notes, *table.column_notes.values()]:
        warnings.warn(note, stacklevel=2)
    return table.frame if isinstance(source, pd.DataFrame) else table.frame.reset_index(drop=True)
