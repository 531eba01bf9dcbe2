"""Classical one-class detectors, trained on the autoencoder's rows."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.svm import OneClassSVM


def baseline_scores(
    normal_train: np.ndarray, normal_validation: np.ndarray, rows: np.ndarray, *, images: bool, seed: int
) -> dict[str, np.ndarray]:
    """Return each baseline's anomaly scores of ``rows``; higher is more anomalous."""
    center, spread = normal_train.mean(axis=0), normal_train.std(axis=0)
    scale = 1.0 if images else np.where(spread > 0, spread, 1.0)
    train, rows = (normal_train - center) / scale, (rows - center) / scale
    pca = PCA(0.9).fit(train)
    sample = train[np.random.default_rng(seed).permutation(len(train))[:2000]]
    return {
        "PCA reconstruction": np.square(rows - pca.inverse_transform(pca.transform(rows))).sum(axis=1),
        "Isolation Forest": -IsolationForest(random_state=seed).fit(train).score_samples(rows),
        "One-class SVM": -OneClassSVM(nu=0.1).fit(sample).score_samples(rows),
    }
