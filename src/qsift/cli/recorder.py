"""Everything that a ``train`` or ``select`` job puts in its MLflow run. It may live in a second process."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from qsift.cli.outputs import publish
from qsift.config.jobs import RunConfig
from qsift.data.dataset import Dataset
from qsift.data.split import Split
from qsift.errors import QsiftError
from qsift.evaluation.outcome import Outcome
from qsift.models.storage import read_model
from qsift.tracking.facts import DatasetFacts
from qsift.tracking.models import input_types, log_model
from qsift.tracking.registry import check_registry, register
from qsift.tracking.runs import Place, Run, start_run
from qsift.tracking.store import connect
from qsift.tracking.ui import runs_link


class Recorder(ExitStack):
    """Holds one run from `start` on. Leaving its block ends a run that is still going."""

    run: Run
    #: None until the run has started.
    run_id: str | None = None

    def __init__(self, place: Place) -> None:
        super().__init__()
        self._place = place

    def start(self, command: str, name: str, config: RunConfig, settings: Mapping[str, Any]) -> str:
        """Start the run with its settings, and return its id."""
        self.run = self.enter_context(start_run(self._place, config.tracking, command, name))
        self.run_id = self.run.id
        self.run.log_config(settings)
        return self.run.id

    def check_registry(self, name: str) -> None:
        check_registry(self.run.client, name)

    def log_dataset(self, dataset: DatasetFacts) -> None:
        self._dataset = dataset
        self.run.log_dataset(dataset)

    def measure(self, metrics: Mapping[str, float], step: int) -> None:
        self.run.measure(metrics, step)

    def tag(self, tags: Mapping[str, str]) -> None:
        self.run.tag(tags)

    def log_model(self, stored: Path, features: pd.DataFrame) -> None:
        """Log the model that is written in ``stored``. ``features`` are rows of the kind that it takes."""
        self._model = read_model(stored)
        self._model_id = log_model(self.run, self._model, stored, input_types(self._model, features))

    def publish(
        self, metrics: dict[str, float], tags: dict[str, str], summary: Mapping[str, str], folder: Path
    ) -> None:
        """Log the job's files, and its metrics as those of the model and the dataset."""
        self._outcome = Outcome(self._model, metrics, tags)
        publish(self.run, self._outcome, summary, folder)
        links = {"model_id": self._model_id, "dataset_name": self._dataset.name, "dataset_digest": self._dataset.digest}
        self.run.measure(metrics, 0, **links)
        self.run.send()

    def register(self, config: RunConfig, dataset: Dataset | None, split: Split | None) -> str:
        """Register the model. Given the ``dataset``, it gets its alias only if it wins on the validation rows."""
        from qsift.jobs.promotion import challenge

        outcome = replace(self._outcome, split=split)
        contest = partial(challenge, outcome=outcome, config=config, dataset=dataset) if dataset else None
        return register(self.run, self._model_id, outcome, self._dataset.digest, config, contest)

    def finish(self) -> dict[str, str]:
        """End the run as finished, and return the summary rows that say how to find it."""
        self.close()
        return whereabouts(self.run)

    def fail(self, reason: str) -> None:
        """End the run as failed, if it was started."""
        self.__exit__(QsiftError, QsiftError(reason), None)


@contextmanager
def open_recorder() -> Iterator[Recorder]:
    """Yield the recorder of this command's run, with the store already open, since that takes a while."""
    place = Place.of_this_command()
    with suppress(Exception):  # `start` reports it
        connect(place.store)
    with Recorder(place) as recorder:
        yield recorder


def whereabouts(run: Run) -> dict[str, str]:
    """Return the summary rows that say how to find a run."""
    return {"Run": f"{run.id} ({run.name})", "UI": runs_link(run.client.tracking_uri, run.experiment_id)}
