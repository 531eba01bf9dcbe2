"""Penalised logistic regression by Newton's method, which also says how well its penalty suits the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

Array = np.ndarray
#: A fit ends once a Newton step promises less than this fall in the loss, in nats.
PRECISE, ROUGH = 1e-7, 0.25
_MAX_STEPS, _MAX_HALVINGS = 100, 30
#: Keeps the Hessian invertible where the rows are separable. The intercept is otherwise free.
_INTERCEPT_PENALTY = 1e-9


class LogisticFit(NamedTuple):
    slopes: Array
    intercept: float
    #: The log probability of the labels, averaged over all slopes that the penalty allows (Laplace's approximation).
    #: Unlike the loss, it falls again when a model is more flexible than its rows can support.
    evidence: float


def log_losses(log_odds: Array, positive: Array) -> Array:
    return np.logaddexp(0, np.where(positive, -log_odds, log_odds))


def fit_logistic(
    features: Array,
    C: float,
    positive: Array,
    weights: Array,
    tolerance: float = PRECISE,
    start: LogisticFit | None = None,
) -> LogisticFit:
    """Minimise sum_t weights_t log_loss_t + |slopes|^2 / 2C, for directions x rows of features."""
    means = features @ (weights / weights.sum()).astype(features.dtype)
    design = np.vstack([features - means[:, None], np.ones(len(positive), features.dtype)])
    penalty = np.r_[np.full(len(features), 1 / C), _INTERCEPT_PENALTY]
    if start is None:
        theta = np.r_[np.zeros(len(features)), np.log(weights[positive].sum() / weights[~positive].sum())]
    else:
        theta = np.r_[start.slopes, start.intercept + start.slopes @ means]

    def loss_at(log_odds: Array, theta: Array) -> float:
        return float(weights @ log_losses(log_odds, positive) + penalty @ theta**2 / 2)

    log_odds = (theta.astype(design.dtype) @ design).astype(float)
    loss = loss_at(log_odds, theta)
    for _ in range(_MAX_STEPS):
        risk = expit(log_odds)
        scaled = design * np.sqrt(weights * risk * (1 - risk)).astype(design.dtype)
        hessian = scaled @ scaled.T + np.diag(penalty)
        descent = design @ (weights * (positive - risk)).astype(design.dtype) - penalty * theta
        step = np.linalg.solve(hessian, descent)
        promised, change = descent @ step / 2, step.astype(design.dtype) @ design
        for _ in range(_MAX_HALVINGS):
            if (new_loss := loss_at(log_odds + change, theta + step)) <= loss:
                break
            step, change = step / 2, change / 2
        theta, log_odds, loss = theta + step, log_odds + change, new_loss
        if promised < tolerance:
            break
    flexibility = (np.linalg.slogdet(hessian)[1] + len(features) * np.log(C)) / 2
    return LogisticFit(theta[:-1], float(theta[-1] - theta[:-1] @ means), -loss - flexibility)


def logistic(features: Array, penalties: Sequence[float], positive: Array, weights: Array) -> tuple[Array, Array]:
    """Like `qsift.kernels.solvers.least_squares.ridge`, with the logistic loss."""

    def fitted(one: Array, C: float) -> LogisticFit:
        """Single precision takes most of the steps, at half the cost."""
        rough = fit_logistic(one.astype(np.float32, copy=False), C, positive, weights, ROUGH)
        return fit_logistic(one, C, positive, weights, PRECISE, rough) if one.dtype == np.float64 else rough

    fits = [[fitted(one, C) for C in penalties] for one in features]
    return np.array([[fit.slopes for fit in row] for row in fits]), np.array(
        [[fit.intercept for fit in row] for row in fits]
    )


def best_penalty(
    features: Array, penalties: Sequence[float], positive: Array, weights: Array
) -> tuple[float, LogisticFit]:
    """Return the C with the most evidence, and its rough fit. The search goes upwards until the evidence falls."""
    best: tuple[float, LogisticFit] | None = None
    for C in sorted(penalties):
        fit = fit_logistic(features, C, positive, weights, ROUGH, best[1] if best else None)
        if best and fit.evidence <= best[1].evidence:
            break
        best = C, fit
    assert best is not None
    return best
