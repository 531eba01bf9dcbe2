"""Running one ``train`` or ``select`` job inside an MLflow run."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from qsift.backends.registry import open_backend
from qsift.cli.compose import Composed
from qsift.cli.outputs import copy_results, publish
from qsift.cli.preflight import check_job, earlier_models, with_inherited_split
from qsift.cli.terminal import Terminal
from qsift.config.jobs import RunConfig, SelectConfig, TrainConfig
from qsift.config.validate import validate
from qsift.data.dataset import Dataset
from qsift.data.store.cache import load_dataset
from qsift.errors import QsiftError, one_line
from qsift.evaluation.figures import also_saving
from qsift.evaluation.outcome import Outcome
from qsift.files import atomic_path
from qsift.jobs.decision import dataset_amounts
from qsift.jobs.promotion import challenge
from qsift.models.model import Model
from qsift.models.storage import DESCRIPTION, MODEL_FOLDER
from qsift.monitor import Monitor
from qsift.tracking.loading import pinned_uri
from qsift.tracking.models import input_types, log_model
from qsift.tracking.registry import check_registry, register
from qsift.tracking.runs import Place, Run, start_run
from qsift.tracking.ui import runs_link

UNSAVED = Path("qsift-unsaved")


class _RunMonitor:
    """A ``Monitor`` that shows on the terminal and records in the run."""

    def __init__(self, terminal: Terminal, run: Run) -> None:
        self.say, self.progress, self.measure = terminal.say, terminal.progress, run.measure
        self._run = run
        self.tags: dict[str, str] = {}

    def tag(self, key: str, value: str) -> None:
        self.tags[key] = value
        with suppress(Exception):  # the fit goes on without the store; the tags are set again at the end
            self._run.tag({key: value})


def run_tracked(
    command: str,
    job: Composed,
    place: Place,
    terminal: Terminal,
    on_start: Callable[[str], None] = lambda _: None,
    on_finish: Callable[[Run, Outcome], None] = lambda run, outcome: None,
) -> dict[str, str]:
    """Run a job, log all of it, and return its summary."""
    settings = pinned(job.settings)
    config = job_config(command, settings)
    with start_run(place, config.tracking, command, run_name(command, config, job.overrides)) as run:
        on_start(run.id)
        try:
            earlier = earlier_models(config)
            settings = with_inherited_split(settings, config, earlier)
            config = job_config(command, settings)
        finally:  # A run that is refused here still shows what it was asked.
            run.log_config(settings)
        check_job(config)
        if config.model_name:
            check_registry(run.client, config.model_name)
        dataset = load_dataset(config.dataset)
        dataset_amounts(config.decision, config.dataset, dataset)  # A wrong column is refused before the fit.
        run.log_dataset(dataset)
        monitor = _RunMonitor(terminal, run)
        with closing(terminal), _staging(run.id) as folder, also_saving(folder, config.figures):
            outcome = _fit(config, dataset, earlier, monitor, folder)
            summary = {"Data": dataset.describe()} | outcome.summary
            on_finish(run, outcome)
            run.tag(monitor.tags)
            publish(run, outcome, summary, folder)
            model_id = log_model(
                run, outcome.model, folder / MODEL_FOLDER, input_types(outcome.model, dataset.features)
            )
            run.measure(outcome.metrics, model_id=model_id, dataset_name=dataset.name, dataset_digest=dataset.digest)
            run.send()
            summary["Model"] = f"runs:/{run.id}/model"
            if config.output:
                copy_results(folder, config.output)
            if config.model_name:  # Last, so that a run that fails moves no alias.
                contest = partial(challenge, outcome=outcome, config=config, dataset=dataset)
                on_merit = contest if config.promote == "if_better" else None
                summary["Model"] = register(run, model_id, outcome, dataset.digest, config, on_merit)
    for cleanup in outcome.cleanups:
        cleanup()
    return summary | whereabouts(run)


def job_config(command: str, settings: Mapping[str, Any]) -> TrainConfig | SelectConfig:
    """Return the typed settings of ``train`` or ``select``."""
    return validate(TrainConfig, settings) if command == "train" else validate(SelectConfig, settings)


def run_name(command: str, config: RunConfig, overrides: Mapping[str, str]) -> str:
    """Name a run after its job, its data and the overrides that change its result."""
    silent = ("tracking.", "register", "alias", "promote", "output", "figures", "compute.", "dataset.path")
    shown = {key: value for key, value in overrides.items() if key != "dataset" and not key.startswith(silent)}
    return " ".join([command, config.dataset.name, *(f"{_short(key)}={value}" for key, value in shown.items())])


def whereabouts(run: Run) -> dict[str, str]:
    """Return the summary rows that say how to find a run."""
    return {"Run": f"{run.id} ({run.name})", "UI": runs_link(run.client.tracking_uri, run.experiment_id)}


def _short(key: str) -> str:
    """Drop the group from a key where the rest is clear: ``layers``, but ``split.seed``."""
    return key.split(".", 1)[-1]


def pinned(settings: dict[str, Any]) -> dict[str, Any]:
    """Fix what could mean something else later or elsewhere, so that the logged settings repeat the run."""
    fixed = settings | {
        key: pinned_uri(str(settings[key])) for key in ("start_from", "columns_from") if settings.get(key)
    }
    if (path := settings["dataset"].get("path")) and Path(str(path)).exists():
        fixed["dataset"] = settings["dataset"] | {"path": str(Path(str(path)).absolute())}
    return fixed


def _fit(
    config: TrainConfig | SelectConfig, dataset: Dataset, earlier: Mapping[str, Model], monitor: Monitor, folder: Path
) -> Outcome:
    with open_backend(config, monitor) as backend:
        if isinstance(config, SelectConfig):
            from qsift.jobs.select import select

            return select(config, dataset, backend, monitor, folder)

        from qsift.jobs.train import train

        start, selected = earlier.get("start_from"), earlier.get("columns_from")
        return train(config, dataset, backend, monitor, folder, start=start, selected=selected)


@contextmanager
def _staging(run_id: str) -> Iterator[Path]:
    """Yield a folder for a job's files. If the block fails once a model is in it, the folder is kept."""
    folder = Path(tempfile.mkdtemp(prefix="qsift-"))
    try:
        yield folder
    except Exception as error:
        if not (folder / MODEL_FOLDER / DESCRIPTION).exists():
            shutil.rmtree(folder)
            raise
        with suppress(OSError):  # with the working directory full or read-only, the folder stays where it is
            with atomic_path(UNSAVED / run_id) as scratch:
                shutil.copytree(folder, scratch)
            shutil.rmtree(folder)
            folder = (UNSAVED / run_id).resolve()
        raise QsiftError(
            f"{one_line(error).rstrip('.')}. The trained result is kept in {folder}; "
            f"model={folder / MODEL_FOLDER} loads it.",
            private=error.private if isinstance(error, QsiftError) else [one_line(error).rstrip(".")],
        ) from error
    except BaseException:
        shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)
