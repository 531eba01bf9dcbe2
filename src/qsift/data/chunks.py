"""Stream a file of any length through ``qsift predict``."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.config.dataset import ReadOptions
from qsift.data import values
from qsift.data.columns import find_conventions, kind_of
from qsift.data.formats import ParquetTable, open_table, reading
from qsift.data.image_files import holds_images, open_images
from qsift.data.output import write_chunks
from qsift.data.screening import identifier_reason, named_like_identifier
from qsift.data.tables import data_rows, file_notes, given_conventions, to_frame

__all__ = ["identifier_columns", "image_names", "read_chunks", "write_chunks"]

_CHUNK_BYTES = 1 << 25


def _gathered(batches: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, bool]]:
    """Join small batches, to spread the cost of each chunk's many calls. Say which chunk is the last."""
    held: list[pa.Table] = []
    for batch in batches:
        if sum(table.nbytes for table in held) >= _CHUNK_BYTES:
            yield pa.concat_tables(held), False
            held = []
        held.append(batch)
    if held:
        yield pa.concat_tables(held), True


def _one_ahead(tables: Iterator[tuple[pa.Table, bool]]) -> Iterator[tuple[pa.Table, bool]]:
    """Parse the next chunk on another core while this one is scored."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, tables, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, tables, None)
            yield chunk


def read_chunks(
    path: Path, options: ReadOptions | None = None, notes: list[str] | None = None
) -> Iterator[pd.DataFrame | np.ndarray]:
    """Yield a table as DataFrames, or images as stacks, in file order and bounded memory.

    Columns of a text file stay exactly as typed, so that ids keep their zeros and only the columns a model
    needs are ever parsed: ``TableEncoder.transform`` does that, by the conventions in each chunk's ``attrs``.
    A chunk's index counts the file's rows from 0. Once the file ends, ``notes`` is told what was assumed
    and dropped.
    """
    notes = [] if notes is None else notes
    if holds_images(path):
        images = open_images(path, labelled=False)
        yield from images.stacks()
        notes += images.notes
        return
    options = options or ReadOptions()
    conventions, start, dropped = given_conventions(options), 0, Counter[str]()
    with reading(path):
        file = open_table(path, options, "read.")
        for table, last in _one_ahead(_gathered(file.batches())):
            # Parquet has no stray separators: a row of nulls is a row.
            chunk = to_frame(table) if isinstance(file, ParquetTable) else data_rows(to_frame(table), dropped, last)
            if chunk.empty:
                continue
            if not start:
                conventions = find_conventions(chunk, conventions, file.delimiter)
            chunk.index = pd.RangeIndex(start, start + len(chunk))
            start += len(chunk)
            yield conventions.attach(chunk)
    notes += file_notes(file, dropped, start, path)


def image_names(path: Path) -> list[str] | None:
    """Return the file name of each picture that ``read_chunks`` yields; None for arrays and tables."""
    return open_images(path, labelled=False).names if holds_images(path) else None


def identifier_columns(chunk: pd.DataFrame) -> list[str]:
    """Return the columns that look like row numbers or identifiers, by their name or their values."""
    found = []
    for name, column in chunk.iloc[:10_000].items():
        if kind_of(column) == "text":
            text = values.as_text(column)
            numbers = np.fmax(*(values.parse_numbers(text, mark) for mark in ".,"))
            if values.looks_like_date(text).any():
                continue
            column = pd.Series(numbers) if 2 * np.count_nonzero(~np.isnan(numbers)) > text.count() else text
        elif kind_of(column) == "number":
            column = pd.Series(column.to_numpy(float, na_value=np.nan))
        whole = kind_of(column) == "text" or (kind_of(column) == "number" and not (column % 1).any())
        few = len(column) < 20 and whole and column.is_unique and named_like_identifier(name)
        if few or named_like_identifier(name, surely=True) or identifier_reason(name, column):
            found.append(name)
    return found
