"""The rows that a selector is given, and their division into training and validation rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qsift.data.encoding import TableEncoder, fit_encoder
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


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that a selector may see: ``training`` and ``validation`` are positions in ``parts`` joined."""

    parts: tuple[pd.DataFrame, ...]
    labels: np.ndarray
    classes: np.ndarray
    training: np.ndarray
    validation: np.ndarray
    may_be_missing: tuple[str, ...]
    seed: int

    def take(self, rows: np.ndarray, columns: Any = slice(None)) -> pd.DataFrame:
        """Return these rows, which must be in ascending order."""
        first, rest = len(self.parts[0]), self.parts[-1]
        pieces = [
            self.parts[0].iloc[:, columns].take(rows[rows < first]),
            rest.iloc[:, columns].take(rows[rows >= first] - first),
        ]
        pieces = [piece for piece in pieces if len(piece)]
        frame = pd.concat(pieces) if len(pieces) > 1 else pieces[0]
        frame.attrs = self.parts[0].attrs
        return frame

    def encode(self, rows: np.ndarray, columns: Any = slice(None)) -> tuple[TableEncoder, np.ndarray]:
        return fit_encoder(self.take(rows, columns), self.labels[rows], self.seed, self.may_be_missing)

    def check_split(self, training: np.ndarray, validation: np.ndarray, remedy: str) -> None:
        for name, rows in (("training", training), ("validation", validation)):
            if len(np.unique(self.labels[rows])) < 2:
                rare = min(self.labels.sum(), (~self.labels).sum())
                raise QsiftError(
                    f"y: with {rare} row(s) of the rarer class in {len(self.labels)} samples, the {name} rows "
                    f"of a split would not hold both classes. {remedy}"
                )

    def cross_validation(self, folds: int, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield training and validation positions, stratified, with each group in one fold."""
        fold = (places(self.labels, groups, np.random.default_rng([self.seed, 1])) * folds).astype(int)
        for number in range(folds):
            yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)
