"""Sums of Gaussian kernels by matrix products. libsvm's own prediction takes one pair of rows at a time."""

from collections.abc import Iterator

import numpy as np


def gaussian_sums(rows: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """Return sum_v weights_v exp(-gamma |row - v|^2) for each row."""
    return np.concatenate([np.exp(block, out=block) @ weights for block in _exponents(rows, vectors, gamma)])


def log_gaussian_sums(rows: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """Return the logarithm of `gaussian_sums` of positive weights, in which distant rows do not all tie at zero."""
    logs = []
    for block in _exponents(rows, vectors, gamma):
        peak = block.max(axis=1)
        block -= peak[:, None]
        logs.append(peak + np.log(np.exp(block, out=block) @ weights))
    return np.concatenate(logs)


def _exponents(rows: np.ndarray, vectors: np.ndarray, gamma: float) -> Iterator[np.ndarray]:
    """Yield -gamma |row - v|^2 for a few rows at a time, which stay in the processor's cache."""
    right = gamma * np.vstack([2 * vectors.T, -np.ones(len(vectors)), -np.vecdot(vectors, vectors)])
    step = max(16, 2**16 // len(vectors))
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        yield np.column_stack([part, np.vecdot(part, part), np.ones(len(part))]) @ right
