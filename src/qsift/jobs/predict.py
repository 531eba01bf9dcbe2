"""The ``predict`` job: score a file of any length, chunk by chunk, with an output row for each input row."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from qsift.backends.interface import Backend
from qsift.backends.registry import open_backend
from qsift.config.jobs import PredictConfig
from qsift.data.chunks import ImageChunks, TableChunks
from qsift.data.images.files import holds_images, holds_pictures
from qsift.data.names import listing, locate
from qsift.data.output import check_ending, refuse_overwriting, write_chunks
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.problems import Problem, Problems, refuse_if_many
from qsift.data.tables.read import empty_rows, given_conventions
from qsift.data.tables.screening import identifier_columns
from qsift.errors import QsiftError
from qsift.models.model import Model, with_problems
from qsift.monitor import Monitor
from qsift.threads import map_ahead

#: Each holds a chunk in memory, and one reader cannot feed more.
_MOST_THREADS = 4

Chunks = TableChunks | ImageChunks
Rows: TypeAlias = pd.DataFrame | np.ndarray


@dataclass
class _Tally:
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

    def describe_unusable(self) -> str:
        text = f"{self.unusable:,} of the rows. They are flagged, and have the reason in the column problem."
        return f"{text}\nThe first is {self.first[1].describe(self.first[0])}" if self.first else text


def predict(config: PredictConfig, model: Model, monitor: Monitor) -> dict[str, str]:
    """Write a row of scores for each input row, in order, and return the summary."""
    check_ending(config.output)
    refuse_overwriting(config.output, [config.input])
    if config.explain:
        model.reasons()  # If the model has none, say so before anything is paid for.
    if isinstance(model.encoder, TableEncoder):
        schema = model.encoder.schema.overruled(given_conventions(config.read))
        model = replace(model, encoder=model.encoder.with_schema(schema))
    with open_backend(config, monitor) as backend:
        summary = _predict(config, model, monitor, backend)
        backend.forget()
    return summary


def _predict(config: PredictConfig, model: Model, monitor: Monitor, backend: Backend) -> dict[str, str]:
    started = time.perf_counter()
    source = _open(config, model)
    chunks = iter(source)
    first = next(chunks)
    kept = _kept_columns(first, config, model)
    scores = backend.score_file(model, _first_reading(config, model), config.seed)
    tally, flagged = _Tally(), 0

    def score(placed: tuple[int, Rows]) -> tuple[Rows, Problems, pd.DataFrame]:
        start, chunk = placed
        encoded, problems = _encode(model, source, start, chunk)
        result = scores.predict(encoded, start).reset_index(drop=True)
        if config.explain:
            drivers = model.reasons().contributions(encoded).argmax(axis=1)
            result["driver"] = pd.Index(model.columns).take(drivers)
        result = with_problems(result, problems)
        if isinstance(chunk, pd.DataFrame):
            copied = chunk[kept].reset_index(drop=True)
            clashes = {name: f"{name}_input" for name in result.columns}
            result = pd.concat([copied.rename(columns=clashes), result], axis=1)
        elif isinstance(source, ImageChunks) and source.files:
            result.insert(0, "file", source.files[start : start + len(chunk)])
        return chunk, problems, result

    def scored() -> Iterator[pd.DataFrame]:
        nonlocal flagged
        for chunk, problems, result in map_ahead(score, _placed(chain([first], chunks)), threads):
            tally.add(chunk, problems)
            flagged += int(result["is_anomaly"].sum()) - len(problems)
            monitor.progress("Scoring", tally.rows, None)
            yield result
        tally.refuse_if_many()  # while the output is not yet in place

    threads = min(cpu_count(), _MOST_THREADS)
    with threadpool_limits(cpu_count() // threads, "blas"):
        write_chunks(config.output, scored())
    seconds = time.perf_counter() - started
    summary = {"Scored": f"{tally.rows - tally.unusable:,} rows in {seconds:.1f} s; {flagged:,} flagged as anomalies"}
    if tally.unusable:
        summary["Not scored"] = tally.describe_unusable()
    summary |= scores.summary
    if source.notes:
        summary["Input"] = "\n".join(source.notes)
    if isinstance(model.encoder, TableEncoder) and model.encoder.may_be_missing:
        summary["Gaps"] = f"any in {listing(model.encoder.may_be_missing)} were filled in as in training"
    return summary | {"File": f"{config.output}" + (f", with {listing(kept)} from the input" if kept else "")}


def _open(config: PredictConfig, model: Model) -> Chunks:
    if not model.columns and holds_images(config.input):
        return ImageChunks(config.input)
    if model.columns and holds_pictures(config.input):
        raise QsiftError(
            f"input: {config.input} holds images, but the model needs a table with {listing(model.columns)}."
        )
    return TableChunks(config.input, config.read, model.columns)  # A table's rows may also be flat images.


def _placed(chunks: Iterable[Rows]) -> Iterator[tuple[int, Rows]]:
    """Yield each chunk with the position of its first row."""
    start = 0
    for chunk in chunks:
        yield start, chunk
        start += len(chunk)


def _encode(model: Model, source: Chunks, start: int, chunk: Rows) -> tuple[np.ndarray, Problems]:
    encoded, problems = model.encode(chunk)
    if isinstance(source, TableChunks) and source.bad_lines:
        for position in range(len(chunk)):
            if problem := source.bad_lines.pop(start + position, None):
                problems[position] = problem
    return encoded, problems


def _first_reading(config: PredictConfig, model: Model) -> Iterator[tuple[np.ndarray, Problems]]:
    """Encode the file for a backend that must see it whole, and stop before it is paid if the job would."""
    source, tally = _open(config, model), _Tally()
    for start, chunk in _placed(source):
        encoded, problems = _encode(model, source, start, chunk)
        tally.add(chunk, problems)
        yield encoded, problems
    tally.refuse_if_many()


def _kept_columns(chunk: Rows, config: PredictConfig, model: Model) -> list[str]:
    if not isinstance(chunk, pd.DataFrame):
        return []
    if config.keep is None:
        return identifier_columns(chunk.drop(columns=list(model.columns), errors="ignore"))
    return list(dict.fromkeys(chunk.columns[locate(config.keep, list(chunk.columns), "keep", config.input.name)]))
