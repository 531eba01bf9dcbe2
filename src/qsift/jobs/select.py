"""The ``select`` job: run QFIS on training and validation rows, then judge its winner on test rows."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qsift.backends.registry import open_device
from qsift.config.compute import DaskConfig
from qsift.config.jobs import SelectConfig
from qsift.config.selection import estimator_arguments
from qsift.data.dataset import Dataset
from qsift.data.names import locate
from qsift.data.split import Split
from qsift.errors import QsiftError
from qsift.evaluation import selection_plots
from qsift.evaluation.report import Method, report_test, report_validation
from qsift.evaluation.selection_baselines import baseline_scores
from qsift.files import cache_dir
from qsift.jobs.origin import split_rows
from qsift.jobs.protocol import MODEL_FOLDER, Monitor, Outcome
from qsift.models.model import Model
from qsift.models.storage import write_model
from qsift.selection.estimator import QuantumFeatureSelector
from qsift.selection.events import Plan, Progress, Step

if TYPE_CHECKING:
    from qsift.backends.device import Device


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
    with open_device(config, said) as device, _selector(config, dataset, split, device) as selector:
        planned = selector.plan(**rows)
        if device:
            device.approve(planned, selector)
    return "\n".join([*said, _described(planned)])


def select(config: SelectConfig, dataset: Dataset, monitor: Monitor, folder: Path) -> Outcome:
    """Run the job and write its files into ``folder``."""
    with open_device(config, monitor) as device:
        return _select(config, dataset, monitor, folder, device)


def _select(config: SelectConfig, dataset: Dataset, monitor: Monitor, folder: Path, device: "Device | None") -> Outcome:
    split, origin = split_rows(config, dataset)
    rows = _fit_arguments(dataset, split)

    def on_event(event: Plan | Progress | Step) -> None:
        if isinstance(event, Plan):
            monitor.say(_described(event))
            if device:
                device.approve(event, selector)
        elif isinstance(event, Progress):
            monitor.progress("Searching", event.done, event.total)
        else:
            monitor.measure({"val_kpi": event.kpi}, event.size)

    with _selector(config, dataset, split, device) as selector:
        started = time.perf_counter()
        selector.fit(**rows, callback=on_event)
        seconds = time.perf_counter() - started
    if device:
        device.rest()
    monitor.progress("Searching", selector.n_candidates_, selector.n_candidates_)
    model = Model(selector.encoder_, selector.scorer_, float(selector.threshold_), origin)
    write_model(model, folder / MODEL_FOLDER)

    outcome = Outcome(model, {"fit_seconds": seconds})
    report_validation(outcome, dataset, split.validation, selector.validation_labels_, selector.validation_scores_)
    test = dataset.features.iloc[split.test]
    methods = {"QFIS quantum SVM": Method(model.predict(test)["score"].to_numpy(), model.columns)}
    with ThreadPoolExecutor(1) as pool:  # The baselines release the GIL, so the plots are drawn meanwhile.
        reporting = pool.submit(_report_search, outcome, selector, dataset, folder)
        if config.baselines:
            X, y, X_val, y_val = (rows[key] for key in ("X", "y", "X_val", "y_val"))
            found = baseline_scores(selector, X, y, X_val, y_val, test, prevalence=dataset.prevalence, seed=config.seed)
            methods |= {name: Method(each.scores, each.features) for name, each in found.items()}
        reporting.result()
    if device:
        from qsift.evaluation.device_report import Rows, report_device

        known = Rows(model.encoder.transform(test), model.encoder.transform(rows["X_val"]), rows["y_val"])
        report_device(device, known, outcome, dataset, split.test, methods, config.seed, folder)
    else:
        report_test(outcome, dataset, split.test, methods, config.seed, folder)
    outcome.cleanups.append(selector.clear_journal)
    return outcome


@contextmanager
def _selector(
    config: SelectConfig, dataset: Dataset, split: Split, device: "Device | None"
) -> Iterator[QuantumFeatureSelector]:
    arguments = estimator_arguments(config.circuit, config.selection)
    arguments |= {key: _named(key, arguments[key], dataset) for key in ("include", "exclude")}
    arguments["journal"] = cache_dir("journals")
    if split.method == "time" and arguments["folds"] == "auto":  # Folds would train on the future.
        arguments["folds"] = 1
    if device:
        arguments = device.fit_search(arguments, dataset.features.shape[1] - len(arguments["exclude"]), len(split.test))
    with ExitStack() as stack:
        if isinstance(compute := config.compute, DaskConfig):
            if "executor" in arguments:
                raise QsiftError("compute: a search on an IBM device is sent from this process. Use compute=cpu.")
            from qsift.selection.cluster import open_cluster

            arguments["executor"] = stack.enter_context(open_cluster(compute.address, compute.workers, compute.timeout))
        else:
            arguments["n_jobs"] = compute.workers or -1
        yield QuantumFeatureSelector(**arguments, random_state=config.seed)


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
        line += f": about {duration} on {plan.workers} worker{'s' * (plan.workers > 1)}"
    return line


def _report_search(outcome: Outcome, selector: QuantumFeatureSelector, dataset: Dataset, folder: Path) -> None:
    ids, names = dataset.feature_ids, list(dataset.features.columns)
    chosen = {"ids": [ids[column] for column in selector.selected_], "names": list(outcome.model.columns)}
    (folder / "selected_features.json").write_text(json.dumps(chosen, indent=2) + "\n")
    selector.write_candidates(folder / "candidates.parquet", ids, names)
    selection_plots.steps_figure(selector, ids, names).savefig(folder / "steps.png")
    selection_plots.importance_figure(selector, ids, names).savefig(folder / "importance.png")
    selection_plots.pairs_figure(selector, ids, names).savefig(folder / "pairs.png")
    selection_plots.circuit_figure(selector.scorer_, outcome.model.columns).savefig(folder / "circuit.png")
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
