"""Loading a trained model. One in a folder needs no MLflow, which is therefore imported late."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from qsift.errors import QsiftError, one_line
from qsift.models.model import Model
from qsift.models.storage import read_model


def load_model(uri: str | os.PathLike[str]) -> Model:
    """Load a model from ``models:/NAME@ALIAS``, ``models:/NAME/VERSION``, ``runs:/RUN_ID/model`` or a folder."""
    if Path(uri).is_dir():
        return _read(Path(uri))
    uri = os.fspath(uri)
    if ":/" not in uri:
        raise QsiftError(f'model: no folder "{uri}". For a registered model, write models:/NAME@ALIAS.')
    with _asking("load", uri) as mlflow, tempfile.TemporaryDirectory() as folder:
        return _read(Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder)))


def pinned_uri(uri: str) -> str:
    """Return a URI that will always mean the model that ``uri``, or a bare run id, means now."""
    if re.fullmatch(r"[0-9a-f]{32}", uri):
        return f"runs:/{uri}/model"
    if moving := re.fullmatch(r"models:/([^/@]+)(?:@(.+)|/latest)", uri):
        name, alias = moving.groups()
        with _asking("find", uri) as mlflow:
            return f"models:/{name}/{mlflow.MlflowClient().get_model_version_by_alias(name, alias or 'latest').version}"
    return str(Path(uri).resolve()) if Path(uri).is_dir() else uri


@contextmanager
def _asking(doing: str, uri: str) -> Iterator[ModuleType]:
    """Yield MLflow, and turn what it raises into one line."""
    import mlflow

    from qsift.tracking.store import require_store, store_uri

    if uri.startswith(("models:", "runs:")):
        require_store(store_uri(), "model")
    try:
        yield mlflow
    except mlflow.MlflowException as error:
        lacks_version = re.fullmatch(r"models:/(?!m-)[^/@]+/?", uri)  # A logged model's id starts with m-.
        hint = " Write models:/NAME/VERSION or models:/NAME@ALIAS." if lacks_version else ""
        raise QsiftError(f"model: cannot {doing} {uri}: {one_line(error)}{hint}") from error


def _read(folder: Path) -> Model:
    return read_model(folder / "artifacts" / "model" if (folder / "MLmodel").exists() else folder)
