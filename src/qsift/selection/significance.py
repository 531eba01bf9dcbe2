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
#: On few rows even a large gain is unclear. So a feature goes only if its gain is within this share of the log loss.
_SMALL_GAIN = 0.05
#: Separable classes leave no loss to take a share of. Akaike's criterion asks this much gain of a single parameter.
_NEGLIGIBLE_GAIN = 1.0
#: Fewer validation rows of a class may be separable by luck, and cannot show that a feature is of no use.
_FEWEST_ROWS = 20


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


def standard_error(gains: np.ndarray, positive: np.ndarray, groups: np.ndarray) -> float:
    """Return the standard error of the sum of the rows' gains.

    The rows of a group gain or lose together, so the error is the cluster-robust one. Each class's size is fixed.
    """
    deviations = gains - np.where(positive, gains[positive].mean(), gains[~positive].mean())
    return float(np.linalg.norm(np.bincount(groups, deviations)))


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
        gain, error = self._gain(smaller, larger, calibrated_losses)
        return gain > error * self._bar * (1 if is_leader else _RUNNER_UP_BAR)

    def needless(self, features: Sequence[int], suspects: Iterable[int]) -> int | None:
        """Return the suspect that adds least to the other features, or None if each may be of use."""
        if np.bincount(np.concatenate(self._labels)).min() < _FEWEST_ROWS:
            return None
        others = {suspect: [feature for feature in features if feature != suspect] for suspect in suspects}
        found = [suspect for suspect in others if self._will_do(others[suspect], features)]
        return min(found, key=lambda suspect: self._gain(others[suspect], features, calibrated_losses), default=None)

    def _will_do(self, smaller: Sequence[int], larger: Sequence[int]) -> bool:
        """Say whether the larger set's gain is negligible, or unclear and small even at the top of its error.

        A clear gain in ROC AUC counts too, so that nothing is dropped for a score that a line calibrates badly.
        """
        gain, error = self._gain(smaller, larger, calibrated_losses)
        is_negligible = gain + error <= _NEGLIGIBLE_GAIN
        is_small = gain + error <= _SMALL_GAIN * self._losses(tuple(larger), calibrated_losses).sum()
        is_unclear = gain <= error * self._bar
        if not (is_negligible or (is_small and is_unclear)):
            return False
        gain, error = self._gain(smaller, larger, ranking_losses)
        return gain / 2 <= error * self._bar  # Each class holds the whole gain.

    def _gain(self, smaller: Sequence[int], larger: Sequence[int], loss: Loss) -> tuple[float, float]:
        """Return by how much the larger set lowers the summed loss, and the standard error of that."""
        gains = self._losses(tuple(smaller), loss) - self._losses(tuple(larger), loss)
        return float(gains.sum()), standard_error(gains, np.concatenate(self._labels), self._groups)

    def _losses(self, features: tuple[int, ...], loss: Loss) -> np.ndarray:
        if features not in self._known_scores:
            folds, sets = range(len(self._labels)), np.array([features])
            self._known_scores[features] = [self.evaluator.decide_all(fold, sets)[0].astype(float) for fold in folds]
        if (features, loss) not in self._known_losses:
            by_fold = map(loss, self._known_scores[features], self._labels)
            self._known_losses[features, loss] = np.concatenate(list(by_fold))
        return self._known_losses[features, loss]
