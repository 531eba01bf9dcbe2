"""Evaluators turn feature sets into KPIs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from qsift.kernels.gram import Kernel, fit_gram
from qsift.kernels.maps.feature_maps import state_chunks
from qsift.kernels.observable import fidelities, weighted_projectors
from qsift.kernels.scorer import decision_values
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.sets import decide_sets, pack_angles
from qsift.kernels.solvers.solver import solve
from qsift.selection.problem import Fold, Problem

#: The most training rows for which the exact evaluator builds a Gram matrix.
_GRAM_ROWS = 2048


class Evaluator(Protocol):
    """Picklable, and safe to call from several threads."""

    def __call__(self, sets: np.ndarray) -> np.ndarray:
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
            step = max(1, (1 << 19) // len(fold.validation))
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
        feature_map = self.problem.maps[train.shape[1]]
        solution = solve(np.concatenate(list(state_chunks(feature_map, train))), self.problem.bound(fold))
        if not solution.converged:
            return np.nan
        return decision_values(feature_map, solution.observable, solution.intercept, validation)


class CompiledEvaluator(FoldEvaluator):
    """The float32 solver. Given several ``factors`` on C, it returns a row for each of them in turn for each set."""

    def __init__(self, problem: Problem, factors: Sequence[float] = (1,)) -> None:
        super().__init__(problem)
        self._factors = factors
        pack = partial(pack_angles, feature_map=next(iter(problem.maps.values())))
        self._packed = [
            (pack(problem.angles(fold.train)), problem.bound(fold), pack(problem.angles(fold.validation)))
            for fold in problem.folds
        ]

    def decide_all(self, number: int, sets: np.ndarray) -> np.ndarray:
        keep_machine_code()
        scores = decide_sets(*self._packed[number], sets, self.problem.maps[sets.shape[1]], self._factors)
        return scores[:, : len(self.problem.folds[number].validation)]


class KernelEvaluator(FoldEvaluator):
    """libsvm on the matrices of any kernel. A search with this evaluator fits its winner on that kernel too."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        super().__init__(problem)
        self.kernel = kernel

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray | float:
        gram, across = self.kernel(train, validation)
        support, beta, intercept = fit_gram(gram, self.problem.bound(fold))
        return np.round(across[:, support] @ beta + intercept, 8)


class ExactEvaluator(FoldEvaluator):
    """libsvm on the float64 kernel, scoring through the observable so that validation rows cost little."""

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray | float:
        if len(train) > _GRAM_ROWS:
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
