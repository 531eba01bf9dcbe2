"""Classifiers on the Gram matrices of any kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from qsift.kernels.scaling import Scaling, to_angles
from qsift.kernels.solvers.logistic import fit_logistic
from qsift.kernels.solvers.solver import TOLERANCE, step_limit

#: ``kernel(train_angles, validation_angles) -> (K_train, K_validation)``, the second validation x training.
Kernel = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
_ROWS_AT_ONCE = 8192
#: Eigenvalues under this share of the largest are rounding errors.
_RANK_TOLERANCE = 1e-12


def fit_gram(
    gram: np.ndarray, bound: np.ndarray, loss: str = "hinge", tolerance: float = TOLERANCE
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the support rows, their coefficients, and the intercept, which is NaN without convergence.

    ``bound`` is y_t C_t for each row.
    """
    if loss == "hinge":
        model = SVC(kernel="precomputed", tol=tolerance, max_iter=step_limit(len(gram)), random_state=0)
        model.fit(gram, bound > 0, sample_weight=np.abs(bound))
        return model.support_, model.dual_coef_[0], np.nan if model.fit_status_ else float(model.intercept_[0])
    rows = np.arange(len(gram))
    if loss == "least_squares":
        return rows, *_kernel_ridge(gram, np.sign(bound), np.abs(bound))
    # The logistic loss needs a kernel without negative directions, and a measured one may have a few.
    values, vectors = np.linalg.eigh(gram)
    kept = values > _RANK_TOLERANCE * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    fit = fit_logistic((vectors * roots).T, 1.0, bound > 0, np.abs(bound))
    return rows, vectors @ (fit.slopes / roots), fit.intercept


def _kernel_ridge(gram: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Solve (K + diag(1 / weights)) beta + intercept = targets, with coefficients that sum to 0."""
    fitted, constant = np.linalg.solve(gram + np.diag(1 / weights), np.c_[targets, np.ones(len(gram))]).T
    intercept = fitted.sum() / constant.sum()
    return fitted - intercept * constant, float(intercept)


@dataclass(frozen=True, eq=False)
class GramScorer:
    """A classifier on a user's kernel function. It needs that function and its training rows, so it is not stored."""

    kernel: Kernel
    scaling: Scaling | None
    bandwidth: float | None
    train: np.ndarray
    support: np.ndarray
    beta: np.ndarray
    intercept: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        angles = X if self.scaling is None else to_angles(self.scaling.unit(X), self.bandwidth)
        kernels = (self.kernel(self.train, angles[rows])[1] for rows in gen_batches(len(angles), _ROWS_AT_ONCE))
        return np.concatenate([kernel[:, self.support] @ self.beta for kernel in kernels]) + self.intercept
