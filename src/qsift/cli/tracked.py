"""Running one ``train`` or ``select`` job inside an MLflow run."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from qsift.backends.registry import open_backend
from qsift.cli.compose import Composed
from qsift.cli.outputs import copy_results
from qsift.cli.preflight import check_job, earlier_models, with_inherited_split
from qsift.cli.terminal import Terminal
from qsift.config.jobs import RunConfig, SelectConfig, TrainConfig
from qsift.config.validate import validate
from qsift.data.dataset import Dataset
from qsift.data.store.cache import load_dataset
from qsift.errors import QsiftError, for_the_record, one_line
from qsift.evaluation.figures import also_saving, rendering_meanwhile
from qsift.evaluation.outcome import Outcome
from qsift.files import atomic_path
from qsift.jobs.decision import dataset_amounts
from qsift.models.model import Model
from qsift.models.storage import DESCRIPTION, MODEL_FOLDER
from qsift.monitor import Monitor
from qsift.tracking.facts import DatasetFacts
from qsift.tracking.loading import pinned_uri

if TYPE_CHECKING:
    from qsift.cli.recorder import Recorder

UNSAVED = Path("qsift-unsaved")
#: The rows from which a model's input types are told.
_TYPED_ROWS = 10_000
#: What a second process imports while the fit runs.
_NEEDED_AT_THE_END = ("qsift.evaluation.figures", "mlflow.pyfunc")


class _RunMonitor:
    """A ``Monitor`` that shows on the terminal and records in the run."""

    def __init__(self, terminal: Terminal, recorder: "Recorder", elsewhere: Executor) -> None:
        self.say, self.progress = terminal.say, terminal.progress
        self._recorder, self._elsewhere = recorder, elsewhere
        self.tags: dict[str, str] = {}

    def measure(self, metrics: Mapping[str, float], step: int) -> None:
        self._elsewhere.submit(self._recorder.measure, metrics, step)

    def tag(self, key: str, value: str) -> None:
        self.tags[key] = value
        with suppress(Exception):  # the fit goes on without the store; the tags are set again at the end
            self._recorder.tag({key: value})


def run_tracked(
    command: str,
    job: Composed,
    recorder: "Recorder",
    terminal: Terminal,
    elsewhere: Executor,
    on_finish: Callable[[Outcome], None] = lambda outcome: None,
) -> dict[str, str]:
    """Run a job, log all of it, and return its summary. ``elsewhere`` runs calls where the recorder is."""
    try:
        run_id, config, dataset, earlier = _begin(command, job, recorder)
        elsewhere.submit(_import_all, _NEEDED_AT_THE_END)
        monitor = _RunMonitor(terminal, recorder, elsewhere)
        summary = {"Data": dataset.describe()}
        with closing(terminal), _staging(run_id) as folder, also_saving(folder, config.figures):
            with rendering_meanwhile(folder, elsewhere):
                outcome = _fit(config, dataset, earlier, monitor, folder, elsewhere)
                on_finish(outcome)
                typed = _typed_rows(outcome.model, dataset)
                logging = elsewhere.submit(recorder.log_model, folder / MODEL_FOLDER, typed)
            logging.result()
            summary |= outcome.summary
            recorder.tag(monitor.tags)
            recorder.publish(outcome.metrics, outcome.tags, summary, folder)
            summary["Model"] = f"runs:/{run_id}/model"
            if config.output:
                copy_results(folder, config.output)
            if config.model_name:  # Last, so that a run that fails moves no alias.
                judged_on = dataset if config.promote == "if_better" else None
                summary["Model"] = recorder.register(config, judged_on, outcome.split)
        summary |= recorder.finish()
    except Exception as error:
        with suppress(Exception):  # the recorder itself may be what failed
            recorder.fail(for_the_record(error))
        raise
    for cleanup in outcome.cleanups:
        cleanup()
    return summary


def _begin(
    command: str, job: Composed, recorder: "Recorder"
) -> tuple[str, TrainConfig | SelectConfig, Dataset, dict[str, Model]]:
    """Load what the job needs, while a second process may be loading MLflow, and then start the run."""
    settings = pinned(job.settings)
    config = job_config(command, settings)
    try:
        earlier = earlier_models(config)
        settings = with_inherited_split(settings, config, earlier)
        config = job_config(command, settings)
        check_job(config)
        dataset = load_dataset(config.dataset)
        dataset_amounts(config.decision, config.dataset, dataset)  # A wrong column is refused before the fit.
        import_module(f"qsift.jobs.{command}").load_libraries(config)
    finally:  # A run that is refused here still shows what it was asked.
        run_id = recorder.start(command, run_name(command, config, job.overrides), config, settings)
    if config.model_name:
        recorder.check_registry(config.model_name)
    recorder.log_dataset(DatasetFacts.of(dataset))
    return run_id, config, dataset, earlier


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _typed_rows(model: Model, dataset: Dataset) -> pd.DataFrame:
    step = len(dataset.features) // _TYPED_ROWS + 1
    return dataset.features.iloc[::step][list(model.columns)]


def job_config(command: str, settings: Mapping[str, Any]) -> TrainConfig | SelectConfig:
    """Return the typed settings of ``train`` or ``select``."""
    return validate(TrainConfig, settings) if command == "train" else validate(SelectConfig, settings)


def run_name(command: str, config: RunConfig, overrides: Mapping[str, str]) -> str:
    """Name a run after its job, its data and the overrides that change its result."""
    silent = ("tracking.", "register", "alias", "promote", "output", "figures", "compute.", "dataset.path")
    shown = {key: value for key, value in overrides.items() if key != "dataset" and not key.startswith(silent)}
    return " ".join([command, config.dataset.name, *(f"{_short(key)}={value}" for key, value in shown.items())])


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
    config: TrainConfig | SelectConfig,
    dataset: Dataset,
    earlier: Mapping[str, Model],
    monitor: Monitor,
    folder: Path,
    elsewhere: Executor,
) -> Outcome:
    with open_backend(config, monitor) as backend:
        if isinstance(config, SelectConfig):
            from qsift.jobs.select import select

            return select(config, dataset, backend, monitor, folder)

        from qsift.jobs.train import train

        start, selected = earlier.get("start_from"), earlier.get("columns_from")
        return train(config, dataset, backend, monitor, folder, elsewhere, start=start, selected=selected)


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
