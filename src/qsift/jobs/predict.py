"""The ``predict`` job: score a file of any length, chunk by chunk, with an output row for each input row."""

import time
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from qsift.backends.interface import Backend
from qsift.backends.registry import open_backend
from qsift.config.jobs import PredictConfig
from qsift.data.chunks import ImageChunks
from qsift.data.names import listing, locate
from qsift.data.output import check_ending, refuse_overwriting, write_chunks
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.problems import Problems
from qsift.data.tables.screening import identifier_columns
from qsift.evaluation.drift import DriftWatch
from qsift.jobs.decision import describe_decision, with_decision
from qsift.jobs.stream import Rows, Tally, bad_lines, encode_chunk, in_threads, open_input, placed, reading_as
from qsift.models.model import Model, with_problems
from qsift.monitor import Monitor


def predict(config: PredictConfig, model: Model, monitor: Monitor) -> dict[str, str]:
    """Write a row of scores for each input row, in order, and return the summary."""
    check_ending(config.output)
    refuse_overwriting(config.output, [config.input])
    if config.explain:
        model.reasons()  # If the model has none, say so before anything is paid for.
    model = reading_as(with_decision(model, config.decision), config.read)
    with open_backend(config, monitor) as backend:
        summary = _predict(config, model, monitor, backend)
        backend.forget()
    return summary


def _predict(config: PredictConfig, model: Model, monitor: Monitor, backend: Backend) -> dict[str, str]:
    started = time.perf_counter()
    source = open_input(config.input, config.read, model)
    chunks = iter(source)
    first = next(chunks)
    kept = _kept_columns(first, config, model)
    scores = backend.score_file(model, _first_reading(config, model), config.seed)
    tally, drift, flagged = Tally(), DriftWatch(model), 0

    def score(start: int, chunk: Rows) -> tuple[Rows, Problems, pd.DataFrame]:
        encoded, problems = encode_chunk(model, start, chunk, drift)
        problems |= bad_lines(source, start, len(chunk))
        result = scores.predict(encoded, start).reset_index(drop=True)
        exact = result.get("exact_score", result["score"]).to_numpy()  # A device's noise is no drift.
        drift.add_scores(start, np.delete(exact, list(problems)) if problems else exact)
        result = with_problems(model.with_drivers(result, encoded) if config.explain else result, problems)
        if isinstance(chunk, pd.DataFrame):
            copied = chunk[kept].reset_index(drop=True)
            clashes = {name: f"{name}_input" for name in result.columns}
            result = pd.concat([copied.rename(columns=clashes), result], axis=1)
        elif isinstance(source, ImageChunks) and source.files:
            result.insert(0, "file", source.files[start : start + len(chunk)])
        return chunk, problems, result

    def scored() -> Iterator[pd.DataFrame]:
        nonlocal flagged
        for chunk, problems, result in in_threads(score, chain([first], chunks)):
            tally.add(chunk, problems)
            flagged += int(result["is_anomaly"].sum()) - len(problems)
            monitor.progress("Scoring", tally.rows, None)
            yield result
        tally.refuse_if_many()  # while the output is not yet in place

    write_chunks(config.output, scored())
    seconds = time.perf_counter() - started
    summary = {"Scored": f"{tally.rows - tally.unusable:,} rows in {seconds:.1f} s; {flagged:,} flagged as anomalies"}
    if tally.unusable:
        summary["Not scored"] = tally.describe_unusable("They are flagged, and have the reason in the column problem.")
    summary |= scores.summary | describe_decision(model, config.decision) | drift.summary()
    if source.notes:
        summary["Input"] = "\n".join(source.notes)
    if isinstance(model.encoder, TableEncoder) and model.encoder.may_be_missing:
        summary["Gaps"] = f"any in {listing(model.encoder.may_be_missing)} were filled in as in training"
    return summary | {"File": f"{config.output}" + (f", with {listing(kept)} from the input" if kept else "")}


def _first_reading(config: PredictConfig, model: Model) -> Iterator[tuple[np.ndarray, Problems]]:
    """Encode the file for a backend that must see it whole, and stop before it is paid if the job would."""
    source, tally = open_input(config.input, config.read, model), Tally()
    for start, chunk in placed(source):
        encoded, problems = model.encode(chunk)
        problems |= bad_lines(source, start, len(chunk))
        tally.add(chunk, problems)
        yield encoded, problems
    tally.refuse_if_many()


def _kept_columns(chunk: Rows, config: PredictConfig, model: Model) -> list[str]:
    if not isinstance(chunk, pd.DataFrame):
        return []
    if config.keep is None:
        return identifier_columns(chunk.drop(columns=list(model.columns), errors="ignore"))
    return list(dict.fromkeys(chunk.columns[locate(config.keep, list(chunk.columns), "keep", config.input.name)]))
