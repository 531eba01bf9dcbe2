"""MLflow's UI over the store that qsift writes to."""

import json
import os
import sys
from contextlib import suppress
from typing import NoReturn

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from qsift.tracking.store import connect, require_store

_METRICS = ("val_average_precision", "test_average_precision", "test_roc_auc", "fit_seconds")
_NAME = "attributes.`Run Name`"
_WIDTHS = {f"metrics.`{name}`": 30 + 8 * len(name) for name in _METRICS} | {"tags.`selected_features`": 400}

#: Left to itself, the UI opens on its pages for language models, and its table of runs shows no metric.
_VIEW_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    "mlflow.sharedViewState.qsift": json.dumps(
        {"selectedColumns": list(_WIDTHS), "columnOrder": [_NAME, *_WIDTHS], "columnWidths": {_NAME: 440} | _WIDTHS}
    ),
}


def add_view(client: MlflowClient, experiment_id: str) -> None:
    """Give an experiment the saved view that ``runs_page`` opens."""
    for key in _VIEW_TAGS.keys() - client.get_experiment(experiment_id).tags.keys():
        with suppress(MlflowException):  # a server may allow runs where it forbids changing the experiment
            client.set_experiment_tag(experiment_id, key, _VIEW_TAGS[key])


def runs_page(experiment_id: str) -> str:
    """Return the path of an experiment's table of runs."""
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey=qsift"


def serve(uri: str, port: int) -> NoReturn:
    """Replace this process with an MLflow server that listens on loopback alone."""
    require_store(uri, "ui")
    client = connect(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    latest = client.search_runs(experiments, "tags.job LIKE '%'", max_results=1)
    page = runs_page(latest[0].info.experiment_id) if latest else ""
    print(f"Open http://127.0.0.1:{port}{page}\nCtrl-C stops the server.", flush=True)

    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # workers that only traces need
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options, "--uvicorn-opts=--log-level=warning"])
