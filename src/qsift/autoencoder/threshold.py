"""The score above which a row is flagged, set from normal rows alone."""

import math

import numpy as np

from qsift.errors import QsiftError


def threshold_at(normal_scores: np.ndarray, false_positive_rate: float) -> float:
    """Return the threshold that a new normal row exceeds with probability at most ``false_positive_rate``.

    It is the k-th lowest of the n held-out scores, with k = ceil((n + 1)(1 - rate)); a row is flagged when its
    score is strictly higher. With fewer than 1 / rate - 1 scores it is the highest, whose rate is 1 / (n + 1).
    A margin far above rounding error keeps rows that tie with it unflagged, in whatever batch they are scored.
    """
    scores = np.sort(np.asarray(normal_scores, float), axis=None)
    if not 0 < false_positive_rate < 1:
        raise QsiftError(f"false_positive_rate: {false_positive_rate} is not between 0 and 1. Try 0.01.")
    if not len(scores) or not np.isfinite(scores).all():
        raise QsiftError("threshold: the normal rows' scores are missing or not finite. Give more normal rows.")
    rank = math.ceil(round((len(scores) + 1) * (1 - false_positive_rate), 6))
    score = float(scores[min(max(rank, 1), len(scores)) - 1])
    return score + 1e-12 * max(1.0, abs(score))
