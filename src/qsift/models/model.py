"""A trained model: raw input in, scores and decisions out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qsift.circuits.forms import Circuits
from qsift.data.tables.encode import TableEncoder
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
        """Return ``score`` (higher is more anomalous) and ``is_anomaly`` for a DataFrame or for images."""
        return self.decide(self.scorer.scores(self.encoder.transform(rows)), getattr(rows, "index", None))

    def decide(self, scores: NDArray[np.float64], index: Any = None) -> pd.DataFrame:
        """Apply the threshold. Only a score known to be at or below it counts as normal."""
        index = index if isinstance(index, pd.Index) else None
        return pd.DataFrame({"score": scores, "is_anomaly": ~(scores <= self.threshold)}, index=index)

    def explain(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return each column's share of each row's score."""
        if not (isinstance(self.scorer, GivesReasons) and self.columns):
            raise QsiftError("explain: only an autoencoder trained on a table can say which columns drive a score")
        shares = self.scorer.contributions(self.encoder.transform(rows))
        return pd.DataFrame(shares, columns=list(self.columns), index=rows.index)

    def circuits(self) -> Circuits:
        """Return the trained autoencoder with its angles, or the classifier's feature map."""
        return self.scorer.circuits()
