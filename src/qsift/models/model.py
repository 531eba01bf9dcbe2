"""A trained model: raw input in, scores and decisions out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qsift.circuits.forms import Circuits
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.problems import Problems, first_problem, refuse_if_many
from qsift.errors import QsiftError
from qsift.models.origin import Origin
from qsift.models.parts import Encoder, GivesReasons, Scorer


@dataclass(frozen=True)
class Model:
    """The fitted preprocessing, the circuit that scores its output, and the decision threshold."""

    encoder: Encoder
    scorer: Scorer
    threshold: float
    origin: Origin | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The input columns that the model needs; none for images."""
        return tuple(self.encoder.names) if isinstance(self.encoder, TableEncoder) else ()

    def predict(self, rows: Any) -> pd.DataFrame:
        """Return ``score`` (higher is more anomalous), ``is_anomaly`` and ``problem`` for a DataFrame or for images.

        An unusable row has no score, is flagged, and has the reason in ``problem``. If many rows are unusable, or
        the only one is, this raises ``QsiftError``.
        """
        encoded, problems = self._encode_most(rows)
        return with_problems(self.decide(self.scorer.scores(encoded), getattr(rows, "index", None)), problems)

    def encode(self, rows: Any) -> tuple[NDArray[np.float64], Problems]:
        """Return the scorer's input, and the rows of it that are mere placeholders for unusable ones."""
        if isinstance(self.encoder, TableEncoder):
            return self.encoder.encode(rows)
        return self.encoder.transform(rows), {}

    def _encode_most(self, rows: Any) -> tuple[NDArray[np.float64], Problems]:
        encoded, problems = self.encode(rows)
        if problems:
            refuse_if_many(len(problems), len(encoded), first_problem(problems, getattr(rows, "index", None)))
        return encoded, problems

    def decide(self, scores: NDArray[np.float64], index: Any = None) -> pd.DataFrame:
        """Apply the threshold. Only a score known to be at or below it counts as normal."""
        index = index if isinstance(index, pd.Index) else None
        return pd.DataFrame({"score": scores, "is_anomaly": ~(scores <= self.threshold)}, index=index, copy=False)

    def explain(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return each column's share of each row's score, and NaN for an unusable row."""
        reasons = self.reasons()
        encoded, problems = self._encode_most(rows)
        shares = pd.DataFrame(reasons.contributions(encoded), columns=list(self.columns), index=rows.index)
        shares.iloc[list(problems)] = np.nan
        return shares

    def reasons(self) -> GivesReasons:
        """Return the scorer if it can explain its scores by columns, and raise otherwise."""
        if not (isinstance(self.scorer, GivesReasons) and self.columns):
            raise QsiftError("explain: only an autoencoder trained on a table can say which columns drive a score")
        return self.scorer

    def circuits(self) -> Circuits:
        """Return the trained autoencoder with its angles, or the classifier's feature map."""
        return self.scorer.circuits()


def with_problems(result: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """Add the column ``problem``. Its rows lose their scores, and are flagged so that none passes as normal."""
    reasons = np.empty(len(result), object)  # None, not NaN, which a server's JSON could not hold
    if problems:
        reasons[list(problems)] = [problem.describe() for problem in problems.values()]
        unusable = pd.notna(reasons)
        for name, column in result.items():
            result[name] = column | unusable if column.dtype == bool else column.mask(unusable)
    result["problem"] = pd.Series(reasons, result.index, dtype=object, copy=False)
    return result
