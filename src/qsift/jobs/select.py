"""The ``select`` job: run QFIS on training and validation rows, then judge its winner on test rows."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from qsift.backends.interface import Backend, EncodedRows, SearchLimits
from qsift.backends.registry import open_backend
from qsift.config.compute import DaskConfig
from qsift.config.jobs import SelectConfig
from qsift.config.selection import estimator_arguments
from qsift.data.dataset import Dataset
from qsift.data.images.pixels import PixelEncoder
from qsift.data.names import locate
from qsift.data.split import Split
from qsift.errors import QsiftError
from qsift.evaluation import selection_plots
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.report import Method
from qsift.evaluation.selection_baselines import baseline_scores
from qsift.files import cache_dir
from qsift.jobs.judge import Evidence, judge
from qsift.jobs.origin import split_rows
from qsift.models.model import Model
from qsift.models.storage import MODEL_FOLDER, write_model
from qsift.monitor import Monitor
from qsift.selection.estimator import QuantumFeatureSelector
from qsift.selection.events import Plan, Progress, Step
from qsift.selection.executors import ThreadExecutor


class _Transcript(list[str]):
    """A ``Monitor`` that keeps what is said, for a dry run, which has nothing else to report."""

    def say(self, line: str) -> None:
        self.append(line)

    def progress(self, label: str, done: int, total: int | None) -> None: ...

    def measure(self, metrics: Mapping[str, float], step: int) -> None: ...

    def tag(self, key: str, value: str) -> None: ...


def plan(config: SelectConfig, dataset: Dataset) -> str:
    """Say what the search would cost, without running it."""
    split, _ = split_rows(config, dataset)
    rows = _fit_arguments(dataset, split)
    said = _Transcript()
    with open_backend(config, said) as backend, _selector(config, dataset, split, backend) as selector:
        planned = selector.plan(**rows)
        backend.approve(planned, selector)
    return "\n".join([*said, _described(planned)])


def select(config: SelectConfig, dataset: Dataset, backend: Backend, monitor: Monitor, folder: Path) -> Outcome:
    """Run the job and write its files into ``folder``."""
    split, origin = split_rows(config, dataset)
    rows = _fit_arguments(dataset, split)

    def on_event(event: Plan | Progress | Step) -> None:
        if isinstance(event, Plan):
            monitor.say(_described(event))
            backend.approve(event, selector)
        elif isinstance(event, Progress):
            monitor.progress("Searching", event.done, event.total)
        else:
            monitor.measure({"val_kpi": event.kpi}, event.size)

    with _selector(config, dataset, split, backend) as selector:
        started = time.perf_counter()
        selector.fit(**rows, callback=on_event)
        seconds = time.perf_counter() - started
    backend.release()
    monitor.progress("Searching", selector.n_candidates_, selector.n_candidates_)
    # The model of a table takes its selected columns, and that of images takes whole images.
    encoder = PixelEncoder(dataset.images, tuple(selector.selected_.tolist())) if dataset.images else selector.encoder_
    model = Model(dataset.for_raw_rows(encoder), selector.scorer_, float(selector.threshold_), origin)
    write_model(model, folder / MODEL_FOLDER)

    outcome = Outcome(model, {"fit_seconds": seconds})
    test = dataset.features.iloc[split.test]
    encoded = EncodedRows(selector.encoder_.transform(test), selector.encoder_.transform(rows["X_val"]), rows["y_val"])
    methods = {"QFIS quantum SVM": Method(model.scorer.scores(encoded.test), selector.encoder_.names)}
    with ThreadPoolExecutor(1) as pool:  # The baselines release the GIL, so the plots are drawn meanwhile.
        reporting = pool.submit(_report_search, outcome, selector, dataset, folder)
        if config.baselines:
            X, y, X_val, y_val = (rows[key] for key in ("X", "y", "X_val", "y_val"))
            found = baseline_scores(selector, X, y, X_val, y_val, test, prevalence=dataset.prevalence, seed=config.seed)
            methods |= {name: Method(each.scores, each.features) for name, each in found.items()}
        reporting.result()
    judge(
        outcome, Evidence(dataset, split, selector.validation_scores_, methods, encoded), backend, config.seed, folder
    )
    outcome.cleanups.append(selector.clear_journal)
    return outcome


@contextmanager
def _selector(
    config: SelectConfig, dataset: Dataset, split: Split, backend: Backend
) -> Iterator[QuantumFeatureSelector]:
    selector = QuantumFeatureSelector(**estimator_arguments(config.circuit, config.selection), random_state=config.seed)
    selector.include = _named("include", selector.include, dataset)
    selector.exclude = _named("exclude", selector.exclude, dataset)
    if split.method == "time" and selector.folds == "auto":  # Folds would train on the future.
        selector.folds = 1
    features = min(selector.max_features, dataset.features.shape[1] - len(selector.exclude))
    _limit(selector, backend.search_limits(features, len(selector.include), len(split.test)))

    compute = config.compute
    if selector.evaluator and selector.evaluator.metered:
        if isinstance(compute, DaskConfig):
            raise QsiftError("compute: a search on an IBM device is sent from this process. Use compute=cpu.")
        # Paid jobs go out from this thread, and their ledger takes the journal's place.
        yield selector.set_params(executor=ThreadExecutor(1), n_jobs=compute.workers or -1)
    elif isinstance(compute, DaskConfig):
        from qsift.selection.cluster import open_cluster

        with open_cluster(compute.address, compute.workers, compute.timeout) as cluster:
            yield selector.set_params(executor=cluster, journal=cache_dir("journals"))
    else:
        yield selector.set_params(n_jobs=compute.workers or -1, journal=cache_dir("journals"))


def _limit(selector: QuantumFeatureSelector, limits: SearchLimits) -> None:
    selector.max_features = min(selector.max_features, max(1, limits.features))
    selector.evaluator = limits.evaluator
    if limits.rows:  # The winner is still refitted on as many rows as it would have been.
        selector.refit_rows = max(selector.refit_rows, selector.train_rows)
        selector.train_rows = min(selector.train_rows, limits.rows[0])
        selector.validation_rows = min(selector.validation_rows, limits.rows[1])
        selector.folds = 1 if selector.folds == "auto" else selector.folds


def _named(key: str, chosen: Sequence[int | str], dataset: Dataset) -> list[str]:
    """Return the features' names. A number is an id: a position in the user's file, as reports show it."""
    names = list(dataset.features.columns)
    by_id = dict(zip(dataset.feature_ids, names, strict=True))
    for feature in chosen:
        if isinstance(feature, int) and feature not in by_id:
            raise QsiftError(f"selection.{key}: no feature has the id {feature}. Ids count the file's columns from 0.")
    wanted = list(dict.fromkeys(by_id[feature] if isinstance(feature, int) else feature for feature in chosen))
    return [names[position] for position in locate(wanted, names, f"selection.{key}", dataset.name)]


def _fit_arguments(dataset: Dataset, split: Split) -> dict[str, Any]:
    if dataset.labels is None:
        raise QsiftError("dataset.label: `select` needs labels. Name their column, or use `train`, which needs none.")
    if not len(split.validation):
        raise QsiftError("dataset.split: `select` needs validation rows. Use dataset.split.method=stratified.")
    return {
        "X": dataset.features.iloc[split.train],
        "y": dataset.labels[split.train],
        "X_val": dataset.features.iloc[split.validation],
        "y_val": dataset.labels[split.validation],
        "groups": split.groups[np.r_[split.train, split.validation]],
        "prevalence": dataset.prevalence,
        "may_be_missing": dataset.may_be_missing,
    }


def _described(plan: Plan) -> str:
    line = f"Up to {plan.candidates:,} candidates from {plan.features} features"
    if plan.resumed:
        line += f", resuming after {plan.resumed:,}"
    if plan.seconds is not None:
        duration = f"{max(plan.seconds, 1):.0f} s" if plan.seconds < 120 else timedelta(seconds=round(plan.seconds))
        line += f": about {duration} on {plan.workers} {'worker' if plan.workers == 1 else 'workers'}"
    return line


def _report_search(outcome: Outcome, selector: QuantumFeatureSelector, dataset: Dataset, folder: Path) -> None:
    ids, names = dataset.feature_ids, list(dataset.features.columns)
    chosen = {"ids": [ids[column] for column in selector.selected_], "names": list(selector.encoder_.names)}
    (folder / "selected_features.json").write_text(json.dumps(chosen, indent=2) + "\n")
    selector.write_candidates(folder / "candidates.parquet", ids, names)
    selection_plots.steps_figure(selector, ids, names).savefig(folder / "steps.png")
    selection_plots.importance_figure(selector, ids, names).savefig(folder / "importance.png")
    selection_plots.pairs_figure(selector, ids, names).savefig(folder / "pairs.png")
    selection_plots.circuit_figure(selector.scorer_, selector.encoder_.names).savefig(folder / "circuit.png")
    outcome.history = selector.steps_.set_index("size")["kpi"].rename("val_kpi")
    outcome.history.to_csv(folder / "steps.csv")

    outcome.tags["selected_features"] = ", ".join(
        f"{name} ({number})" for number, name in zip(*chosen.values(), strict=True)
    )
    outcome.metrics |= {
        "candidates_evaluated": selector.n_candidates_,
        "candidates_resumed": selector.resumed_candidates_,
        "features_selected": len(selector.selected_),
        "bandwidth": selector.bandwidth_,
        "C": selector.C_,
    }
    resumed = f" ({selector.resumed_candidates_:,} from an earlier attempt)" if selector.resumed_candidates_ else ""
    outcome.summary["Search"] = (
        f"{selector.n_candidates_:,} candidates{resumed} in {outcome.metrics['fit_seconds']:.1f} s; "
        f"bandwidth {selector.bandwidth_:g}, C {selector.C_:g}"
    )
    if selector.n_unconverged_:
        outcome.summary["Search"] += f"; {selector.n_unconverged_:,} did not converge and were passed over"
    outcome.summary["Selected (id)"] = outcome.tags["selected_features"]
