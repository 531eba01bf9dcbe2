"""95% intervals of ROC AUC and average precision, and of the differences between methods on the same rows.

They come from a Bayesian bootstrap (Rubin 1981): each resample gives every group of rows a random weight. With few
rows of a class, the next one may well lie beyond all that were seen. So, as in Jeffreys' interval of a share, the low
end counts half a row more of each class at the worst rank, and the high end half a row more at the best.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm, t

from qsift.curves import Curve, Flags, Floats, areas

#: With fewer rows or groups of either class, no interval is given.
FEWEST = 5
RESAMPLES = 1000
_TAIL = 0.025
_UNSEEN_ROWS = 0.5
#: Beyond this many groups of a class, several share a weight. That leaves the variance as it is, and the cost bounded.
_MOST_UNITS = 256


@dataclass(frozen=True)
class Resampled:
    """One method's areas. Each array's first axis is (ROC AUC, average precision)."""

    areas: Floats
    #: Along the second axis: each resample's areas, and the interval's low and high end.
    resamples: Floats
    interval: Floats


class Bootstrap:
    """Resamples of some labelled rows. Every method gets the same ones, so that differences are paired."""

    def __init__(self, labels: Flags, groups: np.ndarray, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._labels, groups = labels, pd.factorize(groups)[0]
        #: For the positive and the negative class: the groups that hold its rows, and how many rows one holds.
        self._group_counts = [len(np.unique(groups[rows])) for rows in (labels, ~labels)]
        self._group_sizes = np.array([labels.sum(), (~labels).sum()]) / self._group_counts
        holds_positive = np.bincount(groups, labels) > 0
        units = np.empty(len(holds_positive), np.intp)
        for kind, members in enumerate((holds_positive, ~holds_positive)):
            units[members] = kind * _MOST_UNITS + rng.permutation(members.sum()) % _MOST_UNITS
        self._units = pd.factorize(units)[0][groups]
        self._weights = rng.standard_exponential((RESAMPLES, self._units.max() + 1))
        self._unseen = rng.standard_gamma(_UNSEEN_ROWS, (2, RESAMPLES, 1)) * self._group_sizes[:, None, None]

    @property
    def has_enough_rows(self) -> bool:
        return min(self._group_counts) >= FEWEST

    def resample(self, scores: Floats, curve: Curve) -> Resampled:
        """Return the areas of ``scores``, whose curve is given, in each resample.

        The curve's steps are pooled into a few hundred, and the areas moved back by the little that pooling moves them.
        """
        starts = _pools(curve.positives, curve.negatives)
        pools = starts.searchsorted(np.searchsorted(-curve.thresholds, -scores), "right") - 1
        cells, shape = self._units * len(starts) + pools, (self._weights.shape[1], len(starts))
        counts = [
            np.bincount(cells[rows], minlength=np.prod(shape)).reshape(shape) for rows in (self._labels, ~self._labels)
        ]
        exact = np.array([curve.roc_auc, curve.average_precision])
        shift = (exact - areas(counts[0].sum(axis=0), counts[1].sum(axis=0), curve.prevalence))[:, None]

        positives, negatives = self._weights @ counts[0], self._weights @ counts[1]
        positive, negative = self._unseen
        none = np.zeros_like(positive)
        worst = areas(np.hstack([none, positives, positive]), np.hstack([negative, negatives, none]), curve.prevalence)
        best = areas(np.hstack([positive, positives, none]), np.hstack([none, negatives, negative]), curve.prevalence)
        low = np.minimum(np.quantile(worst + shift, _TAIL, axis=1), exact)
        high = np.maximum(np.quantile(best + shift, 1 - _TAIL, axis=1), exact)
        resamples = areas(positives, negatives, curve.prevalence) + shift
        return Resampled(exact, resamples, np.column_stack([low, high]).clip(0, 1))

    def difference(self, first: Resampled, second: Resampled) -> Floats:
        """Return rows (ROC AUC, average precision) of the interval of the first method's lead, as (low, high).

        A small sample understates its own spread, so the interval is widened as Student's is beside the normal one.
        It also leaves room for half an unseen row on which the methods disagree altogether.
        """
        count, lead = min(self._group_counts), (first.areas - second.areas)[:, None]
        widening = t.ppf(_TAIL, count - 1) / norm.ppf(_TAIL) * np.sqrt((count + 1) / (count - 1))
        ends = np.quantile(first.resamples - second.resamples, [_TAIL, 1 - _TAIL], axis=1).T
        reach = np.hypot(widening * (ends - lead), _UNSEEN_ROWS / count)
        return (lead + np.array([-1, 1]) * reach).clip(-1, 1)


def _pools(*classes: np.ndarray) -> np.ndarray:
    """Return the first step of each pool. Within one, each class's rank from either end changes by 13% at most.

    The few highest and lowest rows of each class, which the areas vary most with, are therefore never pooled.
    """
    above = np.pad(np.cumsum(classes, axis=1), [(0, 0), (1, 0)])
    alone = np.diff(np.floor(8 * np.log1p([above, above[:, -1:] - above]))).any(axis=(0, 1))
    return np.flatnonzero(alone | np.r_[True, alone[:-1]])
