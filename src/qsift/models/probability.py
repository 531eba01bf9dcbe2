"""The probability that a row with some score is positive."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qsift.curves import Flags, Floats


@dataclass(frozen=True)
class Calibration:
    """Platt's scaling: the log-odds are a straight line in the score."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: Floats, labels: Flags, prevalence: float | None) -> Self:
        """Fit the line to held-out rows, with the classes weighted to the true prevalence."""
        (slope,), intercept = logistic_line(scores[:, None], labels, prevalence)
        if slope < 0:  # Scores that point the wrong way say nothing.
            rate = prevalence or float(labels.mean())
            return cls(0.0, float(np.log(rate / (1 - rate))))
        return cls(float(slope), intercept)

    def probabilities(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-self.slope * scores - self.intercept))


def logistic_line(scores: Floats, labels: Flags, prevalence: float | None) -> tuple[Floats, float]:
    """Return the slopes and the intercept of a logistic regression of the labels on these columns of scores."""
    from sklearn.linear_model import LogisticRegression  # A stored model needs no scikit-learn.

    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    spread[spread == 0] = 1
    # The default penalty keeps the slope finite where the scores part the classes completely.
    weights = class_weights(labels, prevalence)
    fit = LogisticRegression(tol=1e-8).fit((scores - centre) / spread, labels, weights / weights[labels].mean())
    slopes = fit.coef_[0] / spread
    return slopes, float(fit.intercept_[0] - slopes @ centre)


def class_weights(labels: Flags, prevalence: float | None) -> Floats:
    """Return the weights, with a mean of 1, by which these rows have the true prevalence."""
    share = labels.mean()
    if prevalence is None or share in (0, 1):
        return np.ones(len(labels))
    return np.where(labels, prevalence / share, (1 - prevalence) / (1 - share))
