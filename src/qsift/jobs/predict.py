"""The ``predict`` job: score a file of any length, chunk by chunk."""

import time
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from qsift.backends.interface import Backend
from qsift.backends.registry import open_backend
from qsift.config.jobs import PredictConfig
from qsift.data.chunks import image_names, read_chunks
from qsift.data.names import listing, locate
from qsift.data.output import write_chunks
from qsift.data.tables.screening import identifier_columns
from qsift.errors import QsiftError
from qsift.models.model import Model
from qsift.monitor import Monitor
from qsift.threads import map_ahead

#: Each holds a chunk in memory, and one reader cannot feed more.
_MOST_THREADS = 4


def predict(config: PredictConfig, model: Model, monitor: Monitor) -> dict[str, str]:
    """Write a row of scores for each input row, in order, and return the summary."""
    if config.output.exists() and config.input.exists() and config.output.samefile(config.input):
        raise QsiftError(f"output: {config.output} is the input, which is never overwritten. Name another file.")
    with open_backend(config, monitor) as backend:
        summary = _predict(config, model, monitor, backend)
        backend.forget()
    return summary


def _predict(config: PredictConfig, model: Model, monitor: Monitor, backend: Backend) -> dict[str, str]:
    started = time.perf_counter()
    notes: list[str] = []
    chunks = read_chunks(config.input, config.read, notes)
    first = next(chunks)
    if model.columns and not isinstance(first, pd.DataFrame):
        raise QsiftError(
            f"input: {config.input} holds images, but the model needs a table with {listing(model.columns)}."
        )
    kept = _kept_columns(first, config, model)
    files = image_names(config.input)
    if config.explain:
        model.explain(first[:1])  # If the model cannot, say so before anything is paid for.
    scores = backend.score_file(model, read_chunks(config.input, config.read, []), config.seed)
    flagged = 0

    def score(placed: tuple[int, pd.DataFrame | np.ndarray]) -> tuple[pd.DataFrame | np.ndarray, pd.DataFrame]:
        start, chunk = placed
        result = scores.predict(chunk, start)
        if config.explain:
            result["driver"] = model.explain(chunk).idxmax(axis="columns")
        return chunk[kept] if isinstance(chunk, pd.DataFrame) else chunk, result

    def scored() -> Iterator[pd.DataFrame]:
        nonlocal flagged
        done = 0
        for chunk, result in map_ahead(score, _placed(chain([first], chunks)), threads):
            rows = slice(done, done := done + len(result))
            flagged += int(result["is_anomaly"].sum())
            if isinstance(chunk, pd.DataFrame):
                result = chunk.join(result, lsuffix="_input")
            elif files:
                result.insert(0, "file", files[rows])
            monitor.progress("Scoring", done, None)
            yield result

    threads = min(cpu_count(), _MOST_THREADS)
    with threadpool_limits(cpu_count() // threads, "blas"):
        rows = write_chunks(config.output, scored())
    summary = {"Scored": f"{rows:,} rows in {time.perf_counter() - started:.1f} s; {flagged:,} flagged as anomalies"}
    summary |= scores.summary
    if notes:
        summary["Input"] = "\n".join(notes)
    if imputed := getattr(model.encoder, "may_be_missing", ()):
        summary["Gaps"] = f"any in {listing(imputed)} were filled in as in training"
    return summary | {"File": f"{config.output}" + (f", with {listing(kept)} from the input" if kept else "")}


def _placed(chunks: Iterator[pd.DataFrame | np.ndarray]) -> Iterator[tuple[int, pd.DataFrame | np.ndarray]]:
    """Yield each chunk with the position of its first row."""
    start = 0
    for chunk in chunks:
        yield start, chunk
        start += len(chunk)


def _kept_columns(chunk: pd.DataFrame | np.ndarray, config: PredictConfig, model: Model) -> list[str]:
    if not isinstance(chunk, pd.DataFrame):
        return []
    if config.keep is None:
        return identifier_columns(chunk.drop(columns=list(model.columns), errors="ignore"))
    return list(dict.fromkeys(chunk.columns[locate(config.keep, list(chunk.columns), "keep", config.input.name)]))
