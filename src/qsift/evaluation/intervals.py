"""95% intervals of ROC AUC and average precision, and of the differences between methods on the same rows.

They come from a Bayesian bootstrap (Rubin 1981): each resample gives every group of rows a random weight. Resampling
knows only the rows that were seen, and both areas hang on a few extreme ones: the lowest positives, and the highest
negatives, each of which may stand for many. So, as in Jeffreys' interval of a share, each end of an interval also
counts half an unseen group of each class, at a rank that favours that end.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from qsift.curves import Curve, Flags, Floats, areas

#: With fewer rows or groups of either class, no interval is given.
FEWEST = 5
RESAMPLES = 1000
CHANCE_AUC = 0.5
_TAIL = 0.025
_UNSEEN_GROUPS = 0.5
#: Beyond this many groups of a class, several share a weight. That leaves the variance as it is, and the cost bounded.
_MOST_UNITS = 256
#: Ranks are pooled in this many steps to each factor of e, so that a pool spans 22% of a rank at most.
_POOLS_PER_E = 5


@dataclass(frozen=True)
class Resampled:
    """One method's areas. Each array's first axis is (ROC AUC, average precision)."""

    #: Along the second axis, the interval's low and high end.
    interval: Floats
    #: Along the second axis, each resample's areas: as they are, and with unseen rows that this method ranks badly.
    resamples: Floats
    unlucky: Floats
    areas: Floats

    @property
    def beats_chance_on_seen_rows(self) -> bool:
        """Whether the interval of the ROC AUC would lie above chance if it counted no unseen rows."""
        return bool(np.quantile(self.resamples[0], _TAIL) > CHANCE_AUC)


class Bootstrap:
    """Resamples of some labelled rows. Every method gets the same ones, so that differences are paired."""

    def __init__(self, labels: Flags, groups: np.ndarray, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._labels, groups = labels, pd.factorize(groups)[0]
        #: The rows of the positive and of the negative class in each group.
        sizes = np.array([np.bincount(groups, rows) for rows in (labels, ~labels)])
        #: How many groups hold the class that is in fewer of them.
        self.cases = int(np.count_nonzero(sizes, axis=1).min())
        self.has_enough_rows = self.cases >= FEWEST

        units = np.empty(sizes.shape[1], np.intp)
        for kind, members in enumerate((sizes[0] > 0, sizes[0] == 0)):
            units[members] = kind * _MOST_UNITS + rng.permutation(members.sum()) % _MOST_UNITS
        self._units = pd.factorize(units)[0][groups]
        self._weights = rng.standard_exponential((self._units.max() + 1, RESAMPLES), np.float32)
        # An unseen group is as large as the group of an average row.
        typical_sizes = np.square(sizes).sum(axis=1) / sizes.sum(axis=1)
        self._unseen = rng.standard_gamma(_UNSEEN_GROUPS, (2, RESAMPLES)) * typical_sizes[:, None]
        self._unseen_places = rng.random((2, RESAMPLES))

    def resample(self, scores: Floats, curve: Curve) -> Resampled:
        """Return the areas of ``scores``, whose curve is given, in each resample.

        The curve's steps are pooled into a few hundred, and the areas moved back by the little that pooling moves them.
        """
        counts = self._pooled_counts(scores, curve)
        positives, negatives = (each.sum(axis=1) for each in counts)
        weighted = [each.astype(np.float32) @ self._weights for each in counts]
        exact = np.array([curve.roc_auc, curve.average_precision])
        shift = (exact - areas(positives, negatives, curve.prevalence))[:, None]

        def with_unseen(places: tuple[np.ndarray | int, ...], discount: np.ndarray | None = None) -> Floats:
            """Return the areas with the unseen positives and the unseen negatives in these pools."""
            more = [each.copy() for each in weighted]
            for rows, place, unseen in zip(more, places, self._unseen, strict=True):
                rows[place, np.arange(RESAMPLES)] += unseen
            return areas(more[0], more[1], curve.prevalence, discount) + shift

        # Each positive counts in its own precision, which flatters a sample. At a low end it counts half.
        own_half = (0.5 / np.maximum(positives, 1)).astype(np.float32)[:, None]
        top, bottom = 0, len(positives) - 1
        low = np.quantile(with_unseen((bottom, top), own_half), _TAIL, axis=1)
        high = np.quantile(with_unseen((top, bottom)), 1 - _TAIL, axis=1)
        below_all_positives = bottom - _beyond(positives[::-1], negatives[::-1], self._unseen_places[0])
        above_all_negatives = _beyond(negatives, positives, self._unseen_places[1])
        return Resampled(
            interval=_around(exact, low, high).clip(0, 1),
            resamples=areas(weighted[0], weighted[1], curve.prevalence) + shift,
            unlucky=with_unseen((below_all_positives, above_all_negatives), own_half),
            areas=exact,
        )

    def _pooled_counts(self, scores: Floats, curve: Curve) -> list[np.ndarray]:
        """Return pools x units of the positive and of the negative rows. The first and the last pool are empty."""
        lowest_scores = curve.thresholds[_pool_ends(curve.positives, curve.negatives)]
        pools = 1 + np.searchsorted(-lowest_scores, -scores)
        shape = (len(lowest_scores) + 2, len(self._weights))
        cells = np.ravel_multi_index((pools, self._units), shape)
        return [
            np.bincount(cells[rows], minlength=np.prod(shape)).reshape(shape) for rows in (self._labels, ~self._labels)
        ]


def difference(first: Resampled, second: Resampled) -> Floats:
    """Return rows (ROC AUC, average precision) of the interval of the first method's lead, as (low, high).

    Unseen rows may fool one method and not the other: the first at the low end, and the second at the high end.
    """
    low = np.quantile(first.unlucky - second.resamples, _TAIL, axis=1)
    high = np.quantile(first.resamples - second.unlucky, 1 - _TAIL, axis=1)
    return _around(first.areas - second.areas, low, high).clip(-1, 1)


def _around(estimates: Floats, low: Floats, high: Floats) -> Floats:
    return np.column_stack([np.minimum(low, estimates), np.maximum(high, estimates)])


def _beyond(own: np.ndarray, others: np.ndarray, shares: Floats) -> np.ndarray:
    """Return pools that come before every row of a class, spread by ``shares`` over the other class's rows there."""
    passed = others.cumsum()
    return passed.searchsorted(shares * passed[np.flatnonzero(own)[0]])


def _pool_ends(*classes: np.ndarray) -> np.ndarray:
    """Return the last step of each pool. Within one, each class's rank from either end changes little.

    The few highest and lowest rows of each class, which the areas vary most with, are therefore never pooled.
    """
    above = np.pad(np.cumsum(classes, axis=1), [(0, 0), (1, 0)])
    alone = np.diff(np.floor(_POOLS_PER_E * np.log1p([above, above[:, -1:] - above]))).any(axis=(0, 1))
    return np.flatnonzero(alone | np.r_[alone[1:], True])
