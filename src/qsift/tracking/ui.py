"""MLflow's UI over the store that qsift writes to."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import urlsplit

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from qsift.errors import QsiftError
from qsift.tracking.store import connect, require_store

_HOST = "127.0.0.1"
#: The page of `tracking.app` that opens an experiment's runs, with columns that stay.
LANDING = "/qsift"
_NAME = "attributes.`Run Name`"
#: In pixels. Beside the run's age, which cannot be hidden, the columns fill a window that is 1280 wide.
_WIDTHS = {
    _NAME: 270,
    "metrics.`test_roc_auc`": 110,
    "metrics.`test_average_precision`": 110,
    "tags.`selected_features`": 310,
}
VIEW = {"selectedColumns": list(_WIDTHS)[1:], "columnOrder": list(_WIDTHS), "columnWidths": _WIDTHS}

#: Left to itself, the UI opens on its pages for language models, and its table of runs shows no metric.
_KIND_TAG, _VIEW_TAG = "mlflow.experimentKind", "mlflow.sharedViewState.qsift"


def add_view(client: MlflowClient, experiment_id: str) -> None:
    """Give an experiment the saved view that `runs_link` opens."""
    tags = client.get_experiment(experiment_id).tags
    with suppress(MlflowException):  # a server may allow runs where it forbids changing the experiment
        if _KIND_TAG not in tags:
            client.set_experiment_tag(experiment_id, _KIND_TAG, "custom_model_development")
        if tags.get(_VIEW_TAG) != json.dumps(VIEW):
            client.set_experiment_tag(experiment_id, _VIEW_TAG, json.dumps(VIEW))


def runs_page(experiment_id: str) -> str:
    """Return the path of an experiment's table of runs."""
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning"


def runs_link(uri: str, experiment_id: str) -> str:
    """Return how to see an experiment's runs: a tracking server's address, less any password, or a command."""
    address = urlsplit(uri)
    if address.scheme not in ("http", "https"):
        return "your Databricks workspace" if uri.startswith("databricks") else "qsift ui"
    root = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"
    link = f"{root}{runs_page(experiment_id)}&viewStateShareKey=qsift"
    return f'{link}\nClick "Override saved view" there to keep the columns.'


def serve(uri: str, port: int) -> None:
    """Run an MLflow server that listens on loopback alone, and print its link once it answers."""
    require_store(uri, "ui")
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise QsiftError(f"--port: cannot listen on {port} ({reason}). Choose another, such as 5001.") from None
    client = connect(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    latest = client.search_runs(experiments, "tags.job LIKE '%'", max_results=1)
    page = f"{LANDING}/{latest[0].info.experiment_id}" if latest else ""

    print("Starting MLflow's server...", file=sys.stderr, flush=True)
    server = _start_server(uri, port)
    try:
        while server.poll() is None and not _listens(port):
            time.sleep(0.1)
        if server.poll() is None:
            print(f"Open http://{_HOST}:{port}{page}\nCtrl-C stops the server.", flush=True)
        if server.wait():
            raise QsiftError("ui: MLflow's server stopped with an error. Its own message is above.")
    finally:
        server.terminate()
        server.wait()


def _start_server(uri: str, port: int) -> subprocess.Popen[bytes]:
    defaults = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # workers that only traces need
        "PYTHONWARNINGS": "ignore",  # MLflow's own use of deprecated libraries
    }
    command = [sys.executable, "-m", "mlflow", "server", "--app-name", "qsift", "--backend-store-uri", uri]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts=--log-level=warning"]
    return subprocess.Popen(command, env=defaults | dict(os.environ), stdout=subprocess.DEVNULL)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
