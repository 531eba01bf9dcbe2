"""The classifier on the selected features, and the checks that it passes before it is shipped."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from qsift.data.tables.encode import TableEncoder
from qsift.errors import QsiftError
from qsift.kernels.solvers.solver import TOLERANCE
from qsift.selection.families import Family, Fitted
from qsift.selection.problem import Problem
from qsift.selection.sampling import Training
from qsift.selection.significance import calibrated_losses

#: Decision values that span less than this are a constant and the solver's error: its tolerance, or rounding.
_HINGE_ERROR, _ROUNDING_ERROR = 3 * TOLERANCE, 1e-7


class ConstantModelError(QsiftError):
    """The classifier gives every row the same score."""


@dataclass(frozen=True, eq=False)
class Winner:
    """A classifier, the settings that it was fitted with, and its scores of the validation rows."""

    encoder: TableEncoder
    fitted: Fitted
    problem: Problem
    labels: np.ndarray
    scores: np.ndarray
    threshold: float
    is_constant: bool
    #: False for the search's own fit, where that was shipped instead.
    is_refit: bool = True

    @property
    def kpi(self) -> float:
        return self.problem.criteria.value(self.scores - self.threshold, self.labels)

    @property
    def log_loss(self) -> float:
        return float(calibrated_losses(self.scores, self.labels).mean())

    def refuse_a_constant(self) -> None:
        if self.is_constant:
            raise ConstantModelError(
                f"loss: the {self.problem.loss} classifier on {', '.join(self.encoder.names)} gives every row the same "
                "score, so there is no model to ship. Leave loss, class_weight and C at auto, or give other features."
            )


def fit_winner(family: Family, problem: Problem, training: Training, rows: pd.DataFrame, labels: np.ndarray) -> Winner:
    """Fit a classifier, and score the validation ``rows``."""
    fitted = family.fit(problem, training)
    scores = fitted.scorer.scores(training.encoder.transform(rows))
    error = _HINGE_ERROR if problem.loss == "hinge" else _ROUNDING_ERROR
    is_constant = bool(np.ptp(scores) < error and np.ptp(fitted.scorer.scores(training.X)) < error)
    threshold = problem.criteria.threshold(scores, labels)
    return Winner(training.encoder, fitted, problem, labels, scores, threshold, is_constant)


def better_of(refit: Winner, searched: Winner) -> Winner:
    """Return the refit, unless it is constant or validates worse than the search's own fit.

    The features were chosen for the KPI that the search's fit gets on these very rows, which flatters that one
    figure. So the refit is worse only if its log loss is worse too.
    """
    if searched.is_constant:
        return refit
    is_worse = refit.is_constant or (refit.kpi < searched.kpi and refit.log_loss > searched.log_loss)
    return replace(searched, is_refit=False) if is_worse else refit
