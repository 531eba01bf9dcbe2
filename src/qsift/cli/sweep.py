"""Running a sweep: a parent run, a child for each job, and their comparison."""

import getpass
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from qsift.cli.axes import grid
from qsift.cli.children import as_child, digest, job_key, open_workers, run_children
from qsift.cli.compose import Composed, Composer
from qsift.cli.recorder import whereabouts
from qsift.cli.terminal import Terminal, print_summary
from qsift.cli.tracked import job_config, run_name
from qsift.config.compute import DaskConfig
from qsift.config.jobs import RunConfig
from qsift.config.seeds import SEEDS
from qsift.errors import QsiftError
from qsift.evaluation.figures import also_saving
from qsift.evaluation.leaderboard import RANKING, Standings, SweepJob, label, rank, without_seeds
from qsift.evaluation.page import write_page
from qsift.evaluation.sweep_report import report_sweep
from qsift.files import cache_dir
from qsift.tracking.runs import Place, Run, flatten, start_run
from qsift.tracking.store import connect, experiment_id, is_server
from qsift.tracking.sweeps import SWEEP_TAG, adopt_finished_jobs, move_alias, unfinished_sweep

_UNRANKED_ON_IBM = (
    "no validation rows are paid for on an IBM device. "
    "Compare the settings with backend=aer backend.device=fake_fez, and run the winner on IBM"
)


def run_sweep(command: str, composer: Composer, jobs: Sequence[Composed], place: Place) -> dict[str, str]:
    """Run every job that an earlier attempt has not, whichever of them fail, and return the summary.

    ``jobs`` are all of a grid's jobs, or those that a tuning sweep was checked with.
    """
    config = job_config(command, jobs[0].settings)
    _check(config, jobs, place)
    values = _values(jobs)
    varied = [key for key, each in values.items() if len(each) > 1]
    swept = [key for key, axis in composer.axes.items() if len(axis.values) > 1]

    with _parent_run(command, config, composer, jobs, place) as (parent, finished):
        with open_workers(config.compute, composer) as workers:

            def run(some: Sequence[Composed]) -> list[SweepJob]:
                return run_children(command, [as_child(job, swept) for job in some], parent, workers, finished)

            if config.sweep.trials:
                results = _tune(config, composer, run, workers.count, list(finished.values()), varied)
            else:
                results = run(jobs)

        standings = rank(results, varied)
        if not standings.merit and _is_on_ibm(jobs):
            standings = replace(standings, reason=_UNRANKED_ON_IBM)
        summary = _report(parent, standings, config)
        if failed := standings.failed:
            print_summary(summary)
            raise QsiftError(
                f"{len(failed)} of {len(results)} jobs failed, first {label(failed[0].choices)}: {failed[0].error}"
            )
    return summary


def _check(config: RunConfig, jobs: Sequence[Composed], place: Place) -> None:
    if config.output:
        raise QsiftError("output: a sweep's jobs would overwrite each other's files. Leave it out.")
    if isinstance(config.compute, DaskConfig) and config.compute.address and not is_server(place.store):
        raise QsiftError(
            "compute.address: a cluster's workers cannot reach a store on this machine's disk. "
            "Start `mlflow server` and set MLFLOW_TRACKING_URI to its address."
        )
    if _is_on_ibm(jobs):
        if isinstance(config.compute, DaskConfig):
            raise QsiftError(
                "compute: Dask repeats the job of a lost worker, which on an IBM device would be paid for twice. "
                "Use compute=cpu."
            )
        if config.sweep.trials:
            raise QsiftError(f"sweep.trials: nothing would judge the trials, since {_UNRANKED_ON_IBM}.")


def _is_on_ibm(jobs: Sequence[Composed]) -> bool:
    return any(job.settings["backend"]["name"] == "ibm" for job in jobs)


@contextmanager
def _parent_run(
    command: str, config: RunConfig, composer: Composer, jobs: Sequence[Composed], place: Place
) -> Iterator[tuple[Run, dict[str, SweepJob]]]:
    """Start the parent, or take up that of an unfinished attempt. Yield it, and the jobs that are finished."""
    job_keys = [job_key(command, job) for job in jobs]
    key = digest([getpass.getuser(), job_keys, repr(composer.axes), bool(config.sweep.trials)])
    client = connect(place.store)
    if place.run_id:  # `mlflow run` has made the parent
        experiment = client.get_run(place.run_id).info.experiment_id
    else:
        experiment = experiment_id(client, config.tracking.experiment)
    try:
        held = FileLock(cache_dir("locks") / f"sweep-{digest([place.store, experiment, key])}").acquire(timeout=0)
    except Timeout:
        raise QsiftError("This very sweep is running in another process. Wait for it, or stop it and resume.") from None

    with held:
        earlier = unfinished_sweep(client, experiment, key)
        place = place if place.run_id else replace(place, resumed_id=earlier)
        name = run_name(f"sweep {command}", config, composer.typed)
        with start_run(place, config.tracking, f"{command} sweep", name) as parent:
            if not place.resumed_id:
                shared = {key: ",".join(each) for key, each in _values(jobs).items()}
                if config.sweep.trials:
                    shared |= {key: composer.typed[key] for key in composer.axes}
                parent.log_config(shared, repeatable=False)
            finished = adopt_finished_jobs(parent, earlier) if earlier else {}
            parent.tag({SWEEP_TAG: key})
            if finished:
                Terminal().say(f"Resuming the sweep {earlier}, of which {len(finished)} jobs are finished.")
            yield parent, finished


def _tune(
    config: RunConfig,
    composer: Composer,
    run: Callable[[Sequence[Composed]], list[SweepJob]],
    workers: int,
    finished: Sequence[SweepJob],
    varied: Sequence[str],
) -> list[SweepJob]:
    """Run trials, as many at a time as keep the workers busy. Each runs on every swept seed, which is never tuned."""
    from qsift.cli.tuning import Trial, propose

    total = config.sweep.trials or 0
    axes = {key: axis for key, axis in composer.axes.items() if key not in SEEDS and len(axis.values) > 1}
    seeds = grid({key: axis for key, axis in composer.axes.items() if key not in axes})
    results: list[SweepJob] = []
    tried: list[Trial] = []
    earlier = {label(choices): choices for choices in (without_seeds(job.choices) for job in finished)}
    batch = list(earlier.values())[:total]
    while len(tried) < total:
        count = min(math.ceil(workers / len(seeds)), total - len(tried))
        if not (batch := batch or propose(axes, tried, count, total, config.seed)):
            Terminal().say(f"There are only {len(tried)} settings, and all were tried.")
            break
        results += run([composer.job(choices | seed) for choices in batch for seed in seeds])
        standings = rank(results, varied)
        if standings.settings and not standings.merit:
            raise QsiftError(f"sweep.trials: nothing can judge the trials, since {standings.reason}.")
        tried += [(choices, _score(standings, choices, len(seeds))) for choices in batch]
        batch = []
    return results


def _score(standings: Standings, choices: Mapping[str, str], seeds: int) -> float:
    for setting in standings.settings:
        if standings.merit and setting.choices == choices and len(setting.jobs) == seeds:
            return RANKING[standings.merit] * setting.values(standings.merit).mean()
    return -math.inf


def _report(parent: Run, standings: Standings, config: RunConfig) -> dict[str, str]:
    """Give the parent its files, its description and its winner's scores, and return the summary."""
    with tempfile.TemporaryDirectory() as scratch, also_saving(Path(scratch), config.figures):
        summary = report_sweep(standings, Path(scratch)) | _record_winner(parent, standings, config)
        write_page(Path(scratch), parent.name, summary)
        parent.log_files(Path(scratch))
    parent.describe(summary)
    return summary | whereabouts(parent)


def _record_winner(parent: Run, standings: Standings, config: RunConfig) -> dict[str, str]:
    """Copy the winner's mean scores to the parent, and name its model: that of its first seed, not of its luckiest."""
    moves_alias = config.alias is not None and config.promote == "always"
    if standings.winner is None:
        return {"Alias": f"@{config.alias} was not moved, since no setting won."} if moves_alias else {}
    winner, best = standings.winner, standings.winner.jobs[0]
    scores = [
        name for name in best.metrics if name.startswith(("test_", "val_")) and not name.endswith(("_low", "_high"))
    ]
    parent.measure({name: winner.values(name).mean() for name in [*scores, "fit_seconds"]})
    parent.tag({"best_run": str(best.run_id), "best_settings": label(best.choices)})
    summary = {}
    if "selected_features" in best.tags:
        parent.tag({"selected_features": best.tags["selected_features"]})
        summary["Selected (id)"] = best.tags["selected_features"]
    model = f"runs:/{best.run_id}/model"
    if moves_alias:
        model = move_alias(parent.client, str(best.run_id), str(config.model_name), str(config.alias))
    return summary | {"Best model" if len(standings.settings) > 1 else "Model": model}


def _values(jobs: Sequence[Composed]) -> dict[str, list[str]]:
    """Return each dotted key of the resolved settings with the values that it takes."""
    flat = pd.DataFrame([flatten(job.settings) for job in jobs])
    return {key: list(flat[key].dropna().unique()) for key in flat}
