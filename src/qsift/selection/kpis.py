"""The figures that candidates are ranked by."""

from dataclasses import dataclass

import numpy as np

from qsift.config.selection import KPIS
from qsift.curves import kpis_at, precision_at


@dataclass(frozen=True)
class Criteria:
    """Which KPI ranks, and what the KPIs need: the true share of positives, and a false-positive rate."""

    kpi: str
    prevalence: float
    false_positive_rate: float

    def table(self, positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        """Return candidates x `KPIS` from each class's decision values, candidates x rows.

        Classes are weighted to the true prevalence. KPIs that need a cut call a row positive above 0.
        Ties count as in scikit-learn. A candidate with a NaN value gets NaN for every KPI.
        """
        positives, negatives = np.sort(positives, axis=1), np.sort(negatives, axis=1)
        count, others = positives.shape[1], negatives.shape[1]
        missed, below, not_above = np.empty((3, *positives.shape))
        for row, (p, n) in enumerate(zip(positives, negatives, strict=True)):
            missed[row], below[row], not_above[row] = (
                p.searchsorted(p),
                n.searchsorted(p),
                n.searchsorted(p, "right"),
            )
        # The true- and false-positive rates with the cut just under each positive row.
        tpr, fpr = 1 - missed / count, 1 - below / others
        at_zero = kpis_at((positives > 0).mean(axis=1), (negatives > 0).mean(axis=1), self.prevalence)
        columns = at_zero | {
            "average_precision": precision_at(tpr, fpr, self.prevalence).mean(axis=1),
            "roc_auc": (below + not_above).mean(axis=1) / (2 * others),
            "recall_at_fpr": self._allowed(fpr).mean(axis=1),
        }
        table = np.column_stack([columns[name] for name in KPIS])
        table[np.isnan(positives[:, -1] + negatives[:, -1])] = np.nan
        return table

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

    def _allowed(self, fpr: np.ndarray) -> np.ndarray:
        return fpr <= self.false_positive_rate + 1e-12
