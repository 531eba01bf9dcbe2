"""Give each category one number: its rate of positives, or without labels its rarity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from qsift.data.names import digest, value_key
from qsift.data.tables.values import MISSING

#: A category in fewer rows than this may point to one person. It is not stored, and counts as unseen.
MIN_ROWS = 5
#: The fewest rows at the overall rate that are added to each category's own.
_LEAST_SMOOTHING = 10.0
_FOLDS = 5
GAP = digest("")


@dataclass(frozen=True, eq=False)
class Categories:
    """The number of each stored category, by its digest, and ``fill`` for any other."""

    digests: np.ndarray
    numbers: np.ndarray
    fill: float

    def encode(self, found: np.ndarray) -> np.ndarray:
        return look_up(found, self.digests, self.numbers, self.fill)


def category_digests(column: pd.Series) -> np.ndarray:
    """Return each row's category as a 64-bit digest. Every spelling of a missing value gives ``GAP``."""
    codes, words = pd.factorize(column.astype("str") if column.dtype == object else column)
    keys = [value_key(word) for word in words.astype("str").tolist()]
    digests = [GAP if key in MISSING else digest(key) for key in keys]
    return np.array([*digests, GAP], dtype=np.int64)[codes]


def draw_folds(labels: np.ndarray, seed: int) -> np.ndarray:
    """Deal the rows of each class in turn into the folds."""
    order = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), dtype=np.intp)
    folds[order[np.argsort(labels[order], kind="stable")]] = np.arange(len(labels)) % _FOLDS
    return folds


def fit_categories(
    found: np.ndarray, labels: np.ndarray | None, folds: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Given a whole number for each row's category, return the sorted ones that are stored, their numbers, the number
    of any other category, and the encoded rows.

    With labels, the number is the smoothed rate of positives, and each fitted row gets it from the other folds alone.
    Without, it is the rarity ``-ln(rows / all rows)``, and any other category counts as one row.
    """
    codes, categories = pd.factorize(found, sort=True)
    rows = np.bincount(codes)
    kept = rows >= MIN_ROWS
    if labels is None or folds is None:
        unseen = float(np.log(len(found)))
        rarity = np.where(kept, np.log(len(found) / rows), unseen)
        return categories[kept], rarity[kept], unseen, rarity[codes]
    overall, positives = float(labels.mean()), np.bincount(codes, labels)
    # Empirical Bayes: the less the rates differ beyond chance, the further each is drawn to the overall one.
    smoothing = max(_LEAST_SMOOTHING, rows.sum() / max(excess_spread(positives, rows, overall)[0], 1.0))

    def rate(positives: np.ndarray, count: np.ndarray) -> np.ndarray:
        return np.where(count >= MIN_ROWS, (positives + smoothing * overall) / (count + smoothing), overall)

    cells = codes * _FOLDS + folds
    others = rate(positives[codes] - np.bincount(cells, labels)[cells], rows[codes] - np.bincount(cells)[cells])
    return categories[kept], rate(positives, rows)[kept], overall, others


def excess_spread(positives: np.ndarray, rows: np.ndarray, expected: np.ndarray | float) -> tuple[float, float]:
    """Return how far Pearson's chi-square of these counts around the expected rates exceeds its mean by chance, and
    its standard deviation by chance. No variance is taken to be less than at the overall rate.
    """
    overall = positives.sum() / rows.sum()
    variances = rows * np.maximum(expected * (1 - expected), max(overall * (1 - overall), 1e-12))
    chi_square = (np.square(positives - rows * expected) / variances).sum()
    return float(chi_square - (len(rows) - 1)), float(np.sqrt((2 + 1 / variances).sum()))


def find(values: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's place in a sorted array, and whether it is there."""
    places = np.searchsorted(ordered, values)
    return places, ordered.take(places, mode="clip") == values if len(ordered) else np.zeros(len(values), bool)


def look_up(found: np.ndarray, digests: np.ndarray, numbers: np.ndarray, unseen: float) -> np.ndarray:
    """Return the number of each digest that was found."""
    places, is_stored = find(found, digests)
    result = np.full(len(found), unseen, float)
    result[is_stored] = numbers[places[is_stored]]
    return result
