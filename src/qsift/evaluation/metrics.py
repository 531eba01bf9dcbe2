"""The figures that a run reports beside its curves."""

import numpy as np
from numpy.typing import NDArray

from qsift.curves import Curve, Flags, Floats, areas, kpis_at

RESAMPLES = 1000


def intervals(curve: Curve, seed: int) -> Floats:
    """Return 95% bootstrap intervals, as rows (ROC AUC, average precision) of (low, high).

    Resampling a class's rows is a multinomial draw over the steps, so no resample is sorted. Steps are first
    pooled into a few hundred, and the intervals are moved by the little that pooling moves the areas.
    """
    rng, starts = np.random.default_rng(seed), _pools(curve.positives, curve.negatives)
    pooled = [np.add.reduceat(counts, starts) for counts in (curve.positives, curve.negatives)]
    positives, negatives = (rng.multinomial(counts.sum(), counts / counts.sum(), RESAMPLES) for counts in pooled)
    ends = np.quantile(areas(positives, negatives, curve.prevalence), [0.025, 0.975], axis=1)
    shift = areas(curve.positives, curve.negatives, curve.prevalence) - areas(pooled[0], pooled[1], curve.prevalence)
    return (ends + shift).clip(0, 1).T


def decision_metrics(labels: Flags, flagged: Flags, prevalence: float) -> dict[str, float]:
    """Return the metrics of yes-or-no decisions."""
    recall, false_positive_rate = flagged[labels].mean(), flagged[~labels].mean()
    kpis = kpis_at(recall, false_positive_rate, prevalence) | {"false_positive_rate": false_positive_rate}
    return {key: float(kpis[key]) for key in ("balanced_accuracy", "precision", "recall", "false_positive_rate")}


def _pools(*classes: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the first step of each pool. Within one, each class's rank from either end changes by 13% at most.

    The few highest and lowest rows of each class, which the areas vary most with, are therefore never pooled.
    """
    above = np.pad(np.cumsum(classes, axis=1), [(0, 0), (1, 0)])
    alone = np.diff(np.floor(8 * np.log1p([above, above[:, -1:] - above]))).any(axis=(0, 1))
    return np.flatnonzero(alone | np.r_[True, alone[:-1]])
