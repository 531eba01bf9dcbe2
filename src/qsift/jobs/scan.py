"""One pass over a file for ``evaluate``: every model scores every row, and a bounded sample of rows is kept."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from qsift.config.jobs import EvaluateConfig
from qsift.data.chunks import ImageChunks
from qsift.data.images.files import open_images
from qsift.data.names import fold_name, locate, quote
from qsift.data.tables.columns import Column
from qsift.data.tables.inference import infer_schema
from qsift.data.tables.problems import Problems
from qsift.data.tables.read import given_conventions
from qsift.data.tables.schema import Schema
from qsift.errors import QsiftError
from qsift.evaluation.drift import DriftWatch, sample_step
from qsift.jobs.decision import without_refunds
from qsift.jobs.labelling import POSITIVE, UNLABELLED, LabelReader
from qsift.jobs.stream import Rows, Tally, bad_lines, encode_chunk, in_threads, open_input
from qsift.models.model import Model
from qsift.monitor import Monitor

#: The most rows that are kept of each side: unlabelled, normal and positive.
MOST_KEPT = 1_000_000
#: The rows from which the way that a column is written is inferred.
_INFERENCE_ROWS = 20_000


class Scan:
    """After `run`, ``sample`` has a row for each kept row of the file.

    Its columns are ``row``, ``side``, ``weight`` (how many rows it stands for), a score under each model's number,
    and ``time``, ``amount`` and ``group`` where the file has them.
    """

    def __init__(self, config: EvaluateConfig, models: Mapping[str, Model]) -> None:
        self._config, self._models = config, models
        self._model = model = next(iter(models.values()))
        self.source = open_input(config.input, config.read, model)
        self._chunks = iter(self.source)
        self._first = next(self._chunks)
        self.names = list(self._first.columns) if isinstance(self._first, pd.DataFrame) else []

        split = model.origin.split if model.origin else {}
        schema = getattr(model.encoder, "schema", Schema(()))
        a_date = next((column.name for column in schema.columns if column.kind == "date"), None)
        self.label = self._find("label", config.label, model.target.label)
        self.time = self._numeric("time_column", config.time_column, split.get("time_column") or a_date)
        self.amount = self._numeric("decision.cost.amount", config.decision.cost.amount, model.target.amount)
        self._group = self._find("group_column", None, split.get("group_column"))
        target = model.target
        if config.positive or config.negative:
            target = replace(target, positive=config.positive, negative=config.negative)
        first_labels = self._first[self.label] if self.label else pd.Series(dtype="str")
        self._labels = LabelReader(target, config.read.missing, first_labels)
        self._classes = None
        if isinstance(self.source, ImageChunks) and (target.positive or target.negative):
            self._classes = open_images(config.input, config.label).classes

        self.tally, self.drift = Tally(), {name: DriftWatch(each) for name, each in models.items()}
        #: By model: of the rows that were checked, how many match its fingerprints, and how many there are. Each is
        #: counted as it is, and weighted by the rows that it stands for.
        self.matches = {name: np.zeros((2, 2)) for name in models}
        #: The usable rows of each side, and the share of them that is kept. `UNLABELLED` is the last place.
        self.counts, self._kept_shares = np.zeros(3, int), np.ones(3)

    def _find(self, setting: str, given: str | None, remembered: str | None) -> str | None:
        """Return the file's name of a column. One that only the model remembers may be absent."""
        wanted = given or (remembered if fold_name(remembered) in map(fold_name, self.names) else None)
        if not (wanted and self.names):
            return None
        return self.names[locate([wanted], self.names, setting, quote(self._config.input.name))[0]]

    def _numeric(self, setting: str, given: str | None, remembered: str | None) -> Column | None:
        """Return how a column of numbers or dates is read: as in training if the model knows, else as it looks."""
        if (name := self._find(setting, given, remembered)) is None:
            return None
        conventions, prints = given_conventions(self._config.read), self._model.fingerprints
        known = [getattr(self._model.encoder, "schema", Schema(())), *([prints.schema] if prints else [])]
        schema = next((each.overruled(conventions) for each in known if name in each.names), None)
        if schema is None:
            assert isinstance(self._first, pd.DataFrame)
            schema = infer_schema(self._first[[name]].head(_INFERENCE_ROWS), conventions, (), "read.").schema
        (column,) = schema.select([name]).allowing_gaps([name]).columns
        if column.kind == "text" or (column.kind == "date" and setting != "time_column"):
            raise QsiftError(f"{setting}: {quote(name)} holds {column.kind}, not numbers. Name another column.")
        return column

    def run(self, monitor: Monitor) -> None:
        kept: list[pd.DataFrame] = []
        held = np.zeros(3, int)
        for chunk, problems, counts, matches, rows in in_threads(self._work, chain([self._first], self._chunks)):
            self.tally.add(chunk, problems)
            self.counts += counts
            for name, found in matches.items():
                self.matches[name] += found
            kept.append(self._thinned(rows))
            held += _count_sides(kept[-1]["side"])
            while (held > MOST_KEPT).any():
                self._kept_shares = np.where(held > MOST_KEPT, self._kept_shares / 2, self._kept_shares)
                kept = [self._thinned(part) for part in kept]
                held = np.sum([_count_sides(part["side"]) for part in kept], axis=0)
            monitor.progress("Scoring", self.tally.rows, None)
        self.tally.refuse_if_many()
        self._labels.check()
        if not self.counts.any():
            raise QsiftError(f"input: {quote(self._config.input.name)} has only empty rows. Export it again.")
        self.sample = pd.concat(kept, ignore_index=True).drop(columns="draw")
        self.sample["weight"] = (self.counts / np.maximum(held, 1))[self.sample["side"]]

    def _thinned(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row has its own random number, so the sample is the same however the threads take turns."""
        return rows[rows["draw"].to_numpy() < self._kept_shares[rows["side"]]]

    def _work(self, start: int, chunk: Rows) -> tuple[Rows, Problems, np.ndarray, dict[str, np.ndarray], pd.DataFrame]:
        problems, scores = bad_lines(self.source, start, len(chunk)), []
        for name, model in self._models.items():
            encoded, own_problems = encode_chunk(model, start, chunk, self.drift[name])
            problems = own_problems | problems
            scores.append(model.scorer.scores(encoded))
        usable = np.ones(len(chunk), bool)
        usable[list(problems)] = False
        for drift, values in zip(self.drift.values(), scores, strict=True):
            drift.add_scores(start, values[usable])

        sides = self._sides(start, chunk)
        draws = np.random.default_rng([self._config.seed, start]).random(len(chunk), np.float32)
        rows = np.flatnonzero(usable & (draws < self._kept_shares[sides]))
        kept = {"row": start + rows, "side": sides[rows], "draw": draws[rows]}
        kept |= {str(number): values[rows] for number, values in enumerate(scores)}
        matches = {}
        if isinstance(chunk, pd.DataFrame):
            kept |= self._other_columns(chunk, rows, sides[rows])
            matches = self._matches(start, chunk)
        return chunk, problems, _count_sides(sides[usable]), matches, pd.DataFrame(kept, copy=False)

    def _sides(self, start: int, chunk: Rows) -> np.ndarray:
        if self.label:
            return self._labels.sides(chunk[self.label])
        if self._classes is not None:
            return self._labels.sides(pd.Series(self._classes[start : start + len(chunk)], name="class"))
        return np.full(len(chunk), UNLABELLED, np.int8)

    def _other_columns(self, chunk: pd.DataFrame, rows: np.ndarray, sides: np.ndarray) -> dict[str, np.ndarray]:
        def values(column: Column, rows: np.ndarray) -> np.ndarray:
            return Schema((column,)).apply(chunk[[column.name]].take(rows), {}).numbers[:, 0]

        columns = {"time": values(self.time, rows)} if self.time else {}
        if self.amount:
            columns["amount"] = np.zeros(len(rows))
            columns["amount"][sides == POSITIVE] = without_refunds(values(self.amount, rows[sides == POSITIVE]))
        if self._group:
            columns["group"] = pd.util.hash_pandas_object(chunk[self._group].take(rows), index=False).to_numpy()
        return columns

    def _matches(self, start: int, chunk: pd.DataFrame) -> dict[str, np.ndarray]:
        step, found = sample_step(start), {}
        for name, model in self._models.items():
            if (prints := model.fingerprints) and not prints.absent_columns(self.names):
                prints = replace(prints, schema=prints.schema.overruled(given_conventions(self._config.read)))
                matched = prints.matches(chunk.iloc[::step])
                found[name] = np.outer([1, step], [matched.sum(), len(matched)])
        return found


def _count_sides(sides: np.ndarray | pd.Series) -> np.ndarray:
    """Count the rows, in an array that a side can index."""
    return np.roll(np.bincount(np.asarray(sides) - UNLABELLED, minlength=3), UNLABELLED)
