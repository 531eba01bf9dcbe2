"""Whether a feature's gain stands out from the noise of the validation rows.

The best of many useless features nearly always raises the KPI a little, and a KPI such as average precision hangs on
a handful of rows. So the two sets are compared row by row, on a loss to which every row contributes.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from qsift.kernels.solvers.logistic import fit_logistic, log_losses
from qsift.selection.evaluators import Evaluator, FoldEvaluator

#: ``stands_out(smaller, larger, is_leader)``, for two sets of features.
GainTest = Callable[[Sequence[int], Sequence[int], bool], bool]

#: The calibration has one slope, and this light penalty only keeps it finite where the classes are separable.
_CALIBRATION_C = 100.0
#: The luckiest of n useless features gains in proportion to sqrt(ln n). The bar rises so beyond this many.
_USUAL_FEATURES = 30
#: Where the leader fails, several runners-up are tested, so each must clear a bar this much higher.
_RUNNER_UP_BAR = 1.5


def calibrated_losses(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return each row's log loss, once a rising line has turned the scores into log odds (Platt's scaling)."""
    standard = (scores - scores.mean()) / (scores.std() or 1.0)
    line = fit_logistic(standard[None], _CALIBRATION_C, positive, np.ones(len(scores)))
    if line.slopes[0] <= 0:  # Scores that point the wrong way are worth no more than a constant.
        return -np.log(np.where(positive, positive.mean(), 1 - positive.mean()))
    return log_losses(line.slopes[0] * standard + line.intercept, positive)


def gain_test(evaluator: Evaluator, significance: float | None, features: int) -> GainTest | None:
    """Return the test that the log loss falls by ``significance`` standard errors, for a table of ``features``.

    There is none for an evaluator that gives KPIs alone, and no rows' scores.
    """
    if significance is None or not isinstance(evaluator, FoldEvaluator):
        return None
    bar = significance * math.sqrt(math.log(max(features, _USUAL_FEATURES), _USUAL_FEATURES))
    labels = [np.arange(len(fold.validation)) < fold.positives for fold in evaluator.problem.folds]
    positive = np.concatenate(labels)

    @cache
    def losses(columns: tuple[int, ...]) -> np.ndarray:
        scores = (evaluator.decide_all(number, np.array([columns]))[0] for number in range(len(labels)))
        return np.concatenate([calibrated_losses(s.astype(float), y) for s, y in zip(scores, labels, strict=True)])

    def stands_out(smaller: Sequence[int], larger: Sequence[int], is_leader: bool) -> bool:
        gains = losses(tuple(smaller)) - losses(tuple(larger))
        variance = sum(rows.sum() * gains[rows].var() for rows in (positive, ~positive))
        return bool(gains.sum() > bar * (1 if is_leader else _RUNNER_UP_BAR) * math.sqrt(variance))

    return stands_out
