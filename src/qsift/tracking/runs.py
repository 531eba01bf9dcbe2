"""One MLflow run, from its start to a final status."""

import getpass
import json
import os
import re
import textwrap
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException
from omegaconf import OmegaConf

from qsift.config.flat import flatten
from qsift.config.jobs import TrackingConfig
from qsift.errors import QsiftError, for_the_record, one_line
from qsift.tracking.facts import DatasetFacts
from qsift.tracking.provenance import code_tags, library_versions
from qsift.tracking.store import connect, experiment_id, require_logged_models, store_uri
from qsift.tracking.ui import add_view
from qsift.tracking.watchdog import watched

PARENT_TAG = "mlflow.parentRunId"
#: The UI folds a description after four lines, so these rows of a summary come first.
_HEADLINES = ("Winner", "Test", "Selected (id)", "Verdict")
_SEND_SECONDS = 1.0
_LONGEST_TEXT = 5000  # MLflow refuses longer params and tags
_RANDOM_NAME = re.compile(r"[a-z]+-[a-z]+-\d{1,3}")  # MLflow's own, such as sedate-auk-712


@dataclass(frozen=True)
class Place:
    """Where a run goes: into the run that ``mlflow run`` made, under a sweep's parent, or on its own."""

    store: str
    run_id: str | None = None
    parent_id: str | None = None
    #: A sweep's parent that ended unfinished, and is to go on.
    resumed_id: str | None = None

    @classmethod
    def of_this_command(cls) -> Self:
        """Read the environment, and take the run out of it, so that no job of a sweep mistakes it for its own."""
        return cls(store_uri(), run_id=os.environ.pop("MLFLOW_RUN_ID", None))


class Run:
    """A started run. Metrics queue up and are sent from another thread, so a slow store never holds up a fit."""

    def __init__(self, client: MlflowClient, info: entities.RunInfo, name: str) -> None:
        self.client, self.name = client, name
        self.id: str = info.run_id
        self.experiment_id: str = info.experiment_id
        self.metrics: list[entities.Metric] = []
        self._sent = 0
        self._sending = threading.Lock()

    def measure(self, metrics: Mapping[str, float], step: int = 0, **links: str) -> None:
        """Queue one step of metrics; ``links`` name the model and dataset that they describe."""
        now = int(time.time() * 1000)
        self.metrics += [entities.Metric(key, float(value), now, step, **links) for key, value in metrics.items()]

    def send(self) -> None:
        """Send the queued metrics."""
        with self._sending:
            if batch := self.metrics[self._sent :]:
                self.client.log_batch(self.id, metrics=batch)
                self._sent += len(batch)

    def tag(self, tags: Mapping[str, str]) -> None:
        """Set tags at once."""
        self.client.log_batch(
            self.id, tags=[entities.RunTag(key, value[:_LONGEST_TEXT]) for key, value in tags.items()]
        )

    def describe(self, summary: Mapping[str, str]) -> None:
        """Make the summary the run's description: an indented Markdown block, in which column names stay text."""
        width = max(map(len, summary), default=0) + 2
        ordered = {heading: summary[heading] for heading in _HEADLINES if heading in summary} | dict(summary)
        rows = (heading.ljust(width) + text.replace("\n", "\n" + " " * width) for heading, text in ordered.items())
        self.tag({"mlflow.note.content": textwrap.indent("\n".join(rows), "    ")})

    def log_config(self, settings: Mapping[str, Any], *, repeatable: bool = True) -> None:
        """Log the resolved settings as ``cfg.`` params and, if they repeat the run, as a file."""
        params = [entities.Param(key, text[:_LONGEST_TEXT]) for key, text in flatten(settings, "cfg.").items()]
        self.client.log_batch(self.id, params=params)
        if repeatable:
            self.client.log_text(self.id, OmegaConf.to_yaml(_literal(settings)), "config.yaml")
        self.client.log_dict(self.id, library_versions(), "versions.json")

    def log_dataset(self, dataset: DatasetFacts) -> None:
        """Log the dataset as an input, under the DVC hash of the bytes that were used."""
        entity = entities.Dataset(
            name=dataset.name,
            digest=dataset.digest,
            source_type="local",
            source=json.dumps({"uri": str(dataset.path)}),
            profile=json.dumps({"num_rows": dataset.rows, "num_elements": dataset.rows * dataset.columns}),
        )
        context = entities.InputTag("mlflow.data.context", "training")
        self.client.log_inputs(self.id, datasets=[entities.DatasetInput(entity, [context])])
        self.client.log_dict(self.id, dataset.report, "data_report.json")

    def log_files(self, folder: Path, *, but: str = "") -> None:
        """Log the files in ``folder`` as artifacts."""
        for path in sorted(folder.iterdir()):
            if path.name != but:
                self.client.log_artifact(self.id, str(path))


@contextmanager
def start_run(place: Place, config: TrackingConfig, job: str, name: str) -> Iterator[Run]:
    """Start a run, and end it as FINISHED, FAILED or KILLED however the block ends."""
    try:
        client = connect(place.store)
        run = _create(client, place, config, name)
    except MlflowException as error:
        raise QsiftError(f"MLFLOW_TRACKING_URI: cannot start a run in the store: {one_line(error)}") from error
    with watched(place.store, run.id):
        try:
            run.tag({"job": job, "mlflow.runName": run.name} | code_tags())
            with _sending(run):
                yield run
            run.send()
        except BaseException as error:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            with suppress(Exception):  # the store itself may be what failed
                client.set_terminated(run.id, status)
                run.tag({"error": for_the_record(error)} if status == "FAILED" else {})
                run.send()
            raise
        client.set_terminated(run.id, "FINISHED")


def _create(client: MlflowClient, place: Place, config: TrackingConfig, name: str) -> Run:
    if place.resumed_id:
        earlier = client.get_run(place.resumed_id)
        client.update_run(place.resumed_id, "RUNNING")
        if "error" in earlier.data.tags:
            client.delete_tag(place.resumed_id, "error")
        return Run(client, earlier.info, earlier.info.run_name)
    if place.run_id:
        if config.experiment:
            raise QsiftError("tracking.experiment: `mlflow run` chooses the experiment; use --experiment-name")
        info = client.get_run(place.run_id).info
        require_logged_models(client, info.experiment_id)
    else:
        tags = {
            "mlflow.user": getpass.getuser(),
            "mlflow.source.name": "qsift",
            "mlflow.source.type": "LOCAL",
        }
        if place.parent_id:
            tags[PARENT_TAG] = place.parent_id
            experiment = client.get_run(place.parent_id).info.experiment_id
        else:
            experiment = experiment_id(client, config.experiment)
            require_logged_models(client, experiment)
        info = client.create_run(experiment, tags=tags).info
    add_view(client, info.experiment_id)

    if config.run_name and not place.parent_id:
        return Run(client, info, config.run_name)
    named_by_user = place.run_id and not _RANDOM_NAME.fullmatch(info.run_name)
    return Run(client, info, info.run_name if named_by_user else f"{name[:200]} #{info.run_id[:4]}")


@contextmanager
def _sending(run: Run) -> Iterator[None]:
    done = threading.Event()

    def send_often() -> None:
        while not done.wait(_SEND_SECONDS):
            with suppress(Exception):  # the metrics stay queued, and the last send reports the fault
                run.send()

    threading.Thread(target=send_often, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _literal(value: Any) -> Any:
    """Escape ``${`` in text, so that reading the file back interpolates nothing."""
    if isinstance(value, Mapping):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value
