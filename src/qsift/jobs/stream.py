"""Reading a file of any length for a model, chunk by chunk, as ``predict`` and ``evaluate`` both do."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from qsift.config.dataset import ReadOptions
from qsift.data.chunks import ImageChunks, TableChunks
from qsift.data.images.files import holds_images, holds_pictures
from qsift.data.names import listing
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.problems import Problem, Problems, refuse_if_many
from qsift.data.tables.read import empty_rows, given_conventions
from qsift.errors import QsiftError
from qsift.evaluation.drift import DriftWatch
from qsift.models.model import Model
from qsift.threads import map_ahead

#: Each holds a chunk in memory, and one reader cannot feed more.
_MOST_THREADS = 4

Chunks = TableChunks | ImageChunks
Rows: TypeAlias = pd.DataFrame | np.ndarray
Result = TypeVar("Result")


@dataclass
class Tally:
    """The rows so far. Rows of bare separators, which spreadsheets leave, have no score but never stop the job."""

    rows: int = 0
    unusable: int = 0
    empty: int = 0
    #: The first row, other than an empty one, that has a problem.
    first: tuple[int, Problem] | None = None

    def add(self, chunk: Rows, problems: Problems) -> None:
        if isinstance(chunk, pd.DataFrame) and problems:
            positions = np.array(sorted(problems))
            filled = np.delete(positions, empty_rows(chunk.iloc[positions])).tolist()
            self.unusable += len(positions)
            self.empty += len(positions) - len(filled)
            if filled and self.first is None:
                self.first = self.rows + filled[0] + 1, problems[filled[0]]
        self.rows += len(chunk)

    def refuse_if_many(self) -> None:
        if self.first:
            refuse_if_many(self.unusable - self.empty, self.rows - self.empty, self.first)

    def describe_unusable(self, fate: str) -> str:
        text = f"{self.unusable:,} of the rows. {fate}"
        return f"{text}\nThe first is {self.first[1].describe(self.first[0])}" if self.first else text


def reading_as(model: Model, read: ReadOptions) -> Model:
    """Return the model that reads numbers and dates as the user says that this file writes them."""
    if not isinstance(model.encoder, TableEncoder):
        return model
    return replace(model, encoder=model.encoder.with_schema(model.encoder.schema.overruled(given_conventions(read))))


def open_input(path: Path, read: ReadOptions, model: Model) -> Chunks:
    if not model.columns and holds_images(path):
        return ImageChunks(path)
    if model.columns and holds_pictures(path):
        raise QsiftError(f"input: {path} holds images, but the model needs a table with {listing(model.columns)}.")
    return TableChunks(path, read, model.columns)  # A table's rows may also be flat images.


def placed(chunks: Iterable[Rows]) -> Iterator[tuple[int, Rows]]:
    """Yield each chunk with the position of its first row."""
    start = 0
    for chunk in chunks:
        yield start, chunk
        start += len(chunk)


def in_threads(work: Callable[[int, Rows], Result], chunks: Iterable[Rows]) -> Iterator[Result]:
    """Yield, in order, what ``work`` makes of each chunk's position and rows."""
    threads = min(cpu_count(), _MOST_THREADS)
    with threadpool_limits(cpu_count() // threads, "blas"):
        yield from map_ahead(lambda item: work(*item), placed(chunks), threads)


def bad_lines(source: Chunks, start: int, rows: int) -> Problems:
    """Take from ``source`` the problems of a chunk's lines that could not be parsed."""
    if not (isinstance(source, TableChunks) and source.bad_lines):
        return {}
    return {row: problem for row in range(rows) if (problem := source.bad_lines.pop(start + row, None))}


def encode_chunk(model: Model, start: int, chunk: Rows, drift: DriftWatch) -> tuple[np.ndarray, Problems]:
    """Do what `Model.encode` does, and show the columns to ``drift`` on the way."""
    return model.encode(chunk, partial(drift.add_columns, start))
