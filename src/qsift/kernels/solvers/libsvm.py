"""libsvm on a Gram matrix."""

import numpy as np
from sklearn.svm import SVC


class _QuietSVC(SVC):
    def _warn_from_fit_status(self) -> None:
        """The caller reads the status, and warning filters cannot be set safely from threads."""


def fit_gram(gram: np.ndarray, bound: np.ndarray, max_steps: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the support rows, their alpha_t y_t, and the intercept, which is NaN without convergence.

    ``bound`` is y_t C_t for each row.
    """
    model = _QuietSVC(kernel="precomputed", max_iter=max_steps, random_state=0)
    model.fit(gram, bound > 0, sample_weight=np.abs(bound))
    return model.support_, model.dual_coef_[0], np.nan if model.fit_status_ else float(model.intercept_[0])
