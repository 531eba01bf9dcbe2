"""Logging trained models to MLflow, and loading them back."""

import os
import re
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

import qsift
from qsift.errors import QsiftError, one_line
from qsift.models.model import Model
from qsift.models.storage import read_model
from qsift.tracking.runs import Run
from qsift.tracking.store import require_store, store_uri

_SCORING_PACKAGES = ("", "autoencoder", "data", "kernels", "models")
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow")


def load_model(uri: str | os.PathLike[str]) -> Model:
    """Load a model from ``models:/NAME@ALIAS``, ``models:/NAME/VERSION``, ``runs:/RUN_ID/model`` or a folder."""
    if Path(uri).is_dir():
        return _read(Path(uri))
    uri = os.fspath(uri)
    if ":/" not in uri:
        raise QsiftError(f'model: no folder "{uri}". For a registered model, write models:/NAME@ALIAS.')
    if uri.startswith(("models:", "runs:")):
        require_store(store_uri(), "model")
    with tempfile.TemporaryDirectory() as folder:
        try:
            return _read(Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder)))
        except MlflowException as error:
            raise QsiftError(f"model: cannot load {uri}: {one_line(error)}") from error


def pinned_uri(uri: str) -> str:
    """Return a URI that will always mean the model that ``uri``, or a bare run id, means now."""
    if re.fullmatch(r"[0-9a-f]{32}", uri):
        return f"runs:/{uri}/model"
    if moving := re.fullmatch(r"models:/([^/@]+)(?:@(.+)|/latest)", uri):
        name, alias = moving.groups()
        require_store(store_uri(), "model")
        try:
            found = mlflow.MlflowClient().get_model_version_by_alias(name, alias or "latest")
        except MlflowException as error:
            raise QsiftError(f"model: cannot find {uri}: {one_line(error)}") from error
        return f"models:/{name}/{found.version}"
    return str(Path(uri).resolve()) if Path(uri).is_dir() else uri


def log_model(run: Run, model: Model, stored: Path, features: pd.DataFrame) -> str:
    """Log the model that is written in ``stored``, trained on ``features``, and return its id."""
    params = run.client.get_run(run.id).data.params
    logged = run.client.create_logged_model(run.experiment_id, "model", source_run_id=run.id, params=params)
    with tempfile.TemporaryDirectory() as scratch:
        source, packaged = Path(scratch) / "qsift.zip", Path(scratch) / "model"
        _zip_source(source)
        needs = _REQUIREMENTS + getattr(model.scorer, "requirements", ())
        mlflow.pyfunc.save_model(
            str(packaged),
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(stored), "source": str(source)},
            signature=_signature(model, features),
            input_example=model.encoder.example(),
            pip_requirements=[f"{name}=={version(name)}" for name in needs],
            mlflow_model=mlflow.models.Model(
                artifact_path=logged.artifact_location,
                run_id=run.id,
                model_uuid=logged.model_id,
                model_id=logged.model_id,
            ),
        )
        run.client.log_model_artifacts(logged.model_id, str(packaged))
    run.client.finalize_logged_model(logged.model_id, "READY")
    run.client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def _read(folder: Path) -> Model:
    return read_model(folder / "artifacts" / "model" if (folder / "MLmodel").exists() else folder)


def _zip_source(target: Path) -> None:
    package = Path(qsift.__file__).parent
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in _SCORING_PACKAGES:
            for path in sorted((package / name).glob("*.py")):
                archive.write(path, path.relative_to(package.parent))


def _signature(model: Model, features: pd.DataFrame) -> ModelSignature:
    """Describe the input loosely enough that MLflow neither refuses nor rounds what the model can read.

    MLflow refuses an int64 column for a double, and truncates a served 0.5 for an integer type. So only
    columns that hardly ever hold a whole number are doubles, and images may have any type and size.
    """
    inputs: list[ColSpec | TensorSpec]
    if model.columns:
        inputs = [ColSpec("double" if _is_fractional(features[name]) else AnyType(), name) for name in model.columns]
    else:
        inputs = [TensorSpec(np.dtype(object), (-1,))]
    return ModelSignature(Schema(inputs), Schema([ColSpec("double", "score"), ColSpec("boolean", "is_anomaly")]))


def _is_fractional(column: pd.Series) -> bool:
    sample = column.iloc[:: len(column) // 10_000 + 1]
    return sample.dtype.kind == "f" and (sample % 1 > 0).mean() > 0.99
