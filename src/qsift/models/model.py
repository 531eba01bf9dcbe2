"""A trained model: raw input in, scores and decisions out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.internals import create_dataframe_from_blocks

from qsift.circuits.forms import Circuits
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.problems import Problems, first_problem, refuse_if_many
from qsift.data.tables.schema import TypedRows
from qsift.errors import QsiftError
from qsift.models.fingerprints import Fingerprints
from qsift.models.operating import OperatingPoints
from qsift.models.origin import Origin
from qsift.models.parts import Encoder, GivesReasons, Scorer
from qsift.models.probability import Calibration
from qsift.models.reasons import contributions_against, drivers
from qsift.models.reference import Reference
from qsift.models.target import Target


@dataclass(frozen=True)
class Model:
    """The fitted preprocessing, the circuit that scores its output, and the decision threshold.

    The parts after ``origin`` serve its later life. Format 1 has none of them, and only classifiers are calibrated.
    """

    encoder: Encoder
    scorer: Scorer
    threshold: float
    origin: Origin | None = None
    target: Target = field(default_factory=Target)
    calibration: Calibration | None = None
    operating_points: OperatingPoints | None = None
    reference: Reference | None = None
    fingerprints: Fingerprints | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The input columns that the model needs; none for images."""
        return tuple(self.encoder.names) if isinstance(self.encoder, TableEncoder) else ()

    def predict(self, rows: Any, explain: bool = False) -> pd.DataFrame:
        """Return ``score`` (higher is more anomalous), ``is_anomaly`` and ``problem`` for a DataFrame or for images.

        A classifier adds ``probability``, and ``explain`` adds ``driver``, ``driver_2`` and ``driver_3``.
        An unusable row has no score, is flagged, and has the reason in ``problem``. If many rows are unusable, or
        the only one is, this raises ``QsiftError``.
        """
        encoded, problems = self._encode_most(rows)
        scores, index = self.scorer.scores(encoded), getattr(rows, "index", None)
        columns = self._decisions(scores) | (drivers(self.reasons()(encoded), self.columns) if explain else {})
        if problems:
            return with_problems(_frame(columns, index), problems)
        return _frame(columns | {"problem": np.full(len(scores), None)}, index)

    def encode(
        self, rows: Any, watch: Callable[[TypedRows], None] | None = None
    ) -> tuple[NDArray[np.float64], Problems]:
        """Return the scorer's input, and the rows of it that are mere placeholders for unusable ones.

        ``watch`` is shown a table's values before they are encoded.
        """
        if not isinstance(self.encoder, TableEncoder):
            return self.encoder.transform(rows), {}
        typed = self.encoder.read(rows)
        if watch:
            watch(typed)
        return self.encoder.encode_typed(typed), typed.problems

    def _encode_most(self, rows: Any) -> tuple[NDArray[np.float64], Problems]:
        encoded, problems = self.encode(rows)
        if problems:
            refuse_if_many(len(problems), len(encoded), first_problem(problems, getattr(rows, "index", None)))
        return encoded, problems

    def decide(self, scores: NDArray[np.float64], index: Any = None) -> pd.DataFrame:
        """Apply the threshold. Only a score known to be at or below it counts as normal."""
        return _frame(self._decisions(scores), index)

    def _decisions(self, scores: NDArray[np.float64]) -> dict[str, Any]:
        columns = {"score": scores, "is_anomaly": ~(scores <= self.threshold)}
        if self.calibration:
            columns["probability"] = self.calibration.probabilities(scores)
        return columns

    def explain(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return what each column adds to each row's score, and NaN for an unusable row.

        For an autoencoder that is the column's share of the score. For a classifier it is how far the column raises
        the score above a typical row's, and may be negative.
        """
        contributions = self.reasons()
        encoded, problems = self._encode_most(rows)
        table = pd.DataFrame(contributions(encoded), columns=list(self.columns), index=rows.index)
        table.iloc[list(problems)] = np.nan
        return table

    def with_drivers(self, result: pd.DataFrame, encoded: NDArray[np.float64]) -> pd.DataFrame:
        """Add the three columns that raise each row's score most."""
        return pd.concat([result, _frame(drivers(self.reasons()(encoded), self.columns), result.index)], axis=1)

    def reasons(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from encoded rows to each column's contribution, or raise if the model has none."""
        if not isinstance(self.encoder, TableEncoder):
            raise QsiftError("explain: only a model of a table can say which columns drive a score. Leave it out.")
        if isinstance(self.scorer, GivesReasons):
            return self.scorer.contributions
        if self.reference is None:
            raise QsiftError(
                "explain: this classifier is from an earlier release, and holds no typical row to compare with. "
                "Repeat its run with --config."
            )
        return partial(contributions_against, self.reference.typical, self.scorer.scores, self.encoder.sources)

    def circuits(self) -> Circuits:
        """Return the trained autoencoder with its angles, or the classifier's feature map."""
        return self.scorer.circuits()


def _frame(columns: dict[str, np.ndarray], index: Any) -> pd.DataFrame:
    """Wrap arrays as they are. pandas' constructor inspects them, which takes longer than scoring a row does."""
    arrays = list(columns.values())
    blocks = [(np.asarray(array)[None], np.array([place])) for place, array in enumerate(arrays)]
    index = index if isinstance(index, pd.Index) else pd.RangeIndex(len(arrays[0]))
    return create_dataframe_from_blocks(blocks, index, _column_names(tuple(columns)).view())


@cache
def _column_names(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _blanked(column: pd.Series, rows: np.ndarray) -> pd.Series:
    if column.dtype != object:
        return column.mask(rows)
    return pd.Series(np.where(rows, None, column), column.index, dtype=object)


def with_problems(result: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """Add the column ``problem``. Its rows lose their scores, and are flagged so that none passes as normal."""
    reasons = np.empty(len(result), object)  # None, not NaN, which a server's JSON could not hold
    if problems:
        reasons[list(problems)] = [problem.describe() for problem in problems.values()]
        unusable = pd.notna(reasons)
        for name, column in result.items():
            result[name] = column | unusable if column.dtype == bool else _blanked(column, unusable)
    result["problem"] = pd.Series(reasons, result.index, dtype=object, copy=False)
    return result
