"""The figures that candidates are ranked by."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsift.curves import kpis_at, precision_at
from qsift.rules import KPIS

#: Keeps the scale of a candidate finite when all its scores are equal.
_LEAST_SPAN = 1e-200
#: A false-positive rate that exceeds its limit by this little, from rounding, is within it.
_RATE_SLACK = 1e-12


@dataclass(frozen=True)
class Criteria:
    """Which KPI ranks, and what the KPIs need: the true share of positives, and a false-positive rate."""

    kpi: str
    prevalence: float
    false_positive_rate: float

    def table(self, positives: Any, negatives: Any, xp: Any = np) -> Any:
        """Return candidates x `KPIS` from each class's decision values, candidates x rows.

        Classes are weighted to the true prevalence. KPIs that need a cut call a row positive above 0.
        Ties count as in scikit-learn. A candidate with a NaN value gets NaN for every KPI. The arrays are
        those of ``xp``, which is NumPy or another library that follows the array API standard.
        """
        failed = xp.isnan(xp.max(positives, axis=1) + xp.max(negatives, axis=1))
        positives, negatives = xp.sort(positives, axis=1), xp.sort(negatives, axis=1)
        missed, below, not_above = _ranks(positives, negatives, xp)
        count, others = positives.shape[1], negatives.shape[1]

        def share(marked: Any) -> Any:
            return xp.astype(xp.count_nonzero(marked, axis=1), xp.float64) / marked.shape[1]

        # The true- and false-positive rates with the cut just under each positive row.
        tpr, fpr = 1 - missed / count, 1 - below / others
        columns = kpis_at(share(positives > 0), share(negatives > 0), self.prevalence) | {
            "average_precision": xp.mean(precision_at(tpr, fpr, self.prevalence), axis=1),
            "roc_auc": xp.mean(below + not_above, axis=1) / (2 * others),
            "recall_at_fpr": share(self._allowed(fpr)),
        }
        return xp.where(failed[:, None], xp.asarray(xp.nan), xp.stack([columns[name] for name in KPIS], axis=1))

    def value(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """Return the ranking KPI of one classifier's decision values."""
        return float(self.table(scores[None, labels], scores[None, ~labels])[0, KPIS.index(self.kpi)])

    def threshold(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """Return the best cut, midway between two scores; rows above it are called positive.

        A KPI that no cut would make sense of is stood in for: by F1 if it is about precision, and by
        balanced accuracy otherwise. Of equally good cuts the highest is taken.
        """
        levels = np.unique(scores)
        cuts = np.concatenate([levels[:1] - 1, (levels[1:] + levels[:-1]) / 2, levels[-1:] + 1])[::-1]
        tpr, fpr = (1 - np.sort(scores[rows]).searchsorted(cuts) / rows.sum() for rows in (labels, ~labels))
        merits = kpis_at(tpr, fpr, self.prevalence) | {"recall_at_fpr": np.where(self._allowed(fpr), tpr, -1)}
        stand_ins = dict.fromkeys(["average_precision", "precision"], "f1")
        stand_ins |= dict.fromkeys(["roc_auc", "recall"], "balanced_accuracy")
        return float(cuts[merits[stand_ins.get(self.kpi, self.kpi)].argmax()])

    def _allowed(self, fpr: Any) -> Any:
        return fpr <= self.false_positive_rate + _RATE_SLACK


def _ranks(positives: Any, negatives: Any, xp: Any) -> list[Any]:
    """Count, for each positive row of each sorted candidate: the positives below it, the negatives below it, and the
    negatives that are not above it.

    The standard searches one sorted line at a time. So each candidate's scores are moved into a stretch of one long
    line that is theirs alone, in double precision, which keeps them apart and keeps their ties.
    """
    if xp is np:  # Its calls cost so little that a search for each candidate is quicker.
        pairs = zip(positives, negatives, strict=True)
        ranks = [(p.searchsorted(p), n.searchsorted(p), n.searchsorted(p, "right")) for p, n in pairs]
        return list(np.array(ranks, float).swapaxes(0, 1))
    low, high = xp.minimum(positives[:, :1], negatives[:, :1]), xp.maximum(positives[:, -1:], negatives[:, -1:])
    numbers = xp.arange(positives.shape[0], dtype=xp.float64)[:, None]
    usable = xp.isfinite(high - low)  # Any other candidate's KPIs are thrown away.
    scale = 0.5 / (xp.astype(high, xp.float64) - low + _LEAST_SPAN)

    def in_line(scores: Any) -> Any:
        moved = (xp.astype(scores, xp.float64) - low) * scale + numbers
        return xp.reshape(xp.where(usable, moved, numbers), (-1,))

    of_positives, of_negatives = in_line(positives), in_line(negatives)
    searches = [(of_positives, "left"), (of_negatives, "left"), (of_negatives, "right")]
    places = [xp.reshape(xp.searchsorted(line, of_positives, side=side), positives.shape) for line, side in searches]
    lengths = [positives.shape[1], negatives.shape[1], negatives.shape[1]]
    return [xp.astype(place, xp.float64) - length * numbers for place, length in zip(places, lengths, strict=True)]
