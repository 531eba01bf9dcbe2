"""Read a whole table into typed columns."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from qsift.config.dataset import ReadOptions
from qsift.data.limits import check_size
from qsift.data.names import fold, locate, quote, unique_names
from qsift.data.tables.columns import kind_of, type_columns
from qsift.data.tables.formats import TableFile, open_table, reading
from qsift.data.tables.values import Conventions
from qsift.errors import QsiftError

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"}


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    #: What was assumed about the file, and, by name, about its columns.
    notes: list[str]
    column_notes: dict[str, str]


def given_conventions(options: ReadOptions) -> Conventions:
    decimal = {"point": ".", "comma": ",", None: None}[options.decimal]
    return Conventions(decimal, options.day_first, options.missing)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert column by column, freeing ``table`` on the way. Whole numbers with gaps stay exact."""
    return table.to_pandas(
        ignore_metadata=True,
        date_as_object=False,
        split_blocks=True,
        self_destruct=True,
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None,
    )


def _empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return the positions of the rows of bare separators that spreadsheets leave."""
    empty = np.arange(len(frame))
    for _, column in frame.items():
        cells = column if len(empty) == len(frame) else column.iloc[empty]
        blank = cells.isna()
        if kind_of(column) == "text":
            blank |= cells.astype("str").str.strip().eq("")
        empty = empty[blank.to_numpy(bool)]
        if not empty.size:
            break
    return empty


def _ends_with_totals(frame: pd.DataFrame) -> bool:
    for _, column in frame.items():
        last = str(column.iloc[-1])
        if column.iloc[-1:].count() and last.strip():
            return fold(last).rstrip(":") in _TOTALS and column.eq(last).sum() == 1
    return False


def data_rows(frame: pd.DataFrame, dropped: Counter[str], last: bool = True) -> pd.DataFrame:
    """Drop empty rows and, from a file's ``last`` rows, one of totals. Count them in ``dropped``."""
    if (empty := _empty_rows(frame)).size:
        frame = frame.drop(index=frame.index[empty]).reset_index(drop=True)
        dropped["Empty rows dropped"] += len(empty)
    if last and len(frame) > 1 and _ends_with_totals(frame):
        frame = frame.iloc[:-1]
        dropped["Rows of totals dropped"] += 1
    return frame


def file_notes(file: TableFile, dropped: Counter[str], rows: int, path: Path) -> list[str]:
    """Say what was assumed and dropped in a file that has been read to its end."""
    if not rows:
        raise QsiftError(f"{quote(path.name)} has column names but no rows. Export it again.")
    return [*file.notes, *(f"{what}: {count:,}." for what, count in dropped.items())]


def open_within_limits(path: Path, options: ReadOptions, setting: str) -> TableFile:
    with reading(path):
        file = open_table(path, options, setting)
    check_size(path.name, file.rows, len(file.names))
    return file


def load_table(
    path: Path,
    options: ReadOptions,
    setting: str,
    text: Sequence[tuple[str, str]] = (),
    needed: Sequence[tuple[str, str]] = (),
) -> Table:
    """Read and type a file. ``setting`` is what messages put before the name of a read option.

    ``text`` and ``needed`` are (setting, column) pairs, checked before any row is read. The columns in
    ``text`` stay text.
    """
    given, where = given_conventions(options), quote(path.name)
    file = open_within_limits(path, options, setting)
    with reading(path):
        for key, name in needed:
            locate([name], file.names, key, where)
        text = [*text, *((setting + "text", name) for name in options.text)]
        as_text = [file.names[locate([name], file.names, key, where)[0]] for key, name in text]
        dropped: Counter[str] = Counter()
        table, decimal = file.read(as_text, given.decimal)
        frame = data_rows(to_frame(table), dropped)
    notes = file_notes(file, dropped, len(frame), path)
    frame, column_notes = type_columns(frame, replace(given, decimal=decimal), as_text, setting, file.delimiter)
    return Table(frame, notes, column_notes)


def read_table(source: str | PathLike[str] | pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or Excel file, or a DataFrame, into columns of numbers, dates and text.

    The options are those of ``dataset.read``: ``delimiter``, ``decimal``, ``encoding``, ``header``,
    ``skip_rows``, ``day_first``, ``sheet``, ``missing`` and ``text``. Dropped rows and values read as
    missing are reported as warnings. A DataFrame keeps its rows and index, and is not changed.
    """
    try:
        settings = ReadOptions(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise QsiftError(f"read_table: {fault['loc'][0]}={fault['input']!r}: {fault['msg']}.") from None
    if isinstance(source, pd.DataFrame):
        names = unique_names(source.columns)
        text = [names[position] for position in locate(settings.text, names, "text", "the DataFrame")]
        frame, column_notes = type_columns(source, given_conventions(settings), text, "")
        table = Table(frame, [], column_notes)
    else:
        table = load_table(Path(source).expanduser(), settings, "")
    for note in [*table.notes, *table.column_notes.values()]:
        warnings.warn(note, stacklevel=2)
    return table.frame
