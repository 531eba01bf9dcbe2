"""Least-squares candidates from angles to KPIs, in batches, by any library ``xp`` that follows the array API standard.

CuPy runs this on a GPU. On NumPy it is the plain reference for the compiled path. It imports NumPy alone.
"""

from functools import partial
from typing import Any

import numpy as np

from qsift.kernels.maps.batched import BatchedMap
from qsift.kernels.solvers.least_squares import EXACT_AMPLITUDES, LANDMARKS, fit_on_states, ridge
from qsift.selection.problem import Problem

#: Scores are rounded to multiples of 1 / this, so that equal rows stay tied wherever they are in a matrix product.
_SCORE_STEPS = 2**16
#: The arrays of each shape that are alive at once, at most, and the bytes of a complex64.
_COPIES, _BYTES = 6, 8
#: cuBLAS and cuSOLVER take no more matrices in one call.
_MOST_SETS = 65_535


class BatchedCandidates:
    """The folds are copied to ``xp``'s memory once. No batch then takes more than ``memory`` bytes beside them."""

    def __init__(self, problem: Problem, xp: Any, memory: int) -> None:
        self._problem, self._xp, self._memory = problem, xp, memory
        self._maps = {size: BatchedMap(feature_map.layers, xp) for size, feature_map in problem.maps.items()}
        self._folds = [
            [
                xp.asarray(np.ascontiguousarray(problem.angles(rows).T, np.float32))
                for rows in (fold.train, fold.validation)
            ]
            for fold in problem.folds
        ]

    def kpis(self, sets: np.ndarray) -> np.ndarray:
        """Return candidates x KPIs, averaged over the folds."""
        step, folds, tables = self.batch_size(sets.shape[1]), self._problem.folds, []
        for start in range(0, len(sets), step):
            total = sum(self.table(fold, self.scores(fold, sets[start : start + step])) for fold in range(len(folds)))
            tables.append(to_numpy(total) / len(folds))
        return np.vstack(tables)

    def scores(self, number: int, sets: np.ndarray) -> Any:
        """Return candidates x validation rows of decision values in one fold."""
        xp, fold, feature_map = self._xp, self._problem.folds[number], self._maps[sets.shape[1]]
        columns = [xp.asarray(np.ascontiguousarray(column)) for column in sets.T]

        def states(angles: Any) -> Any:
            return feature_map.states([xp.take(angles, column, axis=0) for column in columns])

        train, validation = self._folds[number]
        solve = partial(ridge, positive=fold.train_labels, weights=fold.weights, xp=xp)
        observables, intercepts = fit_on_states(states(train), fold.train_labels, solve, [self._problem.C], xp)
        held_out, observable = states(validation), xp.astype(observables[:, 0, :, :], xp.complex64)
        expectations = xp.sum(xp.real(xp.conj(held_out) * (observable @ held_out)), axis=1)
        return xp.round((expectations + xp.astype(intercepts, xp.float32)) * _SCORE_STEPS) / _SCORE_STEPS

    def table(self, number: int, scores: Any) -> Any:
        """Return the KPIs of one fold's decision values."""
        positives = self._problem.folds[number].positives
        return self._problem.criteria.table(scores[:, :positives], scores[:, positives:], self._xp)

    def batch_size(self, size: int) -> int:
        """Return how many sets of this size fit in the memory at once."""
        amplitudes, angles = 1 << size, len(self._problem.maps[size].layers.angles)
        directions = amplitudes**2 if amplitudes <= EXACT_AMPLITUDES else LANDMARKS
        train = max(len(fold.train) for fold in self._problem.folds)
        validation = max(len(fold.validation) for fold in self._problem.folds)
        numbers = (train + validation) * (amplitudes + angles) + (train + directions) * directions + amplitudes**2
        return int(np.clip(self._memory // (_COPIES * _BYTES * numbers), 1, _MOST_SETS))


def to_numpy(array: Any) -> np.ndarray:
    """Copy an array to the processor's memory."""
    return np.from_dlpack(array, device="cpu")
