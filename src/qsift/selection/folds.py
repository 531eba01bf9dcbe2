"""The rows that a selector is given, and their division into training and validation rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.data.tables.schema import Schema
from qsift.errors import QsiftError


def places(labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each row a random place in (0, 1), the same within a group, with each class spread evenly."""
    codes = pd.factorize(groups, use_na_sentinel=False)[0]
    sizes, positives = np.bincount(codes), np.bincount(codes, labels)
    rare = positives if labels.mean() <= 0.5 else sizes - positives
    place = np.empty(len(sizes))
    for members, weights in ((np.flatnonzero(rare > 0), rare), (np.flatnonzero(rare == 0), sizes)):
        order = rng.permutation(members)
        place[order] = (np.cumsum(weights[order]) - weights[order] / 2) / max(1, weights[order].sum())
    return place[codes]


class Holdout(NamedTuple):
    """The positions of the rows to fit on, and of those to score on."""

    training: np.ndarray
    validation: np.ndarray


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows of ``parts``, one after the other. ``labels`` is true for ``classes[1]``."""

    parts: tuple[pd.DataFrame, ...]
    labels: np.ndarray
    classes: np.ndarray
    may_be_missing: tuple[str, ...]
    seed: int
    #: Each row's weight in a fit. Their mean is 1.
    weights: np.ndarray
    schema: Schema | None

    def take(self, rows: np.ndarray, columns: np.ndarray) -> pd.DataFrame:
        """Return these rows, which must be in ascending order."""
        first, rest = len(self.parts[0]), self.parts[-1]
        pieces = [
            self.parts[0].iloc[:, columns].take(rows[rows < first]),
            rest.iloc[:, columns].take(rows[rows >= first] - first),
        ]
        pieces = [piece for piece in pieces if len(piece)]
        return pd.concat(pieces) if len(pieces) > 1 else pieces[0]

    def encode(self, rows: np.ndarray, columns: np.ndarray) -> tuple[TableEncoder, np.ndarray]:
        encoder, matrix = fit_encoder(self.take(rows, columns), self.labels[rows], self.seed, self.may_be_missing)
        return encoder.with_schema(self.schema) if self.schema else encoder, matrix

    def split(self, held_out: np.ndarray, remedy: str) -> Holdout:
        for name, labels in (
            ("training", self.labels[~held_out & (self.weights > 0)]),
            ("validation", self.labels[held_out]),
        ):
            if labels.all() or not labels.any():
                rare = min(self.labels.sum(), (~self.labels).sum())
                raise QsiftError(
                    f"y: the {name} rows of a split would not hold both classes: the rarer has {rare} of "
                    f"{len(self.labels)} samples, and duplicates and groups stay together. {remedy}"
                )
        return Holdout(np.flatnonzero(~held_out), np.flatnonzero(held_out))
