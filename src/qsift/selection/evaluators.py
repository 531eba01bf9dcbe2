"""Evaluators turn feature sets into KPIs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from qsift.kernels.gram import Kernel, fit_gram
from qsift.kernels.maps.feature_maps import all_states
from qsift.kernels.observable import fidelities, weighted_projectors
from qsift.kernels.scorer import decision_values
from qsift.kernels.smooth import SOLVERS
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.least_squares import Solver, fit_on_states
from qsift.kernels.solvers.sets import decide_sets, pack_angles
from qsift.kernels.solvers.smooth_sets import decide_smooth_sets
from qsift.kernels.solvers.solver import solve
from qsift.selection.landmarks import COMPILED_QUBITS, decide_by_kernel, decide_by_landmarks, is_wide, quick_fidelities
from qsift.selection.problem import Fold, Problem

#: The most training rows for which the exact evaluator builds a Gram matrix.
_GRAM_ROWS = 2048
#: A kernel's decision values are rounded to this many decimals, so that equal rows stay tied.
_SCORE_DIGITS = 8
#: The decision values that are held at a time, over all sets, so that they stay in the processor's cache.
_SCORES_AT_ONCE = 1 << 19


class Evaluator(Protocol):
    """Picklable, and safe to call from several threads."""

    def __call__(self, sets: np.ndarray, /) -> np.ndarray:
        """Return candidates x `KPIS` for candidates x size column positions; NaN where a fit failed.

        A row depends on its own set alone, never on the rest of the batch.
        """


@dataclass(frozen=True)
class EvaluatorFactory:
    """How a search gets its evaluator."""

    #: Names everything outside the `Problem` that changes results. The journal is keyed by it.
    key: str
    build: Callable[[Problem], Evaluator]
    #: Builds the evaluator that has the last word on each size's leaders, if ``build``'s only ranks.
    rescore: Callable[[Problem], Evaluator] | None = None
    #: Calls are paid for: none is spent on the time estimate, and bandwidth and C are chosen without it.
    metered: bool = False
    #: It measures the kernel with shots or noise. The bandwidth and C that suit it then stand for the winner too.
    noisy: bool = False


class FoldEvaluator:
    """Averages the KPIs over the folds. Subclasses supply the decision values."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def __call__(self, sets: np.ndarray) -> np.ndarray:
        tables = []
        for number, fold in enumerate(self.problem.folds):
            step = max(1, _SCORES_AT_ONCE // len(fold.validation))
            parts = (self.decide_all(number, sets[at : at + step]) for at in range(0, len(sets), step))
            table = self.problem.criteria.table
            tables.append(np.vstack([table(s[:, : fold.positives], s[:, fold.positives :]) for s in parts]))
        return np.sum(tables, axis=0) / len(tables)

    def decide_all(self, number: int, sets: np.ndarray) -> np.ndarray:
        """Return candidates x validation rows of decision values in one fold."""
        fold, angles = self.problem.folds[number], self.problem.angles
        scores = np.empty((len(sets), len(fold.validation)))
        for row, columns in enumerate(sets):
            scores[row] = self.decide(fold, angles(fold.train[:, columns]), angles(fold.validation[:, columns]))
        return scores

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray | float:
        """Return one candidate's decision values from its angles, or NaN if its fit did not converge."""
        problem, feature_map = self.problem, self.problem.maps[train.shape[1]]
        if is_wide(problem, train.shape[1]):
            return decide_by_kernel(problem, fold, problem.kernel(train.shape[1]).between, train, validation, [1.0])[0]
        states = all_states(feature_map, train)
        if problem.loss != "hinge":
            observables, intercepts = fit_on_states(states.T[None], fold.train_labels, self.solver(fold), [problem.C])
            return decision_values(feature_map, observables[0, 0], intercepts[0, 0], validation)
        solution = solve(states, problem.bound(fold))
        if not solution.converged:
            return np.nan
        return decision_values(feature_map, solution.observable, solution.intercept, validation)

    def solver(self, fold: Fold) -> Solver:
        """Return what fits a smooth loss to features of the fold's training rows."""
        return partial(SOLVERS[self.problem.loss], positive=fold.train_labels, weights=fold.weights)


class CompiledEvaluator(FoldEvaluator):
    """The float32 solvers. Given several ``factors`` on C, it returns a row for each of them in turn for each set."""

    def __init__(self, problem: Problem, factors: Sequence[float] = (1,)) -> None:
        super().__init__(problem)
        self._factors = factors
        #: By fold and feature, the training and the validation angles. Only those that are asked for are made.
        self._lines: dict[tuple[int, int], list[np.ndarray]] = {}

    def decide_all(self, number: int, sets: np.ndarray) -> np.ndarray:
        keep_machine_code()
        problem, fold, feature_map = self.problem, self.problem.folds[number], self.problem.maps[sets.shape[1]]
        if is_wide(problem, sets.shape[1]):
            return np.vstack([self._decide_wide(fold, columns) for columns in sets])
        features, sets = np.unique(sets, return_inverse=True)
        lines = [self._line(number, feature) for feature in features.tolist()]
        train, validation = (np.concatenate(part) for part in zip(*lines, strict=True))
        if problem.loss == "hinge":
            scores = decide_sets(train, problem.bound(fold), validation, sets, feature_map, self._factors)
        else:
            fits = self.solver(fold), [problem.C * factor for factor in self._factors]
            scores = decide_smooth_sets(train, fold.train_labels, validation, sets, feature_map, *fits)
        return scores[:, : len(fold.validation)]

    def _decide_wide(self, fold: Fold, columns: np.ndarray) -> np.ndarray:
        problem, kernel = self.problem, self.problem.kernel(len(columns))
        train, validation = (problem.angles(rows[:, columns]) for rows in (fold.train, fold.validation))
        if problem.loss == "hinge" or kernel.feature_map.qubits > COMPILED_QUBITS:
            return decide_by_kernel(problem, fold, kernel.between, train, validation, self._factors)
        anchored = partial(quick_fidelities, kernel.feature_map)
        return decide_by_landmarks(problem, fold, anchored, train, validation, self._factors)

    def _line(self, number: int, feature: int) -> list[np.ndarray]:
        if (number, feature) not in self._lines:
            fold, any_map = self.problem.folds[number], next(iter(self.problem.maps.values()))
            columns = (rows[:, [feature]] for rows in (fold.train, fold.validation))
            self._lines[number, feature] = [pack_angles(self.problem.angles(column), any_map) for column in columns]
        return self._lines[number, feature]


class KernelEvaluator(FoldEvaluator):
    """Fits on the matrices of any kernel. A search with this evaluator fits its winner on that kernel too."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        super().__init__(problem)
        self.kernel = kernel

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray | float:
        gram, across = self.kernel(train, validation)
        support, beta, intercept = fit_gram(gram, self.problem.bound(fold), self.problem.loss)
        return np.round(across[:, support] @ beta + intercept, _SCORE_DIGITS)


class ExactEvaluator(FoldEvaluator):
    """Fits in float64, the hinge loss by libsvm, and scores through the observable so that rows cost little."""

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray | float:
        if self.problem.loss != "hinge" or len(train) > _GRAM_ROWS or is_wide(self.problem, train.shape[1]):
            return super().decide(fold, train, validation)
        feature_map = self.problem.maps[train.shape[1]]
        states = feature_map.states(train)
        support, beta, intercept = fit_gram(fidelities(states, states), self.problem.bound(fold))
        return decision_values(feature_map, weighted_projectors(states[support], beta), intercept, validation)


def simulator() -> EvaluatorFactory:
    """The default: float32 ranks the field, and float64 decides among the leaders.

    Users' journals are found by this key. Change it only if the solver's results change by more than its tolerance.
    """
    return EvaluatorFactory("simulator 3fa9b7893c190fce", CompiledEvaluator, rescore=ExactEvaluator)
