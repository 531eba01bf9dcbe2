"""Which code each command runs. Settings are checked before anything heavy is imported."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import yaml

from qsift.cli.arguments import Request
from qsift.cli.compose import Composed, Composer
from qsift.cli.second_process import second_process
from qsift.cli.terminal import Terminal, print_summary
from qsift.config.jobs import CONFIGS, EvaluateConfig, PredictConfig, PrepareConfig, SelectConfig, TrainConfig
from qsift.config.validate import validate
from qsift.errors import QsiftError
from qsift.threads import Inline

if TYPE_CHECKING:
    from qsift.cli.recorder import Recorder
    from qsift.tracking.runs import Place


def run(request: Request, uses_second_process: bool) -> None:
    """Carry out a request."""
    if request.command == "ui":
        return _ui(request.port)
    composer = Composer(request)
    jobs = composer.jobs()
    config, *_ = [validate(CONFIGS[request.command], job.settings) for job in jobs]
    if request.show:
        print(yaml.safe_dump_all([job.settings for job in jobs], sort_keys=False, allow_unicode=True), end="")
    elif isinstance(config, PrepareConfig):
        _prepare(config)
    elif isinstance(config, PredictConfig):
        _predict(config)
    elif isinstance(config, EvaluateConfig):
        from qsift.cli.evaluation import run_evaluation

        print_summary(run_evaluation(jobs[0], _place(), Terminal()))
    elif isinstance(config, SelectConfig) and config.selection.dry_run:
        for job in jobs:
            _plan(validate(SelectConfig, job.settings))
    else:
        if isinstance(config, TrainConfig) and config.compute.name == "dask" and not composer.sweep:
            raise QsiftError("compute: one training run is one process. compute=dask spreads a sweep; add -m.")
        if isinstance(config, TrainConfig) and config.compute.gpu:
            raise QsiftError("compute: a GPU runs the search of `select` alone. Use compute=cpu.")

        if composer.sweep:
            from qsift.cli.sweep import run_sweep

            print_summary(run_sweep(request.command, composer, jobs, _place()))
        else:
            print_summary(_run_job(request.command, jobs[0], uses_second_process))


def _run_job(command: str, job: Composed, uses_second_process: bool) -> dict[str, str]:
    with _recording(uses_second_process) as (elsewhere, recorder):
        from qsift.cli.tracked import run_tracked

        return run_tracked(command, job, recorder, Terminal(), elsewhere)


@contextmanager
def _recording(uses_second_process: bool) -> Iterator[tuple[Executor, "Recorder"]]:
    if uses_second_process:
        with second_process("qsift.cli.recorder:open_recorder") as opened:
            yield opened
    else:
        from qsift.cli.recorder import open_recorder

        with open_recorder() as recorder:
            yield Inline(), recorder


def _place() -> "Place":
    from qsift.tracking.runs import Place

    return Place.of_this_command()


def _plan(config: SelectConfig) -> None:
    from qsift.data.store.cache import load_dataset
    from qsift.jobs.select import plan

    print(plan(config, load_dataset(config.dataset)))


def _prepare(config: PrepareConfig) -> None:
    from qsift.jobs.prepare import prepare

    dataset = prepare(config.dataset, config.output)
    print_summary({"Data": dataset.describe(), "File": str(dataset.path), "Hash": dataset.digest})


def _predict(config: PredictConfig) -> None:
    from qsift.jobs.predict import predict
    from qsift.tracking.loading import load_model

    terminal = Terminal()
    try:
        summary = predict(config, load_model(config.model), terminal)
    finally:
        terminal.close()
    print_summary(summary)


def _ui(port: int) -> None:
    from qsift.tracking.store import is_server, store_uri
    from qsift.tracking.ui import serve

    if is_server(uri := store_uri()):
        print("MLFLOW_TRACKING_URI names a tracking server. Open that address in a browser for its UI.")
    else:
        serve(uri, port)
