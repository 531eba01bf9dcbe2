"""Stream a file of any length through ``qsift predict``."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import repeat, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.config.dataset import ReadOptions
from qsift.data.images.files import holds_images, open_images
from qsift.data.names import fold
from qsift.data.tables.columns import find_conventions
from qsift.data.tables.formats import ParquetTable, open_table, reading
from qsift.data.tables.read import data_rows, file_notes, given_conventions, to_frame
from qsift.threads import map_ahead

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
        tables = _gathered(file.batches())
        # The next chunk is parsed on another core while this one is used.
        for table, last in takewhile(bool, map_ahead(partial(next, tables), repeat(None), 1)):
            # Parquet has no stray separators: a row of nulls is a row.
            chunk = to_frame(table) if isinstance(file, ParquetTable) else data_rows(to_frame(table), dropped, last)
            if chunk.empty:
                continue
            if not start:
                codes = [name for name in file.names if fold(name) in map(fold, options.text)]
                conventions = find_conventions(chunk.drop(columns=codes), conventions, file.delimiter)
            chunk.index = pd.RangeIndex(start, start + len(chunk))
            start += len(chunk)
            yield conventions.attach(chunk)
    notes += file_notes(file, dropped, start, path)


def image_names(path: Path) -> list[str] | None:
    """Return the file name of each picture that ``read_chunks`` yields; None for arrays and tables."""
    return open_images(path, labelled=False).names if holds_images(path) else None
