"""Give each category of a text column one number."""

import numpy as np
import pandas as pd

from qsift.data.names import digest, value_key
from qsift.data.tables.values import MISSING

#: A category in fewer rows than this may point to one person. It is not stored, and counts as unseen.
MIN_ROWS = 5
#: Rows at the overall rate that are added to each category's own.
_SMOOTHING = 10.0
_FOLDS = 5
GAP = digest("")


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
    text: pd.Series, labels: np.ndarray | None, folds: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Return the sorted digests, their numbers, the number of any other category, and the encoded rows.

    With labels, the number is the smoothed rate ``(positives + 10 p) / (rows + 10)``, where p is the overall
    rate, and each fitted row gets it from the other folds alone. Without, it is the rarity
    ``-ln(rows / all rows)``, and any other category counts as one row.
    """
    digests, codes, rows = np.unique(category_digests(text), return_inverse=True, return_counts=True)
    kept = rows >= MIN_ROWS
    if labels is None or folds is None:
        unseen = float(np.log(len(text)))
        rarity = np.where(kept, np.log(len(text) / rows), unseen)
        return digests[kept], rarity[kept], unseen, rarity[codes]
    overall = float(labels.mean())

    def rate(positives: np.ndarray, count: np.ndarray) -> np.ndarray:
        return np.where(count >= MIN_ROWS, (positives + _SMOOTHING * overall) / (count + _SMOOTHING), overall)

    cells = codes * _FOLDS + folds
    positives = np.bincount(codes, labels)
    others = rate(positives[codes] - np.bincount(cells, labels)[cells], rows[codes] - np.bincount(cells)[cells])
    return digests[kept], rate(positives, rows)[kept], overall, others


def look_up(found: np.ndarray, digests: np.ndarray, numbers: np.ndarray, unseen: float) -> np.ndarray:
    """Return the number of each digest that was found."""
    positions = np.searchsorted(digests, found)
    return np.where(np.append(digests, 0)[positions] == found, np.append(numbers, unseen)[positions], unseen)
