"""Classifiers whose centres are prototypes, so that they hold no training row.

A prototype is the mean of a group of distinct points, or else drawn at random from a Gaussian like the points.
The classifier is the best one within the span of the prototypes' kernels (Nystrom's method).
"""

import numpy as np
from sklearn.svm import SVC

from qsift.kernels.expansion import Expansion
from qsift.kernels.pairwise import QuantumKernel
from qsift.kernels.smooth import SOLVERS
from qsift.kernels.solvers.solver import step_limit

PROTOTYPES = 256
#: The fewest distinct points in a group, and how many prototypes are always drawn, to reach beyond the groups' means.
_GROUP, _DRAWN = 5, 32
#: Directions with less than this share of the largest eigenvalue are within single precision's rounding.
_RANK_TOLERANCE = 1e-7


def prototypes_of(points: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return `PROTOTYPES` points. Up to half of the groups are of the rarer class."""
    rare, common = sorted((np.unique(points[rows], axis=0) for rows in (positive, ~positive)), key=len)
    means = _group_means(rare, (PROTOTYPES - _DRAWN) // 2)
    means += _group_means(common, PROTOTYPES - _DRAWN - len(means))
    draws = np.random.default_rng(0).normal(size=(PROTOTYPES - len(means), points.shape[1]))
    return np.vstack([*means, points.mean(axis=0) + draws * points.std(axis=0)])


def _group_means(points: np.ndarray, most: int) -> list[np.ndarray]:
    """Cut the points across their widest column, again and again, into up to ``most`` groups of like size."""
    groups = min(most, len(points) // _GROUP)
    if groups <= 1:
        return [points.mean(axis=0)] if groups else []
    ordered = points[np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")]
    lower = groups // 2
    cut = len(points) * lower // groups
    return _group_means(ordered[:cut], lower) + _group_means(ordered[cut:], groups - lower)


def fit_on_prototypes(
    kernel: QuantumKernel, points: np.ndarray, loss: str, C: float, positive: np.ndarray, weights: np.ndarray
) -> tuple[Expansion, float]:
    """Return the classifier and its intercept, which is NaN without convergence."""
    centres = prototypes_of(points, positive)
    own, across = np.split(kernel.between(np.vstack([centres, points]), centres), [len(centres)])
    values, vectors = np.linalg.eigh(own)
    kept = values > _RANK_TOLERANCE * values[-1]
    whitener = vectors[:, kept] / np.sqrt(values[kept])
    features = across @ whitener
    if loss == "hinge":
        model = SVC(kernel="linear", C=C, max_iter=step_limit(len(points)), random_state=0)
        model.fit(features, positive, sample_weight=weights)
        slopes, intercept = model.coef_[0], np.nan if model.fit_status_ else model.intercept_[0]
    else:
        all_slopes, intercepts = SOLVERS[loss](features.T[None], [C], positive, weights)
        slopes, intercept = all_slopes[0, 0], intercepts[0, 0]
    return Expansion(kernel, centres, whitener @ slopes), float(intercept)
