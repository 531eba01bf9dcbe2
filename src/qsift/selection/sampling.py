"""Which rows a fold keeps, and their encoding. Whatever is fitted here sees training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsift.data.tables.encode import TableEncoder
from qsift.kernels.classes import class_weights
from qsift.kernels.scaling import Scaling
from qsift.selection.folds import LabelledRows
from qsift.selection.problem import Fold
from qsift.streams import Stream

#: The most cells of the training rows that are encoded and drawn from, unless more are trained on.
_POOL_CELLS = 10_000_000
#: Hard rows make up at most this share of the sample of the common class, and this share of the class.
_HARD_OF_SAMPLE, _HARD_OF_CLASS = 0.1, 0.02


def undersample(labels: np.ndarray, limit: int, rng: np.random.Generator, balanced: bool = False) -> np.ndarray:
    """Return the positions of at most ``limit`` random rows, up to half of them of the rarer class."""
    rare, common = sorted((np.flatnonzero(labels), np.flatnonzero(~labels)), key=len)
    rare = rng.permutation(rare)[: limit // 2]
    common = rng.permutation(common)[: len(rare) if balanced else limit - len(rare)]
    return np.sort(np.concatenate([rare, common]))


def undersample_hard(X: np.ndarray, labels: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Like `undersample`, but keep the rows of the common class that look most like the rare one.

    At a prevalence of 1 in 600, those few rows make most false alarms, and a random sample holds next to
    none of them. A ridge regression picks them. Classes within a factor of 5 are sampled at random.
    """
    kept = undersample(labels, limit, rng)
    rare = labels == (labels.mean() <= 0.5)
    common, drawn = np.flatnonzero(~rare), kept[~rare[kept]]
    count = int(min(_HARD_OF_SAMPLE * len(drawn), _HARD_OF_CLASS * len(common)))
    if len(kept) == len(labels) or len(common) < 5 * rare.sum() or not count:
        return kept
    guide = undersample(labels, 4000, rng)
    scaling = Scaling.fit(X[guide], labels[guide])
    centred = (unit := scaling.unit(X[guide])) - unit.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + np.eye(X.shape[1]), centred.T @ rare[guide])
    likeness = np.concatenate([scaling.unit(X[at : at + 4096]) @ slopes for at in range(0, len(X), 4096)])
    hardest = common[np.argsort(-likeness[common].round(9), kind="stable")[:count]]
    others = rng.permutation(np.setdiff1d(drawn, hardest))[: len(drawn) - count]
    return np.sort(np.concatenate([kept[rare[kept]], hardest, others]))


def draw(X: np.ndarray, labels: np.ndarray, limit: int, method: str, rng: np.random.Generator) -> np.ndarray:
    """Return the positions of the rows to fit on, by a method of ``selection.undersampling``."""
    if method == "hard":
        return undersample_hard(X, labels, limit, rng)
    return undersample(labels, limit, rng, balanced=method == "balanced")


@dataclass(frozen=True, eq=False)
class Sampling:
    """How many rows a fold keeps, of which columns, and how its classes are weighted."""

    rows: LabelledRows
    columns: np.ndarray
    train_rows: int
    validation_rows: int
    method: str
    class_weight: Any

    def training(self, positions: np.ndarray) -> tuple[TableEncoder, np.ndarray, np.ndarray]:
        """Fit an encoder on these rows, and return it with the values and labels of those to fit on."""
        rows, rng = self.rows, Stream.TRAINING_ROWS.of(self.rows.seed)
        pool = max(self.train_rows, _POOL_CELLS // len(self.columns))
        positions = positions[undersample(rows.labels[positions], pool, rng)]
        encoder, matrix = rows.encode(positions, self.columns)
        kept = draw(matrix, rows.labels[positions], self.train_rows, self.method, rng)
        return encoder, matrix[kept], rows.labels[positions[kept]]

    def fold(self, training: np.ndarray, validation: np.ndarray) -> Fold:
        """Validation rows are only ever sampled at random within a class, so that the KPIs stay fair."""
        rows, rng = self.rows, Stream.VALIDATION_ROWS.of(self.rows.seed)
        encoder, matrix, labels = self.training(training)
        scaling = Scaling.fit(matrix, labels)
        validation = validation[undersample(rows.labels[validation], self.validation_rows, rng)]
        positive = rows.labels[validation]
        held_out = encoder.transform(rows.take(validation, self.columns))[np.argsort(~positive, kind="stable")]
        return Fold(
            scaling.unit(matrix),
            labels,
            class_weights(self.class_weight, rows.classes, labels),
            scaling.unit(held_out),
            int(positive.sum()),
        )
