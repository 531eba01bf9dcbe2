"""Finding and opening the tracking store."""

import hashlib
import os
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from qsift.errors import QsiftError
from qsift.files import cache_dir

_SQLITE = "sqlite:///"


def store_uri() -> str:
    """Return MLflow's tracking URI, with a SQLite path made absolute so that other processes agree on it."""
    uri = mlflow.get_tracking_uri()
    return _SQLITE + Path(uri.removeprefix(_SQLITE)).absolute().as_posix() if uri.startswith(_SQLITE) else uri


def is_server(uri: str) -> bool:
    """Say whether the store is reached over HTTP, and so from other machines too."""
    return uri.startswith(("http://", "https://", "databricks"))


def require_store(uri: str, setting: str) -> None:
    """Refuse to read from a SQLite store that is not there, which MLflow would create empty."""
    if uri.startswith(_SQLITE) and not Path(uri.removeprefix(_SQLITE)).exists():
        raise QsiftError(f"{setting}: there is no store at {uri}. Go to its folder, or set MLFLOW_TRACKING_URI.")


def store_lock(uri: str) -> FileLock:
    """Return the lock that this user's processes take to create things in one store."""
    return FileLock(cache_dir("locks") / f"store-{hashlib.sha256(uri.encode()).hexdigest()[:16]}")


def connect(uri: str) -> MlflowClient:
    """Open a store. MLflow creates a missing database, which two processes must not do at once."""
    with store_lock(uri):
        return MlflowClient(uri)


def require_logged_models(client: MlflowClient, experiment: str) -> None:
    """Refuse a server from before MLflow 3, which would take a run and only fail once its model is trained."""
    try:
        client.search_logged_models([experiment], max_results=1)
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        raise QsiftError(
            "MLFLOW_TRACKING_URI: this server cannot store logged models, which came with MLflow 3. "
            "Upgrade it, or unset the variable to use mlflow.db in this folder."
        ) from error


def experiment_id(client: MlflowClient, name: str | None) -> str:
    """Return the named experiment, created if need be, else the one that MLflow's variables name."""
    if not name and (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return chosen
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "Default"
    with store_lock(client.tracking_uri):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            return client.create_experiment(name)
    if experiment.lifecycle_stage != "active":
        raise QsiftError(
            f'tracking.experiment: "{name}" is deleted. Choose another name, or run '
            f"`mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return experiment.experiment_id
