"""Running a sweep: a parent run, a child for each job, and their comparison."""

import gc
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from multiprocessing import parent_process
from pathlib import Path

import pandas as pd

from qsift.cli.compose import Composed, Composer
from qsift.cli.terminal import Terminal, hush_libraries, print_summary
from qsift.cli.tracked import job_config, pinned, run_name, run_tracked, whereabouts
from qsift.config.compute import DaskConfig
from qsift.errors import QsiftError, for_the_record, one_line
from qsift.evaluation.leaderboard import RANKING, SweepJob, across_seeds, leaderboard, write_comparison
from qsift.tracking.runs import Place, flatten, start_run
from qsift.tracking.store import is_server


def run_sweep(command: str, composer: Composer, jobs: Sequence[Composed], place: Place) -> dict[str, str]:
    """Run every job, whichever of them fail, and return the summary."""
    config = job_config(command, jobs[0].settings)
    values = {key: list(dict.fromkeys(job.overrides[key] for job in jobs)) for key in jobs[0].overrides}
    swept = [key for key in values if len(values[key]) > 1]
    if config.output:
        raise QsiftError("output: a sweep's jobs would overwrite each other's files. Leave it out.")
    if isinstance(config.compute, DaskConfig) and config.compute.address and not is_server(place.store):
        raise QsiftError(
            "compute.address: a cluster's workers cannot reach a store on this machine's disk. "
            "Start `mlflow server` and set MLFLOW_TRACKING_URI to its address."
        )

    name = run_name(f"sweep {command}", config, {key: ",".join(each) for key, each in values.items()})
    with start_run(place, config.tracking, f"{command} sweep", name) as parent:
        parent.log_config(_shared([job.settings for job in jobs]), repeatable=False)
        task = partial(_run_child, command, swept, Place(place.store, parent_id=parent.id))
        if isinstance(config.compute, DaskConfig):
            entries = _on_cluster(config.compute, task, jobs, swept)
        else:
            entries = composer.launch(task)

        table = leaderboard(entries)
        seeds = across_seeds(table, swept)
        with tempfile.TemporaryDirectory() as folder:
            write_comparison(entries, table, seeds, Path(folder))
            parent.log_files(Path(folder))
        summary = {"Leaderboard": _shown(table.drop(columns=["run_id", "error"]).head(10))}
        if (best := entries[table.index[0]]).error is None:
            parent.tag({"best_run": str(best.run_id), "best_settings": best.label})
            parent.measure({f"best_{key}": table[key].iloc[0] for key in RANKING if key in table})
            if "seed" in swept:
                summary["Over seeds"] = _shown(seeds.filter(regex="^(?!fit_seconds|val_loss|val_roc)").head(10))
            summary["Best model"] = f"runs:/{best.run_id}/model"
        summary |= whereabouts(parent)
        if failed := [entry for entry in entries if entry.error]:
            print_summary(summary)
            raise QsiftError(f"{len(failed)} of {len(entries)} jobs failed, first {failed[0].label}: {failed[0].error}")
    return summary


def _run_child(command: str, swept: Sequence[str], place: Place, job: Composed) -> SweepJob:
    hush_libraries()  # this may be a fresh worker process
    os.environ["MLFLOW_TRACKING_URI"] = place.store
    gc.collect(1)  # what the job before left, which `program` has told the collector not to look for
    terminal = Terminal(bars=parent_process() is None)
    entry, started = _entry(job, swept), list[str]()
    try:
        finished = run_tracked(command, replace(job, overrides=entry.choices), place, terminal, started.append)
    except Exception as error:
        terminal.say(f"{entry.label}: failed: {one_line(error)}")
        return replace(entry, run_id=next(iter(started), None), error=for_the_record(error))
    terminal.say(f"{entry.label}: finished")
    return replace(entry, run_id=started[0], metrics=finished.metrics, history=finished.history, roc=finished.roc)


def _entry(job: Composed, swept: Sequence[str]) -> SweepJob:
    return SweepJob({key: job.overrides[key] for key in swept})


def _on_cluster(
    config: DaskConfig, task: partial[SweepJob], jobs: Sequence[Composed], swept: Sequence[str]
) -> list[SweepJob]:
    from qsift.selection.cluster import open_cluster

    # A job on a worker searches with that worker's one core, not on the cluster again.
    alone = [replace(job, settings=pinned(job.settings) | {"compute": {"name": "cpu", "workers": 1}}) for job in jobs]
    with open_cluster(config.address, config.workers, config.timeout) as cluster:
        results = cluster.run_each(task, alone)
    return [
        replace(_entry(job, swept), error=for_the_record(result)) if isinstance(result, BaseException) else result
        for job, result in zip(jobs, results, strict=True)
    ]


def _shared(settings: Sequence[dict]) -> dict[str, str]:
    """Return each dotted key with the values that it takes in the sweep."""
    flat = pd.DataFrame([flatten(each) for each in settings])
    return {key: ",".join(flat[key].dropna().unique()) for key in flat}


def _shown(table: pd.DataFrame) -> str:
    short = table.rename(columns=lambda key: key.replace("average_precision", "AP").replace("roc_auc", "AUC"))
    return short.to_string(index=False, float_format="{:.4f}".format, na_rep="")
