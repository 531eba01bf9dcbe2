"""Classical one-class detectors, fitted on the same normal rows as the autoencoder. None sees an anomaly."""

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.svm import OneClassSVM

from qsift.evaluation.rbf import log_gaussian_sums

#: The share of training rows that the SVM may leave outside.
_NU = 0.1


def baseline_scores(
    normal_train: np.ndarray, normal_validation: np.ndarray, rows: np.ndarray, *, images: bool, seed: int
) -> dict[str, np.ndarray]:
    """Return each baseline's anomaly scores of ``rows``; higher is more anomalous.

    A table's columns are standardised. Images are brought to unit length, which helps all three methods, and
    their pixels keep one scale, or the nearly constant ones would drown the rest.
    """
    rng = np.random.default_rng(seed)
    train = normal_train[rng.permutation(len(normal_train))[:50_000]]
    validation = normal_validation[rng.permutation(len(normal_validation))[:2000]]
    if images:
        train, validation, rows = (normalize(part) for part in (train, validation, rows))
    center, spread = train.mean(axis=0), train.std(axis=0)
    scale = spread.max() or 1.0 if images else np.where(spread > 1e-12 * np.abs(center), spread, 1.0)
    train, validation, rows = (((part - center) / scale).clip(-1e15, 1e15) for part in (train, validation, rows))
    return {
        "PCA reconstruction": _pca(train, rows, 0.8 if images else 0.9),
        "Isolation Forest": -IsolationForest(random_state=seed).fit(train[:10_000]).score_samples(rows),
        "One-class SVM": _svm(train[:2000], validation, rows),
    }


def _pca(train: np.ndarray, rows: np.ndarray, share: float) -> np.ndarray:
    """Return the squared distance from the components that hold this share of the variance, but never all of them."""
    if len(train) > train.shape[1]:
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(train.T @ train))
    else:
        axes, singular, _ = np.linalg.svd(train.T, full_matrices=False)
        variances = singular**2
    count = np.searchsorted(np.cumsum(variances), share * variances.sum()) + 1
    kept = np.ascontiguousarray(axes[:, : min(count, train.shape[1] - 1)])
    residuals = rows - rows @ kept @ kept.T
    return np.vecdot(residuals, residuals)


def _svm(train: np.ndarray, validation: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Use the narrowest RBF kernel that still rejects held-out normal rows at about the rate of training rows."""
    chosen = None
    for gamma in np.array([0.25, 0.5, 1, 2, 4]) / (train.var(axis=0).sum() or 1.0):
        svm = OneClassSVM(kernel="precomputed", nu=_NU).fit(rbf_kernel(train, gamma=gamma))
        model = (train[svm.support_], svm.dual_coef_[0], gamma)
        if chosen and np.mean(log_gaussian_sums(validation, *model) < np.log(svm.offset_[0])) > 1.5 * _NU:
            break
        chosen = model
    assert chosen
    return -log_gaussian_sums(rows, *chosen)
