"""Classical one-class detectors, fitted on the same normal rows as the autoencoder. None sees an anomaly."""

import numpy as np
from scipy.special import logsumexp
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import euclidean_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.svm import OneClassSVM
from sklearn.utils import gen_batches

#: The share of training rows that the SVM may leave outside.
_NU = 0.1
_ROWS_AT_ONCE = 1024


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
    with np.errstate(invalid="ignore"):  # Rows that are all equal have no variance to share out.
        pca = PCA(svd_solver="covariance_eigh" if len(train) > train.shape[1] else "full").fit(train)
    count = np.searchsorted(np.cumsum(pca.explained_variance_), share * pca.explained_variance_.sum()) + 1
    kept = pca.components_[: min(count, train.shape[1] - 1)].T
    residuals = rows - rows @ kept @ kept.T
    return np.vecdot(residuals, residuals)


def _svm(train: np.ndarray, validation: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Use the narrowest RBF kernel that still rejects held-out normal rows at about the rate of training rows."""
    chosen = None
    for gamma in np.array([0.25, 0.5, 1, 2, 4]) / (train.var(axis=0).sum() or 1.0):
        svm = OneClassSVM(kernel="precomputed", nu=_NU).fit(rbf_kernel(train, gamma=gamma))
        model = (train[svm.support_], svm.dual_coef_[0], gamma)
        if chosen and np.mean(_log_kernel_sums(validation, *model) < np.log(svm.offset_[0])) > 1.5 * _NU:
            break
        chosen = model
    assert chosen
    return -_log_kernel_sums(rows, *chosen)


def _log_kernel_sums(rows: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """Return the logarithm of the SVM's ``score_samples``, in which distant rows do not all tie at zero."""
    parts = (euclidean_distances(rows[part], vectors, squared=True) for part in gen_batches(len(rows), _ROWS_AT_ONCE))
    return np.concatenate([logsumexp(np.log(weights) - gamma * distances, axis=1) for distances in parts])
