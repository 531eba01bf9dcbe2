"""How well scores separate anomalous rows from normal ones.

Precision depends on how common anomalies are. Wherever it appears, the classes are reweighted to the
true prevalence, so that a sample enriched with anomalies does not flatter the result.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qsift.selection.kpis import kpis_at, precision_at

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

RESAMPLES = 1000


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
        return float(_areas(self.positives, self.negatives, self.prevalence)[0])

    @property
    def average_precision(self) -> float:
        return float(_areas(self.positives, self.negatives, self.prevalence)[1])

    def intervals(self, seed: int) -> Floats:
        """Return 95% bootstrap intervals, as rows (ROC AUC, average precision) of (low, high).

        Resampling a class's rows is a multinomial draw over the steps, so no resample is sorted. Steps are first
        pooled into a few hundred, and the intervals are moved by the little that pooling moves the areas.
        """
        rng, starts = np.random.default_rng(seed), _pools(self.positives, self.negatives)
        pooled = [np.add.reduceat(counts, starts) for counts in (self.positives, self.negatives)]
        positives, negatives = (rng.multinomial(counts.sum(), counts / counts.sum(), RESAMPLES) for counts in pooled)
        ends = np.quantile(_areas(positives, negatives, self.prevalence), [0.025, 0.975], axis=1)
        shift = _areas(self.positives, self.negatives, self.prevalence) - _areas(pooled[0], pooled[1], self.prevalence)
        return (ends + shift).clip(0, 1).T


def decision_metrics(labels: Flags, flagged: Flags, prevalence: float) -> dict[str, float]:
    """Return the metrics of yes-or-no decisions."""
    recall, false_positive_rate = flagged[labels].mean(), flagged[~labels].mean()
    kpis = kpis_at(recall, false_positive_rate, prevalence) | {"false_positive_rate": false_positive_rate}
    return {key: float(kpis[key]) for key in ("balanced_accuracy", "precision", "recall", "false_positive_rate")}


def has_both_classes(labels: Flags) -> bool:
    """Say whether ranking metrics are defined."""
    return bool(labels.any() and not labels.all())


def _pools(*classes: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the first step of each pool. Within one, each class's rank from either end changes by 13% at most.

    The few highest and lowest rows of each class, which the areas vary most with, are therefore never pooled.
    """
    above = np.pad(np.cumsum(classes, axis=1), [(0, 0), (1, 0)])
    alone = np.diff(np.floor(8 * np.log1p([above, above[:, -1:] - above]))).any(axis=(0, 1))
    return np.flatnonzero(alone | np.r_[True, alone[:-1]])


def _rate(counts: NDArray[np.int64]) -> Floats:
    return counts.cumsum(axis=-1) / counts.sum(axis=-1, keepdims=True)


def _areas(positives: NDArray[np.int64], negatives: NDArray[np.int64], prevalence: float) -> Floats:
    """Return ROC AUC, with ties counted half, and average precision, over the last axis."""
    recall, false_positive_rate = _rate(positives), _rate(negatives)
    gain = np.diff(recall, prepend=0)
    auc = (np.diff(false_positive_rate, prepend=0) * (recall - gain / 2)).sum(axis=-1)
    return np.array([auc, (gain * precision_at(recall, false_positive_rate, prevalence)).sum(axis=-1)])
