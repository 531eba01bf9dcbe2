"""Least-squares classifiers of many feature sets at once, as matrix products and small solves.

The fidelity of two states is the dot product of their density matrices' 4^qubits real *coordinates*, so a kernel
classifier is a linear one on those. Beyond three qubits they are too many, and a row is described by its fidelities
with a few *landmark* rows instead (Nystrom's method). Either way the result is one observable.

Leading axes count the sets, and the last one counts the rows. The precision is that of the arrays given.
They belong to ``xp``: NumPy, CuPy, or any library that follows the array API standard. Labels and weights are NumPy's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Array = Any
#: ``solve(features, penalties) -> (slopes, intercepts)``, with the shapes of `ridge`.
Solver = Callable[[Array, Sequence[float]], tuple[Array, Array]]

#: Up to this many amplitudes, the coordinates are fewer than the landmarks, and exact.
EXACT_AMPLITUDES = 8
LANDMARKS = 96
#: Added to the landmarks' own fidelities, so that float32 can factorise them even if some are equal.
_JITTER = 1e-3


def spaced_rows(positive: Array, count: int) -> Array:
    """Return the positions of up to ``count`` evenly spaced rows, up to half of them of the rarer class."""
    rare, common = sorted((np.flatnonzero(positive), np.flatnonzero(~positive)), key=len)
    of_rare = min(len(rare), count // 2)
    shares = (rare, of_rare), (common, min(len(common), count - of_rare))
    return np.sort(np.concatenate([rows[np.arange(taken) * len(rows) // taken] for rows, taken in shares]))


def coordinates(states: Array, xp: Any = np) -> Array:
    """Return sets x amplitudes^2 x rows: each row's density matrix, packed as in `qsift.kernels.observable`."""
    # Re z + Im z = Re((1 - i) z), so one product gives them all.
    products = states[:, :, None, :] * ((1 - 1j) * xp.conj(states))[:, None, :, :]
    return xp.reshape(xp.asarray(xp.real(products), copy=True), (states.shape[0], -1, states.shape[-1]))


def ridge(
    features: Array, penalties: Sequence[float], positive: Array, weights: Array, xp: Any = np
) -> tuple[Array, Array]:
    """Minimise C sum_t weights_t (y_t - slopes . features_t - intercept)^2 + |slopes|^2, where y is 1 or -1.

    ``features`` is sets x directions x rows, and is overwritten. ``penalties`` lists values of C. Returns the slopes,
    sets x penalties x directions, and the intercepts, sets x penalties.
    """
    targets, shares = np.where(positive, 1.0, -1.0), weights / weights.sum()
    mean_target = float(targets @ shares)
    means = _sums_over_rows(features, shares, xp)
    features -= means[..., None]
    if (weights != 1).any():
        features *= xp.asarray(np.sqrt(weights), dtype=features.dtype)
    gram = features @ features.mT
    moments = _sums_over_rows(features, np.sqrt(weights) * (targets - mean_target), xp)
    ridges = xp.asarray(np.eye(features.shape[1]) / np.array(penalties)[:, None, None])
    matrices = gram[:, None, :, :] + ridges
    sides = xp.broadcast_to(xp.astype(moments, matrices.dtype)[:, None, :, None], (*matrices.shape[:-1], 1))
    slopes = xp.linalg.solve(matrices, sides)[..., 0]
    return slopes, mean_target - xp.sum(slopes * means[:, None, :], axis=-1)


def _sums_over_rows(features: Array, factors: np.ndarray, xp: Any) -> Array:
    """Return ``features @ factors`` by one product for all sets, since a GPU is slow at many thin ones."""
    sums = xp.reshape(features, (-1, len(factors))) @ xp.asarray(factors, dtype=features.dtype)
    return xp.reshape(sums, features.shape[:-1])


def fit_on_coordinates(features: Array, solve: Solver, penalties: Sequence[float], xp: Any = np) -> tuple[Array, Array]:
    """Return the observables, sets x penalties x amplitudes x amplitudes, and the intercepts."""
    slopes, intercepts = solve(features, penalties)
    side = round(slopes.shape[-1] ** 0.5)
    packed = xp.reshape(slopes, (*slopes.shape[:-1], side, side))
    return (packed + packed.mT) / 2 + 0.5j * xp.astype(packed - packed.mT, xp.complex128), intercepts


def fit_on_landmarks(
    states: Array, landmarks: Array, solve: Solver, penalties: Sequence[float], xp: Any = np
) -> tuple[Array, Array]:
    """Like `fit_on_coordinates`, for sets x amplitudes x rows of states and the positions of the landmarks."""
    landmarks = xp.asarray(landmarks)
    anchors = xp.take(states, landmarks, axis=-1)
    bras = xp.conj(anchors).mT
    overlaps = bras @ states
    fidelities = xp.real(overlaps) ** 2 + xp.imag(overlaps) ** 2
    coefficients, intercepts = landmark_coefficients(fidelities, landmarks, solve, penalties, xp)
    return (anchors[:, None, :, :] * coefficients[:, :, None, :]) @ bras[:, None, :, :], intercepts


def landmark_coefficients(
    kernels: Array, landmarks: Array, solve: Solver, penalties: Sequence[float], xp: Any = np
) -> tuple[Array, Array]:
    """Return sets x penalties x landmarks, and the intercepts, given sets x landmarks x rows of any kernel."""
    # Whitened, the features' dot products approximate the kernel, so C means what it does on coordinates.
    own = xp.take(kernels, landmarks, axis=-1) + _JITTER * xp.eye(landmarks.shape[0], dtype=kernels.dtype)
    whitener = xp.linalg.inv(xp.linalg.cholesky(own))
    slopes, intercepts = solve(whitener @ kernels, penalties)
    return xp.astype(slopes @ whitener, kernels.dtype), intercepts


def fit_on_states(
    states: Array, positive: Array, solve: Solver, penalties: Sequence[float], xp: Any = np
) -> tuple[Array, Array]:
    """Fit on coordinates or on landmarks, as suits the states. The compiled path is tested against this."""
    if states.shape[1] <= EXACT_AMPLITUDES:
        return fit_on_coordinates(coordinates(states, xp), solve, penalties, xp)
    return fit_on_landmarks(states, spaced_rows(positive, LANDMARKS), solve, penalties, xp)
