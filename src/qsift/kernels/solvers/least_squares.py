"""Least-squares classifiers of many feature sets at once, as matrix products and small solves.

The fidelity of two states is the dot product of their density matrices' 4^qubits real *coordinates*, so a kernel
classifier is a linear one on those. Beyond three qubits they are too many, and a row is described by its fidelities
with a few *landmark* rows instead (Nystrom's method). Either way the result is one observable.

Leading axes count the sets, and the last one counts the rows. The precision is that of the arrays given.
"""

from collections.abc import Callable, Sequence

import numpy as np

Array = np.ndarray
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


def coordinates(states: Array) -> Array:
    """Return sets x amplitudes^2 x rows: each row's density matrix, packed as in `qsift.kernels.observable`."""
    density = states[:, :, None, :] * states.conj()[:, None, :, :]
    return (density.real + density.imag).reshape(len(states), -1, states.shape[-1])


def ridge(features: Array, penalties: Sequence[float], positive: Array, weights: Array) -> tuple[Array, Array]:
    """Minimise C sum_t weights_t (y_t - slopes . features_t - intercept)^2 + |slopes|^2, where y is 1 or -1.

    ``features`` is sets x directions x rows, and is overwritten. ``penalties`` lists values of C. Returns the slopes,
    sets x penalties x directions, and the intercepts, sets x penalties.
    """
    targets, shares = np.where(positive, 1.0, -1.0), weights / weights.sum()
    means = features @ shares.astype(features.dtype)
    features -= means[..., None]
    if (weights != 1).any():
        features *= np.sqrt(weights).astype(features.dtype)
    gram = features @ features.mT
    moments = features @ (np.sqrt(weights) * (targets - targets @ shares)).astype(features.dtype)
    ridges = np.eye(features.shape[1]) / np.array(penalties)[:, None, None]
    slopes = np.linalg.solve(gram[:, None] + ridges, moments[:, None, :, None])[..., 0]
    return slopes, targets @ shares - (slopes * means[:, None]).sum(axis=-1)


def fit_on_coordinates(features: Array, solve: Solver, penalties: Sequence[float]) -> tuple[Array, Array]:
    """Return the observables, sets x penalties x amplitudes x amplitudes, and the intercepts."""
    slopes, intercepts = solve(features, penalties)
    side = round(slopes.shape[-1] ** 0.5)
    packed = slopes.reshape(*slopes.shape[:-1], side, side)
    return (packed + packed.mT) / 2 + 0.5j * (packed - packed.mT), intercepts


def fit_on_landmarks(states: Array, landmarks: Array, solve: Solver, penalties: Sequence[float]) -> tuple[Array, Array]:
    """Like `fit_on_coordinates`, for sets x amplitudes x rows of states and the positions of the landmarks."""
    anchors = states[..., landmarks]
    overlaps = anchors.conj().mT @ states
    fidelities = overlaps.real**2 + overlaps.imag**2
    # Whitened, the features' dot products approximate the kernel, so C means what it does on coordinates.
    own = fidelities[..., landmarks] + _JITTER * np.eye(len(landmarks), dtype=fidelities.dtype)
    whitener = np.linalg.inv(np.linalg.cholesky(own))
    slopes, intercepts = solve(whitener @ fidelities, penalties)
    coefficients = (slopes @ whitener).astype(fidelities.dtype)
    return (anchors[:, None] * coefficients[:, :, None, :]) @ anchors.conj().mT[:, None], intercepts


def fit_on_states(states: Array, positive: Array, solve: Solver, penalties: Sequence[float]) -> tuple[Array, Array]:
    """Fit on coordinates or on landmarks, as suits the states. The compiled path is tested against this."""
    if states.shape[1] <= EXACT_AMPLITUDES:
        return fit_on_coordinates(coordinates(states), solve, penalties)
    return fit_on_landmarks(states, spaced_rows(positive, LANDMARKS), solve, penalties)
