"""What a sweep keeps in the store: enough of each finished job to rank it, so that none is ever run twice."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow import MlflowClient, entities

from qsift.curves import Curve
from qsift.evaluation.leaderboard import RANKING, SweepJob, Validation
from qsift.evaluation.outcome import Outcome
from qsift.tracking.runs import PARENT_TAG, Run

#: The tags that say which sweep a parent is, and which of its jobs a child is.
SWEEP_TAG, _JOB_TAG = "sweep_key", "sweep_job_key"
_RECORD, _SCORES = "sweep_job.json", "validation_scores.parquet"


def record_job(key: str, choices: Mapping[str, str], run: Run, outcome: Outcome, *, exact: bool) -> None:
    """Log what `read_job` reads. Only the ``exact`` backend's losses say how a job does."""
    curve, history = outcome.curve, outcome.history
    ranking = dict(outcome.ranking) if exact else {}
    record = {
        "choices": dict(choices),
        "ranking": ranking,
        "roc": curve and {name: np.asarray(value).tolist() for name, value in vars(curve).items()},
        "history": None if history is None else history.reset_index().to_dict("list"),
        "validation": None,
    }
    with tempfile.TemporaryDirectory() as scratch:
        if outcome.validation:
            rows = outcome.validation()
            (method,), (validated,) = rows.methods.values(), rows.curves.values()
            areas = {"val_average_precision": validated.average_precision, "val_roc_auc": validated.roc_auc}
            ranking |= areas
            if not exact:
                run.measure({f"device_{name}": value for name, value in areas.items()})
            table = pd.DataFrame({"row": rows.rows, "label": rows.labels, "group": pd.factorize(rows.groups)[0]})
            identity = table[["row", "label"]].to_numpy(np.int64).tobytes() + repr(validated.prevalence).encode()
            record["validation"] = {"digest": hashlib.sha256(identity).hexdigest(), "prevalence": validated.prevalence}
            table.assign(score=method.scores).to_parquet(Path(scratch) / _SCORES)
        (Path(scratch) / _RECORD).write_text(json.dumps(record))
        run.log_files(Path(scratch))
    run.tag({_JOB_TAG: key})


def read_job(client: MlflowClient, run_id: str) -> SweepJob:
    """Return a finished job."""
    with _downloaded(client, run_id, _RECORD) as path:
        record = json.loads(path.read_text())
    logged = client.get_run(run_id).data
    metrics = {name: value for name, value in logged.metrics.items() if name not in RANKING} | record["ranking"]
    validation = roc = history = None
    if record["validation"]:
        validation = Validation(**record["validation"], load=partial(_validation_scores, client, run_id))
    if curve := record["roc"]:
        steps = {name: np.array(curve[name]) for name in ("thresholds", "positives", "negatives")}
        roc = Curve(**steps, prevalence=curve["prevalence"])
    if record["history"]:
        step, metric = record["history"]
        history = pd.DataFrame(record["history"]).set_index(step)[metric]
    features = []
    if "selected_features" in logged.tags:
        with _downloaded(client, run_id, "selected_features.json") as path:
            features = json.loads(path.read_text())["names"]
    return SweepJob(record["choices"], run_id, None, metrics, logged.tags, validation, history, roc, features)


def unfinished_sweep(client: MlflowClient, experiment_id: str, key: str) -> str | None:
    """Return the id of the latest sweep with this key, unless that one finished."""
    for run in client.search_runs([experiment_id], f"tags.{SWEEP_TAG} = '{key}'", max_results=1):
        if run.info.status != "FINISHED":
            return run.info.run_id
    return None


def adopt_finished_jobs(parent: Run, earlier_id: str) -> dict[str, SweepJob]:
    """Return an earlier attempt's finished jobs by key, oldest first, and make them ``parent``'s if they are not."""
    client, token = parent.client, None
    children: list[entities.Run] = []
    query = f"tags.`{PARENT_TAG}` = '{earlier_id}' AND attributes.status = 'FINISHED' AND tags.{_JOB_TAG} LIKE '%'"
    while True:
        page = client.search_runs([parent.experiment_id], query, order_by=["start_time ASC"], page_token=token)
        children += page
        if not (token := page.token):
            break
    if earlier_id != parent.id:
        for child in children:
            client.set_tag(child.info.run_id, PARENT_TAG, parent.id)
    return {child.data.tags[_JOB_TAG]: read_job(client, child.info.run_id) for child in children}


def move_alias(client: MlflowClient, run_id: str, name: str, alias: str) -> str:
    """Move an alias to the version that a run registered, and say so."""
    (version,) = [each.version for each in client.search_model_versions(f"run_id = '{run_id}'") if each.name == name]
    client.set_registered_model_alias(name, alias, version)
    return f"models:/{name}/{version}, now models:/{name}@{alias}"


def _validation_scores(client: MlflowClient, run_id: str) -> pd.DataFrame:
    with _downloaded(client, run_id, _SCORES) as path:
        return pd.read_parquet(path)


@contextmanager
def _downloaded(client: MlflowClient, run_id: str, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(client.download_artifacts(run_id, name, scratch))
