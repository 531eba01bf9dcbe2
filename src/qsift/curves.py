"""How well scores separate anomalous rows from normal ones.

Precision depends on how common anomalies are. Wherever it appears, the classes are reweighted to the
true prevalence, so that a sample enriched with anomalies does not flatter the result.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
#: Added to a divisor, it makes 0 / 0 come out as 0 and changes nothing else.
_TINY = 1e-300


@dataclass(frozen=True)
class Curve:
    """The exact ROC and precision-recall curves of one method's scores.

    Step ``i`` flags the ``positives[i]`` and ``negatives[i]`` more rows that score at least
    ``thresholds[i]``. Neighbouring steps that hold no positive are merged, which changes neither curve.
    """

    thresholds: Floats
    positives: NDArray[np.int64]
    negatives: NDArray[np.int64]
    prevalence: float

    @classmethod
    def of(cls, labels: Flags, scores: Floats, prevalence: float | None = None) -> "Curve":
        """Rank ``scores``, higher meaning more anomalous. ``labels`` must hold both classes."""
        values, step = np.unique(-scores, return_inverse=True)
        positives = np.bincount(step[labels], minlength=len(values))
        negatives = np.bincount(step[~labels], minlength=len(values))
        starts = np.flatnonzero(np.r_[True, (positives[1:] > 0) | (positives[:-1] > 0)])
        return cls(
            -np.maximum.reduceat(values, starts),
            np.add.reduceat(positives, starts),
            np.add.reduceat(negatives, starts),
            prevalence or float(labels.mean()),
        )

    @property
    def recall(self) -> Floats:
        return _rate(self.positives)

    @property
    def false_positive_rate(self) -> Floats:
        return _rate(self.negatives)

    @property
    def precision(self) -> Floats:
        return precision_at(self.recall, self.false_positive_rate, self.prevalence)

    @property
    def roc_auc(self) -> float:
        return float(areas(self.positives, self.negatives, self.prevalence)[0])

    @property
    def average_precision(self) -> float:
        return float(areas(self.positives, self.negatives, self.prevalence)[1])


def has_both_classes(labels: Flags) -> bool:
    """Say whether ranking metrics are defined."""
    return bool(labels.any() and not labels.all())


def _rate(counts: np.ndarray) -> Floats:
    return counts.cumsum(axis=-1) / counts.sum(axis=-1, keepdims=True)


def areas(positives: np.ndarray, negatives: np.ndarray, prevalence: float) -> Floats:
    """Return ROC AUC, with ties counted half, and average precision, over the last axis."""
    recall, false_positive_rate = _rate(positives), _rate(negatives)
    gain = np.diff(recall, prepend=0)
    auc = (np.diff(false_positive_rate, prepend=0) * (recall - gain / 2)).sum(axis=-1)
    return np.array([auc, (gain * precision_at(recall, false_positive_rate, prevalence)).sum(axis=-1)])


def precision_at(tpr: np.ndarray, fpr: np.ndarray, prevalence: float) -> np.ndarray:
    """Return the precision at these true- and false-positive rates, where this share of the rows is positive."""
    hits = prevalence * tpr
    return hits / (hits + (1 - prevalence) * fpr + _TINY)


def kpis_at(tpr: np.ndarray, fpr: np.ndarray, prevalence: float) -> dict[str, np.ndarray]:
    """Return the KPIs of yes-or-no decisions with these rates."""
    precision = precision_at(tpr, fpr, prevalence)
    return {
        "balanced_accuracy": (tpr + 1 - fpr) / 2,
        "accuracy": prevalence * tpr + (1 - prevalence) * (1 - fpr),
        "precision": precision,
        "recall": tpr,
        "f1": 2 * precision * tpr / (precision + tpr + _TINY),
    }
