"""libsvm on the Gram matrices of any kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from qsift.kernels.scaling import Scaling, to_angles
from qsift.kernels.solvers.solver import step_limit

#: ``kernel(train_angles, validation_angles) -> (K_train, K_validation)``, the second validation x training.
Kernel = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
_ROWS_AT_ONCE = 8192


def fit_gram(gram: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the support rows, their alpha_t y_t, and the intercept, which is NaN without convergence.

    ``bound`` is y_t C_t for each row.
    """
    model = SVC(kernel="precomputed", max_iter=step_limit(len(gram)), random_state=0)
    model.fit(gram, bound > 0, sample_weight=np.abs(bound))
    return model.support_, model.dual_coef_[0], np.nan if model.fit_status_ else float(model.intercept_[0])


@dataclass(frozen=True, eq=False)
class GramScorer:
    """A classifier on a user's kernel function. It needs that function and its training rows, so it is not stored."""

    kernel: Kernel
    scaling: Scaling
    bandwidth: float
    train: np.ndarray
    support: np.ndarray
    beta: np.ndarray
    intercept: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        angles = to_angles(self.scaling.unit(X), self.bandwidth)
        kernels = (self.kernel(self.train, angles[rows])[1] for rows in gen_batches(len(angles), _ROWS_AT_ONCE))
        return np.concatenate([kernel[:, self.support] @ self.beta for kernel in kernels]) + self.intercept
