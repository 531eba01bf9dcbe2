"""The score above which a row is flagged, set from normal rows alone."""

import math

import numpy as np

from qsift.errors import QsiftError

#: Far above rounding error, so that rows which tie with the threshold stay unflagged in whatever batch they are scored.
_MARGIN = 1e-12


def threshold_at(normal_scores: np.ndarray, false_positive_rate: float, ceiling: float = math.inf) -> float:
    """Return the threshold that a new normal row exceeds with probability at most ``false_positive_rate``.

    It is the k-th lowest of the n held-out scores, with k = ceil((n + 1)(1 - rate)); a row is flagged when its
    score is strictly higher. That holds for any distribution. Where the scores are too few to have a k-th, the
    threshold is extrapolated beyond the highest, but not beyond ``ceiling``.
    """
    scores = np.sort(np.asarray(normal_scores, float), axis=None)
    if not 0 < false_positive_rate < 1:
        raise QsiftError(f"false_positive_rate: {false_positive_rate} is not between 0 and 1. Try 0.01.")
    if not len(scores) or not np.isfinite(scores).all():
        raise QsiftError("threshold: the normal rows' scores are missing or not finite. Give more normal rows.")
    if is_extrapolated(len(scores), false_positive_rate):
        score = max(float(scores[-1]), min(_extrapolate(scores, false_positive_rate), ceiling))
    else:
        score = float(scores[_rank(len(scores), false_positive_rate) - 1])
    return score + _MARGIN * max(1.0, abs(score))


def is_extrapolated(count: int, false_positive_rate: float) -> bool:
    """Whether even the highest of this many scores is exceeded too often: its rate is 1 / (count + 1)."""
    return _rank(count, false_positive_rate) > count


def _rank(count: int, false_positive_rate: float) -> int:
    exact = (count + 1) * (1 - false_positive_rate)
    return max(1, math.ceil(round(exact, 6)))  # 1000 * 0.99 must not round up to 991


def _extrapolate(scores: np.ndarray, false_positive_rate: float) -> float:
    """Return the bound for a new score, if the roots of the upper half of the sorted scores have an exponential tail.

    A score grows as a squared distance, so its root is a distance. Let k of the n distances exceed the next one by S
    in all. A new one then exceeds that by t with probability (k + 1) / (n + 1) * (1 + t / S)^-k, which allows for
    the error in the tail's estimated scale.
    """
    distances = np.sqrt(np.r_[0, scores.clip(0)])  # a single score is measured from 0
    k = max(1, len(scores) // 2)
    start = distances[-k - 1]
    total_excess = (distances[-k:] - start).sum()
    tail_share = (k + 1) / (len(scores) + 1)
    return float(start + total_excess * ((tail_share / false_positive_rate) ** (1 / k) - 1)) ** 2
