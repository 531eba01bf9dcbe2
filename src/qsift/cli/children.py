"""Running the jobs of a sweep as child runs: here, through Hydra's launcher or on Dask, and none of them twice."""

import gc
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import parent_process
from typing import Any, NamedTuple

from qsift.cli.compose import Composed, Composer
from qsift.cli.recorder import Recorder
from qsift.cli.terminal import Terminal, hush_libraries
from qsift.cli.tracked import job_config, pinned, run_tracked
from qsift.config.compute import ComputeConfig, DaskConfig
from qsift.data.store.cache import input_paths
from qsift.data.store.sources import find_source, source_hash
from qsift.errors import for_the_record, one_line
from qsift.evaluation.leaderboard import SweepJob, label
from qsift.evaluation.outcome import Outcome
from qsift.threads import Inline
from qsift.tracking.provenance import code_digest
from qsift.tracking.runs import Place, Run
from qsift.tracking.sweeps import read_job, record_job

#: The settings that change no result, so that a sweep can resume with other workers or more trials.
_INCIDENTAL = ("compute", "sweep")


class Task(NamedTuple):
    """A job, whose overrides are those that differ from its siblings', and its `job_key`."""

    job: Composed
    key: str


class Ended(NamedTuple):
    """A child run's id, if it got that far, and its error, if it failed."""

    run_id: str | None
    error: str | None = None


@dataclass(frozen=True)
class Workers:
    """``map(function, tasks)`` runs ``count`` tasks at once, and gives each one's result or exception."""

    count: int
    map: Callable[[Callable[[Task], Ended], Sequence[Task]], Sequence[Ended | BaseException]]


@contextmanager
def open_workers(compute: ComputeConfig, composer: Composer) -> Iterator[Workers]:
    """Yield the workers that the settings ask for. They last the whole sweep, and so do the circuits they compile."""
    if not isinstance(compute, DaskConfig):
        yield Workers(composer.parallel_jobs(), composer.launch)
        return
    from qsift.selection.cluster import open_cluster

    with open_cluster(compute.address, compute.workers, compute.timeout) as cluster:
        yield Workers(cluster.workers, cluster.run_each)


def job_key(command: str, job: Composed) -> str:
    """Return a hash of all that a job's result depends on: its settings, its data's bytes and the code."""
    settings, sources, code = job.settings, [], ""
    with suppress(ValueError, OSError, ImportError):  # the job itself reports a missing file, model or circuit
        code = code_digest(settings["circuit"]["name"])
        settings = pinned(settings)
        dataset = job_config(command, settings).dataset
        sources = [source_hash(path) for path in input_paths(dataset, find_source(dataset))]
    essential = {key: value for key, value in settings.items() if key not in _INCIDENTAL}
    return digest([command, essential, sources, code])


def digest(facts: Any) -> str:
    """Return a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def run_children(
    command: str, jobs: Sequence[Composed], parent: Run, workers: Workers, finished: dict[str, SweepJob]
) -> list[SweepJob]:
    """Return the result of each job, running those whose key is not in ``finished``."""
    tasks = [Task(job, digest([job_key(command, job), job.overrides])) for job in jobs]
    to_run = [task for task in tasks if task.key not in finished]
    run = partial(_run_child, command, Place(parent.client.tracking_uri, parent_id=parent.id))
    results = dict(finished)
    for task, ended in zip(to_run, workers.map(run, to_run), strict=True):
        run_id, error = Ended(None, for_the_record(ended)) if isinstance(ended, BaseException) else ended
        results[task.key] = (
            read_job(parent.client, run_id) if run_id and not error else (SweepJob(task.job.overrides, run_id, error))
        )
    return [results[task.key] for task in tasks]


def as_child(job: Composed, swept: Sequence[str]) -> Composed:
    """Return a job as a sweep runs it: once, and named after what sets it apart."""
    settings = job.settings | {"sweep": {"trials": None}}
    if (compute := settings["compute"])["name"] == "dask":  # it searches on its own worker, not on the cluster again
        settings = pinned(settings) | {"compute": {"name": "gpu" if compute.get("gpu") else "cpu", "workers": 1}}
    if settings["promote"] == "always":  # the alias is for the winner, not for whichever job ends last
        settings["alias"] = None
    return replace(job, settings=settings, overrides={key: job.overrides[key] for key in swept})


def _run_child(command: str, place: Place, task: Task) -> Ended:
    hush_libraries()  # this may be a fresh worker process
    os.environ["MLFLOW_TRACKING_URI"] = place.store
    gc.collect(1)  # what the job before left, which `program` has told the collector not to look for
    terminal, job = Terminal(bars=parent_process() is None), task.job
    exact = job.settings["backend"]["name"] == "exact"
    with Recorder(place) as recorder:

        def record(outcome: Outcome) -> None:
            record_job(task.key, job.overrides, recorder.run, outcome, exact=exact)

        try:
            run_tracked(command, job, recorder, terminal, Inline(), record)
        except Exception as error:
            terminal.say(f"{label(job.overrides)}: failed: {one_line(error)}")
            return Ended(recorder.run_id, for_the_record(error))
    terminal.say(f"{label(job.overrides)}: finished")
    return Ended(recorder.run_id)
