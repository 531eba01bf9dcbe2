"""Logging a trained model to MLflow."""

import re
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import yaml
from mlflow.entities import LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

import qsift
from qsift.data.tables.columns import spoilt_as_numbers
from qsift.models.model import Model
from qsift.models.reasons import DRIVERS
from qsift.tracking.runs import Run

_SCORING_PACKAGES = ("autoencoder", "circuits", "data", "kernels", "models")
#: MLflow refuses these in the name of a logged model.
_NOT_IN_NAMES = re.compile(r"""[/:.%"']""")
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow")
#: To check a requirement, MLflow reads the metadata of every installed package, which takes most of a second.
#: It skips one that does not apply, so it is given this, and the true ones are written afterwards.
_PLACEHOLDER = 'mlflow; python_version < "3"'
#: A column counts as fractional if more than this share of a sample of its values are.
_FRACTIONAL_SHARE, _SAMPLE_ROWS = 0.99, 10_000


def log_model(run: Run, model: Model, stored: Path, inputs: Schema) -> str:
    """Log the model that is written in ``stored``, and return its id."""
    params = run.client.get_run(run.id).data.params
    name = _NOT_IN_NAMES.sub("_", run.name)
    logged = run.client.create_logged_model(run.experiment_id, name, source_run_id=run.id, params=params)
    with tempfile.TemporaryDirectory() as scratch:
        source, packaged = Path(scratch) / "qsift.zip", Path(scratch) / "model"
        _zip_source(source)
        mlflow.pyfunc.save_model(
            str(packaged),
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(stored), "source": str(source)},
            signature=_signature(model, inputs),
            input_example=model.encoder.example(),
            pip_requirements=[_PLACEHOLDER],
            mlflow_model=mlflow.models.Model(
                artifact_path=logged.artifact_location,
                run_id=run.id,
                model_uuid=logged.model_id,
                model_id=logged.model_id,
            ),
        )
        _write_requirements(packaged)
        run.client.log_model_artifacts(logged.model_id, str(packaged))
        run.client.log_artifacts(run.id, str(packaged), "model")  # where runs:/RUN_ID/model leads
    run.client.finalize_logged_model(logged.model_id, "READY")
    run.client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def _write_requirements(packaged: Path) -> None:
    """Pin the installed versions, in both files from which MLflow builds a model's environment."""
    pins = [f"{name}=={version(name)}" for name in _REQUIREMENTS]
    (packaged / "requirements.txt").write_text("\n".join(pins), encoding="utf-8")
    conda = yaml.safe_load((packaged / "conda.yaml").read_bytes())
    conda["dependencies"] = [{"pip": pins} if isinstance(entry, dict) else entry for entry in conda["dependencies"]]
    (packaged / "conda.yaml").write_text(yaml.safe_dump(conda), encoding="utf-8")


def _zip_source(target: Path) -> None:
    package = Path(qsift.__file__).parent
    paths = list(package.glob("*.py"))
    for name in _SCORING_PACKAGES:
        paths += (package / name).rglob("*.py")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for path in sorted(paths):
            archive.write(path, path.relative_to(package.parent))


def _signature(model: Model, inputs: Schema) -> ModelSignature:
    outputs = [ColSpec("double", "score"), ColSpec("boolean", "is_anomaly")]
    if model.calibration:
        outputs.append(ColSpec("double", "probability"))
    outputs += [ColSpec("string", name, required=False) for name in (*(DRIVERS if model.columns else ()), "problem")]
    return ModelSignature(inputs, Schema(list(outputs)), ParamSchema([ParamSpec("explain", "boolean", False)]))


def input_types(model: Model, features: pd.DataFrame) -> Schema:
    """Describe the input loosely enough that MLflow neither refuses nor rounds what the model can read."""
    if not model.columns:
        return Schema([TensorSpec(np.dtype(object), (-1,))])  # images of any type and size
    return Schema([ColSpec(_input_type(features[name]), name) for name in model.columns])


def stored_input_types(model: Model, uri: str) -> Schema:
    """Return the input types that the model at ``uri`` was logged with. A bare folder has none, so any will do."""
    if Path(uri).is_dir() and not (Path(uri) / "MLmodel").exists():
        return input_types(model, pd.DataFrame(columns=list(model.columns)))
    return mlflow.models.get_model_info(uri).signature.inputs


def _input_type(column: pd.Series) -> str | AnyType:
    """MLflow checks a declared type fastest, but refuses an int64 column for a double, and numbers for a string.

    So only columns that hardly ever hold a whole number are doubles. Only codes that a number cannot stand for
    are strings, which keeps a server from reading them as numbers.
    """
    if _is_fractional(column):
        return "double"
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    return "string" if is_text and spoilt_as_numbers(column.cat.categories) else AnyType()


def _is_fractional(column: pd.Series) -> bool:
    sample = column.iloc[:: len(column) // _SAMPLE_ROWS + 1]
    return sample.dtype.kind == "f" and (sample % 1 > 0).mean() > _FRACTIONAL_SHARE
