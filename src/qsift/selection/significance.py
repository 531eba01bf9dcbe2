"""Whether a feature's gain stands out from the noise of the validation rows.

The best of many useless features nearly always raises the KPI a little, and a KPI such as average precision hangs on
a handful of rows. So the two sets are compared row by row, on a loss to which every row contributes.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from qsift.kernels.solvers.logistic import fit_logistic, log_losses
from qsift.selection.evaluators import FoldEvaluator

#: Each row's loss, from the rows' scores and labels.
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: The calibration has one slope, and this light penalty only keeps it finite where the classes are separable.
_CALIBRATION_C = 100.0
#: The luckiest of n useless features gains in proportion to sqrt(ln n). The bar rises so beyond this many.
_USUAL_FEATURES = 30
#: Where the leader fails, several runners-up are tested, so each must clear a bar this much higher.
_RUNNER_UP_BAR = 1.5
#: With few errors, even a large gain may be unclear. So a dropped feature raises the log loss by this share at most.
_SMALL_LOSS = 0.05


def calibrated_losses(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return each row's log loss, once a rising line has turned the scores into log odds (Platt's scaling)."""
    standard = (scores - scores.mean()) / (scores.std() or 1.0)
    line = fit_logistic(standard[None], _CALIBRATION_C, positive, np.ones(len(scores)))
    if line.slopes[0] <= 0:  # Scores that point the wrong way are worth no more than a constant.
        return -np.log(np.where(positive, positive.mean(), 1 - positive.mean()))
    return log_losses(line.slopes[0] * standard + line.intercept, positive)


def ranking_losses(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return each row's part in 1 - ROC AUC (DeLong et al. 1988). The parts of either class add up to it."""
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    negatives_above = len(negatives) - _count_below(negatives, scores)
    return np.where(positive, negatives_above, _count_below(positives, scores)) / len(positives) / len(negatives)


def _count_below(ascending: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return (ascending.searchsorted(scores, "left") + ascending.searchsorted(scores, "right")) / 2


def standard_errors(gains: np.ndarray, positive: np.ndarray, groups: np.ndarray) -> float:
    """Return the sum of the rows' gains in units of its standard error.

    The rows of a group gain or lose together, so the error is the cluster-robust one. Each class's size is fixed.
    """
    deviations = gains - np.where(positive, gains[positive].mean(), gains[~positive].mean())
    error = np.linalg.norm(np.bincount(groups, deviations))
    return float(gains.sum() / max(error, np.finfo(float).eps))


class GainTest:
    """The test that the log loss falls by ``significance`` standard errors, in a table of so many ``features``.

    ``groups`` has the group of each validation row, fold after fold.
    """

    def __init__(self, evaluator: FoldEvaluator, groups: np.ndarray, significance: float, features: int) -> None:
        self.evaluator, self._groups = evaluator, pd.factorize(groups)[0]
        self._bar = significance * math.sqrt(math.log(max(features, _USUAL_FEATURES), _USUAL_FEATURES))
        self._labels = [np.arange(len(fold.validation)) < fold.positives for fold in evaluator.problem.folds]
        self._known_scores: dict[tuple[int, ...], list[np.ndarray]] = {}
        self._known_losses: dict[tuple[tuple[int, ...], Loss], np.ndarray] = {}

    def stands_out(self, smaller: Sequence[int], larger: Sequence[int], is_leader: bool) -> bool:
        """Say whether the larger set of features is clearly the better."""
        return self._gain(smaller, larger, calibrated_losses) > self._bar * (1 if is_leader else _RUNNER_UP_BAR)

    def needless(self, features: Sequence[int], suspects: Iterable[int]) -> int | None:
        """Return the suspect that adds least to the other features, or None if each may be of use."""
        others = {suspect: [feature for feature in features if feature != suspect] for suspect in suspects}
        found = [suspect for suspect in others if self._will_do(others[suspect], features)]
        return min(found, key=lambda suspect: self._gain(others[suspect], features, calibrated_losses), default=None)

    def _will_do(self, smaller: Sequence[int], larger: Sequence[int]) -> bool:
        """Say whether the larger set's gain is both unclear and small.

        A clear gain in ROC AUC counts too, so that nothing is dropped for a score that a line calibrates badly.
        """
        before, after = (self._losses(tuple(each), calibrated_losses).sum() for each in (larger, smaller))
        if after > (1 + _SMALL_LOSS) * before or self.stands_out(smaller, larger, is_leader=True):
            return False
        return self._gain(smaller, larger, ranking_losses) / 2 <= self._bar  # Each class holds the whole gain.

    def _gain(self, smaller: Sequence[int], larger: Sequence[int], loss: Loss) -> float:
        gains = self._losses(tuple(smaller), loss) - self._losses(tuple(larger), loss)
        return standard_errors(gains, np.concatenate(self._labels), self._groups)

    def _losses(self, features: tuple[int, ...], loss: Loss) -> np.ndarray:
        if features not in self._known_scores:
            folds, sets = range(len(self._labels)), np.array([features])
            self._known_scores[features] = [self.evaluator.decide_all(fold, sets)[0].astype(float) for fold in folds]
        if (features, loss) not in self._known_losses:
            by_fold = map(loss, self._known_scores[features], self._labels)
            self._known_losses[features, loss] = np.concatenate(list(by_fold))
        return self._known_losses[features, loss]
