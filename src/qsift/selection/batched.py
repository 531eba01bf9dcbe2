"""Least-squares candidates from angles to KPIs, in batches, by any library ``xp`` that follows the array API standard.

CuPy runs this on a GPU. On NumPy it is the plain reference for the compiled path. It imports NumPy alone.
"""

from functools import partial
from typing import Any

import numpy as np

from qsift.kernels.maps.batched import BatchedMap
from qsift.kernels.solvers.least_squares import EXACT_AMPLITUDES, LANDMARKS, fit_on_states, ridge
from qsift.selection.problem import Fold, Problem

#: Scores are rounded to multiples of 1 / this, so that equal rows stay tied wherever they are in a matrix product.
_SCORE_STEPS = 2**16
#: The arrays of each shape that are alive at once, at most, and the bytes of a complex64.
COPIES, COMPLEX_BYTES = 4, 8
#: cuBLAS and cuSOLVER take no more matrices in one call.
_MOST_SETS = 65_535
#: A batch may take this share of a card's free memory, up to a size that holds thousands of triples.
_MEMORY_SHARE, _MOST_BYTES = 0.5, 16 << 30


def batch_memory(free: int) -> int:
    """Return the bytes that a batch may take, on a card that has this many free."""
    return min(int(_MEMORY_SHARE * free), _MOST_BYTES)


class BatchedCandidates:
    """The folds are copied to ``xp``'s memory once. No batch then takes more than ``memory`` bytes beside them."""

    def __init__(self, problem: Problem, xp: Any, memory: int) -> None:
        self.problem, self.xp, self.memory = problem, xp, memory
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
        batches = np.array_split(sets, -(-len(sets) // self.batch_size(sets.shape[1])))
        folds = range(len(self.problem.folds))
        totals = [sum(self.table(fold, self.scores(fold, batch)) for fold in folds) for batch in batches]
        kpis = to_numpy(self.xp.concat(totals)) / len(folds)
        for failed in sets[np.isnan(kpis[:, 0])]:
            self._refuse_undefined_angles(failed)
        return kpis

    def scores(self, number: int, sets: np.ndarray) -> Any:
        """Return candidates x validation rows of decision values in one fold."""
        xp, feature_map = self.xp, self._maps[sets.shape[1]]
        columns = [xp.asarray(np.ascontiguousarray(column)) for column in sets.T]

        def states(angles: Any) -> Any:
            return feature_map.states([xp.take(angles, column, axis=0) for column in columns])

        train, validation = self._folds[number]
        observables, intercepts = self.fit(states(train), self.problem.folds[number])
        held_out = states(validation)
        expectations = xp.sum(xp.real(xp.conj(held_out) * (xp.astype(observables, xp.complex64) @ held_out)), axis=1)
        return xp.round((expectations + xp.astype(intercepts, xp.float32)[:, None]) * _SCORE_STEPS) / _SCORE_STEPS

    def fit(self, states: Any, fold: Fold) -> tuple[Any, Any]:
        """Return each set's observable and intercept, given sets x amplitudes x rows of training states."""
        solve = partial(ridge, positive=fold.train_labels, weights=fold.weights, xp=self.xp)
        observables, intercepts = fit_on_states(states, fold.train_labels, solve, [self.problem.C], self.xp)
        return observables[:, 0, :, :], intercepts[:, 0]

    def table(self, number: int, scores: Any) -> Any:
        """Return the KPIs of one fold's decision values."""
        positives = self.problem.folds[number].positives
        return self.problem.criteria.table(scores[:, :positives], scores[:, positives:], self.xp)

    def batch_size(self, size: int) -> int:
        """Return how many sets of this size fit in the memory at once, and 1 if none does."""
        largest = max(self._set_bytes(size, fold) for fold in self.problem.folds)
        return int(np.clip(self.memory // largest, 1, _MOST_SETS))

    def fit_bytes(self, amplitudes: int, fold: Fold) -> int:
        """Return the most memory that `fit` takes for one set, beside its states and its observable."""
        directions = amplitudes**2 if amplitudes <= EXACT_AMPLITUDES else LANDMARKS
        return COPIES * COMPLEX_BYTES * (len(fold.train) + directions) * directions

    def _refuse_undefined_angles(self, columns: np.ndarray) -> None:
        """Raise the processor's error if the feature map is why a set failed."""
        rows = np.vstack([part[:, columns] for fold in self.problem.folds for part in (fold.train, fold.validation)])
        self.problem.maps[len(columns)].layers.values(self.problem.angles(rows).T)

    def _set_bytes(self, size: int, fold: Fold) -> int:
        amplitudes, angles = 1 << size, len(self.problem.maps[size].layers.angles)
        for_a_row = (COPIES + self._maps[size].diagonals) * amplitudes + COPIES * (angles + size)
        numbers = max(len(fold.train), len(fold.validation)) * for_a_row + COPIES * amplitudes**2
        return COMPLEX_BYTES * numbers + self.fit_bytes(amplitudes, fold)


def to_numpy(array: Any) -> np.ndarray:
    """Copy an array to the processor's memory."""
    return np.from_dlpack(array, device="cpu")
