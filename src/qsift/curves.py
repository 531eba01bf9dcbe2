"""How well scores separate anomalous rows from normal ones.

Precision depends on how common anomalies are. Wherever it appears, the classes are reweighted to the
true prevalence, so that a sample enriched with anomalies does not flatter the result.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
#: Added to a divisor, it makes 0 / 0 come out as 0 and changes nothing else. Single precision holds it.
_TINY = 1e-30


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
        positive, negative = np.sort(-scores[labels]), np.sort(-scores[~labels])
        # A step ends at each positive, at the last negative before one, and at the last negative of all.
        before = negative.searchsorted(positive)
        ends = np.unique(np.r_[positive, negative[before[before > 0] - 1], negative[-1:]])
        positives, negatives = (np.diff(rows.searchsorted(ends, "right"), prepend=0) for rows in (positive, negative))
        return cls(-ends, positives, negatives, prevalence or float(labels.mean()))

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
    return counts.cumsum() / counts.sum()


def areas(
    positives: np.ndarray, negatives: np.ndarray, prevalence: float, discount: np.ndarray | None = None
) -> Floats:
    """Return ROC AUC, with ties counted half, and average precision, from the steps along the first axis.

    ``discount`` is the share of each step's own positives that its precision leaves out.
    """
    hits, false_alarms = positives.cumsum(axis=0), negatives.cumsum(axis=0)
    auc = (negatives * (hits - positives / 2)).sum(axis=0) / hits[-1] / false_alarms[-1]
    counted = hits if discount is None else hits - discount * positives
    precision = precision_at(counted / hits[-1], false_alarms / false_alarms[-1], prevalence)
    return np.array([auc, (positives * precision).sum(axis=0) / hits[-1]])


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
