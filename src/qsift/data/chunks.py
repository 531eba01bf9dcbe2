"""Stream a file of any length through ``qsift predict``."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.config.dataset import ReadOptions
from qsift.data.images.files import open_images
from qsift.data.names import quote
from qsift.data.tables.formats import open_table
from qsift.data.tables.source import reading
from qsift.errors import QsiftError


class TableChunks:
    """Every row of a table that has the ``expected`` columns, in file order and bounded memory.

    The cells of a text file stay exactly as typed, so that ids keep their zeros and only the columns that a
    model needs are ever parsed. A chunk's index counts the file's rows from 0.
    """

    def __init__(self, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        with reading(path):
            self._file = open_table(path, options, "read.", expected)
        self.names = self._file.names
        #: Both grow as the file is read: what was assumed, and the rows whose lines could not be parsed.
        self.notes, self.bad_lines = self._file.notes, self._file.bad_lines

    def __iter__(self) -> Iterator[pd.DataFrame]:
        start = 0
        with reading(self._file.path):
            for chunk in _read_ahead(self._file.chunks()):
                if len(chunk):
                    yield chunk.set_axis(pd.RangeIndex(start, start + len(chunk)))
                    start += len(chunk)
        if not start:
            raise QsiftError(f"{quote(self._file.path.name)} has column names but no rows. Export it again.")


def _read_ahead(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Parse the next chunk on another core while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


class ImageChunks:
    """Every image of a file or folder, as stacks."""

    def __init__(self, path: Path) -> None:
        self._images = open_images(path, labelled=False)
        #: The file name of each picture; None for arrays.
        self.files = self._images.names
        self.notes = self._images.notes

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._images.stacks()
