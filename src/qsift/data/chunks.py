"""Stream a file of any length through ``qsift predict``."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.config.dataset import ReadOptions
from qsift.data import values
from qsift.data.columns import find_conventions, kind_of
from qsift.data.formats import open_table, reading
from qsift.data.image_files import holds_images, open_images
from qsift.data.names import quote
from qsift.data.output import write_chunks
from qsift.data.screening import identifier_reason, named_like_identifier
from qsift.data.tables import given_conventions, to_frame, without_empty_rows
from qsift.errors import QsiftError

__all__ = ["identifier_columns", "image_names", "read_chunks", "write_chunks"]

_CHUNK_BYTES = 1 << 25


def _gathered(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join small batches, so that the cost of each chunk's many calls is spread over enough rows."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def read_chunks(path: Path, options: ReadOptions | None = None) -> Iterator[pd.DataFrame | np.ndarray]:
    """Yield a table as DataFrames, or images as stacks, in file order and bounded memory.

    Columns of a text file stay exactly as typed, so that ids keep their zeros and only the columns a model
    needs are ever parsed: ``TableEncoder.transform`` does that, by the conventions in each chunk's ``attrs``.
    A chunk's index counts the file's rows from 0. Empty rows are skipped.
    """
    if holds_images(path):
        yield from open_images(path, labelled=False).stacks()
        return
    options = options or ReadOptions()
    conventions, start = given_conventions(options), 0
    with reading(path):
        file = open_table(path, options, "read.")
        for table in _gathered(file.batches()):
            chunk = without_empty_rows(to_frame(table))
            if chunk.empty:
                continue
            if not start:
                conventions = find_conventions(chunk, conventions, file.delimiter)
            chunk.index = pd.RangeIndex(start, start + len(chunk))
            start += len(chunk)
            yield conventions.attach(chunk)
    if not start:
        raise QsiftError(f"{quote(path.name)} has column names but no rows. Export it again.")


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
