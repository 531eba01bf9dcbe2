"""The fit of one two-class classifier, in whichever form suits its kernel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from qsift.kernels.expansion import Expansion
from qsift.kernels.foreign import ForeignKernel
from qsift.kernels.gram import fit_gram
from qsift.kernels.maps.feature_maps import all_states
from qsift.kernels.observable import fidelities, weighted_projectors
from qsift.kernels.pairwise import FidelityKernel, ProjectedKernel, QuantumKernel
from qsift.kernels.probability import CALIBRATION_ROWS, held_out_slopes
from qsift.kernels.prototypes import fit_on_prototypes
from qsift.kernels.smooth import fit_smooth
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.least_squares import spaced_rows
from qsift.kernels.solvers.solver import solve, step_limit
from qsift.rules import MAX_QUBITS

#: Beyond this many rows, libsvm works out a projected kernel's entries as it needs them.
_GRAM_ROWS = 4096


class BinaryFit(NamedTuple):
    #: One observable, or else an expansion.
    function: np.ndarray | Expansion
    #: NaN without convergence.
    intercept: float
    #: Each row's coefficient. All are 0 if the centres are prototypes.
    beta: np.ndarray
    #: As in `qsift.kernels.probability.held_out_slopes`.
    slopes: np.ndarray


@dataclass(frozen=True)
class BinaryFitter:
    kernel: QuantumKernel | ForeignKernel
    loss: str
    C: float
    tolerance: float
    prototypes: bool

    def fit(self, points: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> BinaryFit:
        """Fit on distinct points of the kernel."""
        kernel, gram, beta = self.kernel, None, np.zeros(len(points))
        bound = np.where(positive, self.C, -self.C) * weights
        function: np.ndarray | Expansion
        if isinstance(kernel, FidelityKernel) and kernel.feature_map.qubits <= MAX_QUBITS:
            function, intercept, beta = self._observable(all_states(kernel.feature_map, points), positive, weights)
        elif self.prototypes and not isinstance(kernel, ForeignKernel):
            function, intercept = fit_on_prototypes(kernel, points, self.loss, self.C, positive, weights)
        else:
            if self.loss != "hinge" and not isinstance(kernel, ForeignKernel):
                beta, intercept = fit_smooth(kernel.between, points, self.loss, self.C, positive, weights)
            elif isinstance(kernel, ProjectedKernel) and len(points) > _GRAM_ROWS:
                model = SVC(gamma=kernel.gamma, tol=self.tolerance, max_iter=step_limit(len(points)), random_state=0)
                model.fit(points, positive, sample_weight=np.abs(bound))
                beta[model.support_] = model.dual_coef_[0]
                intercept = np.nan if model.fit_status_ else float(model.intercept_[0])
            else:
                gram = kernel.between(points, points)
                support, coefficients, intercept = fit_gram(gram, bound, self.loss, self.tolerance)
                beta[support] = coefficients
            function = Expansion(kernel, points[beta != 0], beta[beta != 0], holds_rows=True)
        uncalibrated = self.loss == "logistic" or np.isnan(intercept)
        return BinaryFit(function, intercept, beta, np.ones(2) if uncalibrated else self._slopes(points, bound, gram))

    def _observable(
        self, states: np.ndarray, positive: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, float, np.ndarray]:
        if self.loss != "hinge":
            beta, intercept = fit_smooth(fidelities, states, self.loss, self.C, positive, weights)
            return weighted_projectors(states[beta != 0], beta[beta != 0]), intercept, beta
        keep_machine_code()
        solution = solve(states, np.where(positive, self.C, -self.C) * weights, self.tolerance)
        return solution.observable, solution.intercept if solution.converged else np.nan, solution.beta

    def _slopes(self, points: np.ndarray, bound: np.ndarray, gram: np.ndarray | None) -> np.ndarray:
        """Calibrate on a sample in which each class weighs what it does among all rows."""
        positive, rows = bound > 0, spaced_rows(bound > 0, CALIBRATION_ROWS)
        sample = points[rows]
        gram = self.kernel.between(sample, sample) if gram is None else gram[np.ix_(rows, rows)]
        stands_for = np.bincount(positive) / np.bincount(positive[rows]) * len(rows) / len(points)
        weighted = bound[rows] * stands_for[positive[rows].astype(int)]
        return held_out_slopes(gram, weighted, np.abs(weighted), self.loss)
