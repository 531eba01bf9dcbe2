"""The MLflow face of a qsift model. MLflow copies this file into each model and runs it on loading."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext
from pandas import DataFrame


class QsiftModel(PythonModel):
    """Returns the columns ``score`` (higher is more anomalous), ``is_anomaly`` and ``problem``.

    A classifier adds ``probability``. The parameter ``explain`` adds ``driver``, ``driver_2`` and ``driver_3``.
    """

    def load_context(self, context: PythonModelContext) -> None:
        # An installed qsift reads every older format. The bundled source must never shadow it.
        if find_spec("qsift") is None:
            sys.path.append(context.artifacts["source"])

        from qsift.models.storage import read_model

        self.model = read_model(Path(context.artifacts["model"]))

    def predict(self, context: PythonModelContext, model_input: DataFrame, params: Any = None) -> DataFrame:
        """Score a table, or an array of images: MLflow does not enforce this type hint."""
        try:
            rows = _as_frame(model_input) if self.model.columns else model_input
            result = self.model.predict(rows, explain=bool(params and params.get("explain")))
        except ValueError as error:  # a model server passes on the message of this error type alone
            raise MlflowException.invalid_parameter_value(str(error)) from error
        # A server writes NaN as it is, which is no JSON. The nullable type's gaps become null.
        if np.isnan(result["score"].to_numpy()).any():
            return result.astype(dict.fromkeys(result.select_dtypes(float), "Float64"))
        return result


def _as_frame(rows: Any) -> Any:
    """Without an input schema, MLflow hands over records or columns as they were sent, with each cell an array."""
    if isinstance(rows, dict):
        return DataFrame({name: np.atleast_1d(cells) for name, cells in rows.items()})
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return DataFrame([{name: np.asarray(cell).item() for name, cell in row.items()} for row in rows])
    return rows


set_model(QsiftModel())
