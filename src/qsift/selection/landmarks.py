"""One candidate's decision values from kernels with its rows, where an observable would be too large or none exists."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from qsift.kernels.gram import fit_gram
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.smooth import SOLVERS, PairKernel
from qsift.kernels.solvers.least_squares import LANDMARKS, landmark_coefficients, spaced_rows
from qsift.kernels.solvers.simulation import quick_states
from qsift.rules import MAX_QUBITS
from qsift.selection.problem import Fold, Problem

#: From this width on, a row's fidelities with the landmarks cost less than its expectation of an observable.
_LANDMARK_QUBITS = 8
#: Beyond this width, the compiled simulation's sixteen states at a time no longer fit in the processor's cache.
COMPILED_QUBITS = 16
_ROWS_AT_ONCE = 4096


def is_wide(problem: Problem, size: int) -> bool:
    """Say whether a fidelity candidate of this many features is scored here."""
    return problem.maps[size].qubits >= (MAX_QUBITS + 1 if problem.loss == "hinge" else _LANDMARK_QUBITS)


def decide_by_kernel(
    problem: Problem,
    fold: Fold,
    kernel: PairKernel,
    train: np.ndarray,
    validation: np.ndarray,
    factors: Sequence[float],
) -> np.ndarray:
    """Return factors x validation rows of decision values, for these factors on C and the points of a kernel."""
    if problem.loss != "hinge":
        return decide_by_landmarks(problem, fold, lambda anchors: partial(kernel, anchors), train, validation, factors)
    gram, coefficients, intercepts = kernel(train, train), np.zeros((len(factors), len(train))), []
    for line, factor in zip(coefficients, factors, strict=True):
        support, beta, intercept = fit_gram(gram, problem.bound(fold) * factor)
        line[support] = beta
        intercepts.append(intercept)
    used = coefficients.any(axis=0)
    return _weighted_sums(coefficients[:, used], np.array(intercepts), partial(kernel, train[used]), validation)


def decide_by_landmarks(
    problem: Problem,
    fold: Fold,
    anchored: Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]],
    train: np.ndarray,
    validation: np.ndarray,
    factors: Sequence[float],
) -> np.ndarray:
    """Like `decide_by_kernel`, for a smooth loss. ``anchored(landmarks)(rows)`` is their kernel, landmarks x rows."""
    landmarks = spaced_rows(fold.train_labels, LANDMARKS)
    against = anchored(train[landmarks])
    solve = partial(SOLVERS[problem.loss], positive=fold.train_labels, weights=fold.weights)
    penalties = [problem.C * factor for factor in factors]
    coefficients, intercepts = landmark_coefficients(against(train)[None], landmarks, solve, penalties)
    return _weighted_sums(coefficients[0], intercepts[0], against, validation)


def quick_fidelities(feature_map: FeatureMap, anchors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from rows of angles to anchors x rows of their fidelities, in single precision."""
    real, imag = np.split(np.hstack(list(quick_states(feature_map, anchors))).T, 2, axis=1)
    bras = np.block([[real, imag], [-imag, real]])  # One real product gives both parts of each overlap.

    def against(angles: np.ndarray) -> np.ndarray:
        squares = np.hstack([bras @ piece for piece in quick_states(feature_map, angles)]) ** 2
        return squares[: len(anchors)] + squares[len(anchors) :]

    return against


def _weighted_sums(
    coefficients: np.ndarray, intercepts: np.ndarray, against: Callable[[np.ndarray], np.ndarray], rows: np.ndarray
) -> np.ndarray:
    """Equal rows are scored once: the last bits of a product depend on a row's place in it, and ties must hold."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    parts = np.array_split(rows[firsts], -(-len(firsts) // _ROWS_AT_ONCE))
    return (np.hstack([coefficients @ against(part) for part in parts]) + intercepts[:, None])[:, places]
