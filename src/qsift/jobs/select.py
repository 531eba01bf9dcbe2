"""The ``select`` job: run QFIS on training and validation rows, then judge its winner on test rows."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from qsift.backends.interface import Backend, EncodedRows, SearchLimits
from qsift.backends.registry import open_backend
from qsift.config.jobs import SelectConfig
from qsift.config.selection import estimator_arguments
from qsift.data.dataset import Dataset
from qsift.data.images.pixels import PixelEncoder
from qsift.data.names import locate, quote
from qsift.data.split import Split
from qsift.errors import QsiftError, counted
from qsift.evaluation.comparison import Method
from qsift.evaluation.kernel_report import report_kernel
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.selection_baselines import baseline_scores
from qsift.evaluation.selection_report import kpi_history, report_search
from qsift.files import cache_dir
from qsift.jobs.judge import Evidence, judge
from qsift.jobs.origin import split_rows
from qsift.jobs.verify import verify_kernel
from qsift.kernels.classes import checked_weights
from qsift.kernels.solvers.smooth_sets import warm_up
from qsift.models.model import Model
from qsift.models.storage import MODEL_FOLDER, write_model
from qsift.monitor import Monitor
from qsift.rules import MAX_QUBITS
from qsift.selection.compute import open_executor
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


def load_libraries(config: SelectConfig) -> None:
    """Load the compiled code of the search beforehand, or on a first run compile it."""
    if config.selection.loss != "hinge":
        warm_up()


def plan(config: SelectConfig, dataset: Dataset) -> str:
    """Say what the search would cost, without running it."""
    split, _ = split_rows(config, dataset)
    rows = _fit_arguments(config, dataset, split)
    said = _Transcript()
    with open_backend(config, said) as backend, _selector(config, dataset, split, backend) as selector:
        planned = selector.plan(**rows)
        backend.approve(planned, selector)
    return "\n".join([*said, _described(planned)])


def select(config: SelectConfig, dataset: Dataset, backend: Backend, monitor: Monitor, folder: Path) -> Outcome:
    """Run the job and write its files into ``folder``."""
    split, origin = split_rows(config, dataset)
    rows = _fit_arguments(config, dataset, split)

    def on_event(event: Plan | Progress | Step) -> None:
        if isinstance(event, Plan):
            monitor.say(_described(event))
            backend.approve(event, selector)
        elif isinstance(event, Progress):
            monitor.progress("Searching", event.done, event.total)
        else:
            monitor.say(_step_line(event, list(dataset.features.columns), selector.scoring))

    with _selector(config, dataset, split, backend) as selector:
        started = time.perf_counter()
        selector.fit(**rows, callback=on_event)
        seconds = time.perf_counter() - started
    backend.release()
    monitor.progress("Searching", selector.n_candidates_, selector.n_candidates_)
    for size, kpi in kpi_history(selector).to_dict().items():
        monitor.measure({"val_kpi": kpi}, size)
    # The model of a table takes its selected columns, and that of images takes whole images.
    encoder = PixelEncoder(dataset.images, tuple(selector.selected_.tolist())) if dataset.images else selector.encoder_
    model = Model(dataset.for_raw_rows(encoder), selector.scorer_, float(selector.threshold_), origin)
    write_model(model, folder / MODEL_FOLDER)

    outcome = Outcome(model, {"fit_seconds": seconds})
    test = dataset.features.iloc[split.test]
    encoded = EncodedRows(selector.encoder_.transform(test), selector.encoder_.transform(rows["X_val"]), rows["y_val"])
    scores = model.scorer.scores(encoded.test)
    methods = {"QFIS quantum SVM": Method(scores, selector.encoder_.names)}
    # The baselines release the GIL, so the plots are drawn meanwhile. More BLAS threads would change the last digits.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        reports = [
            pool.submit(report_search, outcome, selector, dataset, folder),
            pool.submit(report_kernel, outcome, selector.scorer_, encoded.calibration, encoded.anomalous, folder),
        ]
        if config.baselines:
            methods |= baseline_scores(selector, rows, test, scores, config.seed)
        for report in reports:
            report.result()
    if config.verify:
        verify_kernel(outcome, selector, selector.scorer_.kernel, selector.scorer_.angles(encoded.test))
    judge(outcome, Evidence(dataset, split, selector.validation_scores_, methods, encoded), backend, config, folder)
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
    features = min(selector.max_features or MAX_QUBITS, dataset.features.shape[1] - len(selector.exclude))
    projected = selector.kernel == "projected"
    _limit(selector, backend.search_limits(features, len(selector.include), len(split.test), projected))

    compute = config.compute
    selector.n_jobs = compute.workers or -1
    if selector.evaluator and compute.gpu:
        raise QsiftError("compute: a GPU runs the exact kernel alone. Use backend.search=exact, or compute=cpu.")
    if selector.evaluator and selector.evaluator.metered:
        if compute.name != "cpu":
            raise QsiftError("compute: a search on an IBM device is sent from this process. Use compute=cpu.")
        # Paid jobs go out from this thread, and their ledger takes the journal's place.
        yield selector.set_params(executor=ThreadExecutor(1))
        return
    with open_executor(compute, selector.loss) as executor:
        yield selector.set_params(executor=executor, journal=cache_dir("journals"))


def _limit(selector: QuantumFeatureSelector, limits: SearchLimits) -> None:
    selector.max_features = min(selector.max_features or MAX_QUBITS, max(1, limits.features))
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


def _fit_arguments(config: SelectConfig, dataset: Dataset, split: Split) -> dict[str, Any]:
    if dataset.labels is None:
        raise QsiftError("dataset.label: `select` needs labels. Name their column, or use `train`, which needs none.")
    if not len(split.validation):
        raise QsiftError("dataset.split: `select` needs validation rows. Use dataset.split.method=stratified.")
    fitted = np.r_[split.train, split.validation]
    return {
        "X": dataset.features.iloc[split.train],
        "y": dataset.labels[split.train],
        "X_val": dataset.features.iloc[split.validation],
        "y_val": dataset.labels[split.validation],
        "groups": split.groups[fitted],
        "row_weights": _row_weights(config.selection.weight_column, dataset, fitted),
        "prevalence": dataset.prevalence,
        "may_be_missing": dataset.may_be_missing,
    }


def _row_weights(name: str | None, dataset: Dataset, rows: np.ndarray) -> np.ndarray | None:
    if name is None:
        return None
    (position,) = locate([name], list(dataset.features.columns), "selection.weight_column", dataset.name)
    column = dataset.features.iloc[rows, position]
    if column.dtype.kind not in "fiub":
        raise QsiftError(f"selection.weight_column: {quote(name)} does not hold numbers. Name a column that does.")
    assert dataset.labels is not None
    return checked_weights("selection.weight_column", column, dataset.labels[rows])


def _described(plan: Plan) -> str:
    line = f"Up to {counted(plan.candidates, 'candidate')} from {counted(plan.features, 'feature')}"
    if plan.start_features < plan.features:
        line += f", starting from a shortlist of {plan.start_features}"
    if plan.resumed:
        line += f", resuming after {plan.resumed:,}"
    if plan.seconds is not None:
        duration = f"{max(plan.seconds, 1):.0f} s" if plan.seconds < 120 else timedelta(seconds=round(plan.seconds))
        line += f": the search takes about {duration} on {counted(plan.workers, 'worker')}"
    if plan.wide_bytes:
        line += f", with up to {plan.wide_bytes / 1e9:.1f} GB for each"
    return line


def _step_line(step: Step, names: Sequence[str], kpi: str) -> str:
    listed = ", ".join(names[column] for column in step.features)
    line = f"Best set of {step.size}: {listed}; {kpi} {step.kpi:.4f}"
    return line if step.accepted else f"{line}, no clear gain"
