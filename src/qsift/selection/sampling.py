"""Which rows a fold keeps, and their encoding. Whatever is fitted here sees training rows alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from qsift.data.tables.encode import TableEncoder
from qsift.kernels.classes import class_weights
from qsift.kernels.scaling import Scaling
from qsift.kernels.solvers.logistic import ROUGH, fit_logistic
from qsift.selection.folds import LabelledRows
from qsift.selection.problem import Fold
from qsift.streams import Stream

#: The most cells of the training rows that are encoded and drawn from, unless more are trained on.
_POOL_CELLS = 10_000_000
#: Hard rows make up at most this share of the sample of the common class, and this share of the class.
_HARD_OF_SAMPLE, _HARD_OF_CLASS = 0.1, 0.02
#: Look-alike rows are sought where the common class is this many times the rare one, by a model of this many rows.
_IMBALANCE, _GUIDE_ROWS = 5, 4000
#: The guide is linear and has thousands of rows, so it needs only a light penalty.
_GUIDE_C = 10.0
_ROWS_AT_ONCE = 4096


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
    if len(kept) == len(labels) or len(common) < _IMBALANCE * rare.sum() or not count:
        return kept
    guide = undersample(labels, _GUIDE_ROWS, rng)
    scaling = Scaling.fit(X[guide], labels[guide])
    unit = scaling.unit(X[guide])
    centred = unit - unit.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + np.eye(X.shape[1]), centred.T @ rare[guide])
    likeness = _linear_scores(X, scaling, slopes)
    hardest = common[np.argsort(-likeness[common].round(9), kind="stable")[:count]]
    others = rng.permutation(np.setdiff1d(drawn, hardest))[: len(drawn) - count]
    return np.sort(np.concatenate([kept[rare[kept]], hardest, others]))


def undersample_soft(
    X: np.ndarray, labels: np.ndarray, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Like `undersample`, but favour the rows of the common class that look like the rare one.

    Half of them are drawn at random, and half in proportion to a logistic regression's probability of the rare class.
    Returns the positions, and the chance that each had of being drawn.
    """
    kept = undersample(labels, limit, rng)
    rare, chances = labels == (labels.mean() <= 0.5), _chances(labels, kept)
    if (chances[~rare] < 1).any():
        shown = undersample(labels, _GUIDE_ROWS, rng)
        scaling = Scaling.fit(X[shown], labels[shown], "adaptive")
        guide = fit_logistic(scaling.unit(X[shown]).T, _GUIDE_C, rare[shown], np.ones(len(shown)), ROUGH)
        likeness = expit(_linear_scores(X, scaling, guide.slopes)[~rare] + guide.intercept)
        chances[~rare] = np.minimum(1, chances[~rare] * (1 + likeness / likeness.mean()) / 2)
        # Systematic sampling: in a random order, a row is drawn where the running sum passes a whole number.
        order = rng.permutation(np.flatnonzero(~rare))
        passed = np.diff(np.floor(chances[order].cumsum() + 1 - rng.random()), prepend=0) > 0
        kept = np.sort(np.concatenate([kept[rare[kept]], order[passed]]))
    return kept, chances[kept]


def draw(X: np.ndarray, labels: np.ndarray, limit: int, method: str, rng: np.random.Generator) -> np.ndarray:
    """Return the positions of the rows to fit on, by a method of ``selection.undersampling``."""
    if method == "hard":
        return undersample_hard(X, labels, limit, rng)
    if method == "soft" and min(labels.mean(), 1 - labels.mean()) <= 1 / (1 + _IMBALANCE):
        return undersample_soft(X, labels, limit, rng)[0]
    return undersample(labels, limit, rng, balanced=method == "balanced")


def draw_weighted(
    X: np.ndarray, labels: np.ndarray, limit: int, method: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Like `draw`, with the number of rows that each one stands for: a fit then aims at the model of all the rows.

    Balanced rows stand for themselves. Hard rows are not drawn by chance, so soft ones take their place.
    """
    if method in ("soft", "hard"):
        kept, chances = undersample_soft(X, labels, limit, rng)
        return kept, 1 / chances
    kept = draw(X, labels, limit, method, rng)
    return kept, np.ones(len(kept)) if method == "balanced" else 1 / _chances(labels, kept)[kept]


def _chances(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return, for each row, the share of its class that was kept."""
    return np.where(labels, labels[kept].sum() / labels.sum(), (~labels[kept]).sum() / (~labels).sum())


def _linear_scores(X: np.ndarray, scaling: Scaling, slopes: np.ndarray) -> np.ndarray:
    return np.concatenate([scaling.unit(X[at : at + _ROWS_AT_ONCE]) @ slopes for at in range(0, len(X), _ROWS_AT_ONCE)])


class Training(NamedTuple):
    """Encoded rows to fit on. The weights are the rows' own, before any for their class."""

    encoder: TableEncoder
    X: np.ndarray
    positive: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Sampling:
    """How many rows a fold keeps, of which columns, and how they are weighted and scaled."""

    rows: LabelledRows
    columns: np.ndarray
    train_rows: int
    validation_rows: int
    method: str
    class_weight: Any
    #: None leaves the values as they are, to be used as angles.
    scaling: str | None

    def training(self, positions: np.ndarray, weighted: bool = False) -> Training:
        """Fit an encoder on these rows, and draw those to fit on. ``weighted`` ones stand for the rest too."""
        rows, rng = self.rows, Stream.TRAINING_ROWS.of(self.rows.seed)
        pool = max(self.train_rows, _POOL_CELLS // len(self.columns))
        positions = positions[rows.weights[positions] > 0]
        positions = positions[undersample(rows.labels[positions], pool, rng)]
        encoder, matrix = rows.encode(positions, self.columns)
        arguments = (matrix, rows.labels[positions], self.train_rows, self.method, rng)
        kept, stands_for = draw_weighted(*arguments) if weighted else (draw(*arguments), 1.0)
        return Training(encoder, matrix[kept], rows.labels[positions[kept]], rows.weights[positions[kept]] * stands_for)

    def validation(self, positions: np.ndarray) -> np.ndarray:
        """Return the rows to score on. They are drawn at random within each class, so that the KPIs stay fair."""
        rng = Stream.VALIDATION_ROWS.of(self.rows.seed)
        return positions[undersample(self.rows.labels[positions], self.validation_rows, rng)]

    def validation_groups(self, positions: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the group of each validation row of a fold, in the fold's order."""
        drawn = self.validation(positions)
        return groups[drawn[np.argsort(~self.rows.labels[drawn], kind="stable")]]

    def fold(self, training: np.ndarray, validation: np.ndarray) -> Fold:
        """Return the encoded and scaled rows that candidates are fitted and scored on."""
        rows = self.rows
        encoder, matrix, labels, weights = self.training(training)
        validation = self.validation(validation)
        positive = rows.labels[validation]
        held_out = encoder.transform(rows.take(validation, self.columns))[np.argsort(~positive, kind="stable")]
        if self.scaling is not None:
            scaling = Scaling.fit(matrix, labels, self.scaling, weights)
            matrix, held_out = scaling.unit(matrix), scaling.unit(held_out)
        weights = weights * class_weights(self.class_weight, rows.classes, labels, weights)
        return Fold(matrix, labels, weights, held_out, int(positive.sum()))
