"""From a classifier's decision values to the probabilities of its classes."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from qsift.kernels.gram import fit_gram

#: The rows, and the folds of them, whose held-out decision values calibrate a loss other than the logistic one.
CALIBRATION_ROWS, _FOLDS = 600, 3
#: A slope is positive, so that the probability rises with the decision value.
_SLOPES = (1e-3, 1e3)
#: Keeps a pairwise probability of 0 from being divided by.
_TINY = 1e-300


def held_out_slopes(gram: np.ndarray, bound: np.ndarray, shares: np.ndarray, loss: str) -> np.ndarray:
    """Return the log odds for each unit of decision value below 0, and above 0.

    It is Platt's scaling with a kink at 0 in place of an intercept, so the likelier class is the predicted one.
    ``bound`` is y_t C_t, and ``shares`` weigh the rows in the calibration.
    """
    positive, scores = bound > 0, np.zeros(len(bound))
    folds = np.where(positive, positive.cumsum(), (~positive).cumsum()) % _FOLDS
    for fold in range(_FOLDS):
        train, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if 0 < positive[train].sum() < len(train):
            support, beta, intercept = fit_gram(gram[np.ix_(train, train)], bound[train], loss)
            scores[held] = gram[np.ix_(held, train[support])] @ beta + intercept
    # Platt's targets stop short of 0 and 1, which keeps the slopes finite where no held-out row is wrong.
    targets = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    return np.array([_slope(scores[side], targets[side], shares[side]) for side in (scores < 0, scores > 0)])


def _slope(scores: np.ndarray, targets: np.ndarray, shares: np.ndarray) -> float:
    def excess(slope: float) -> float:
        return float(shares @ ((expit(slope * scores) - targets) * scores))

    least, most = _SLOPES
    if not len(scores):
        return 1.0
    if excess(least) >= 0:
        return least
    return most if excess(most) <= 0 else brentq(excess, least, most)


def votes(decisions: np.ndarray, classes: int) -> np.ndarray:
    """Return each class's wins among rows x pairs of decision values, with ties broken as scikit-learn's SVC does."""
    wins, margins = np.zeros((2, len(decisions), classes))
    for values, (first, second) in zip(decisions.T, combinations(range(classes), 2), strict=True):
        wins[:, second] += values > 0
        wins[:, first] += values <= 0
        margins[:, second] += values
        margins[:, first] -= values
    return wins + margins / (3 * (np.abs(margins) + 1))


def probabilities(decisions: np.ndarray, slopes: np.ndarray, classes: int) -> np.ndarray:
    """Return rows x classes, given rows x pairs of decision values and pairs x 2 slopes.

    The pairs are coupled as by Price et al. (1995). Where that ranks a row's classes otherwise than the votes do,
    its probabilities are put in the votes' order.
    """
    log_odds = decisions * np.where(decisions > 0, slopes[:, 1], slopes[:, 0])
    inverses = np.full((len(decisions), classes), 2.0 - classes)
    for values, (first, second) in zip(log_odds.T, combinations(range(classes), 2), strict=True):
        inverses[:, second] += 1 / np.maximum(expit(values), _TINY)
        inverses[:, first] += 1 / np.maximum(expit(-values), _TINY)
    coupled = 1 / inverses / (1 / inverses).sum(axis=1, keepdims=True)
    ranks = votes(decisions, classes).argsort(axis=1).argsort(axis=1)
    return np.take_along_axis(np.sort(coupled, axis=1), ranks, axis=1)
