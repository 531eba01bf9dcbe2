"""Judging a trained model by a device's scores, beside its exact ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsift.backends.chips import gate_counts
from qsift.backends.interface import EncodedRows
from qsift.backends.readings import Readings
from qsift.backends.threshold import boundary_inputs, device_threshold
from qsift.circuits.programs import DeviceProgram
from qsift.config.backend import AerConfig
from qsift.curves import Curve, Flags, Floats, has_both_classes
from qsift.evaluation.comparison import Comparison, Method
from qsift.evaluation.device_plots import device_figure
from qsift.evaluation.figures import save
from qsift.evaluation.metrics import decision_metrics
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.report import report_test
from qsift.streams import Stream

if TYPE_CHECKING:
    from qsift.backends.device import Device

_HEADINGS = {
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "recall": "recall",
    "false_positive_rate": "FPR",
    "threshold": "threshold",
    "error": "RMS error",
}


def report_device(
    device: "Device", outcome: Outcome, comparison: Comparison, encoded: EncodedRows, folder: Path
) -> None:
    """Do what `report_test` does, with the device's scores and threshold on the test rows that it can afford."""
    model, rows, methods, seed = outcome.model, comparison.rows, comparison.methods, comparison.seed
    own, program = next(iter(methods)), device.program(model)
    all_labels = np.zeros(len(rows), bool) if comparison.labels is None else comparison.labels
    prevalence = comparison.prevalence or float(all_labels.mean())
    count = device.test_rows(program, len(rows))
    chosen = sample_rows(all_labels, count, seed)
    labels = all_labels[chosen]

    normal = encoded.calibration[~encoded.anomalous]
    normal = normal[sample_rows(np.zeros(len(normal), bool), max(1, count // 2), seed)]
    exact_flags = int(np.sum(model.scorer.scores(normal) > model.threshold))
    boundary = boundary_inputs(
        program, program.inputs(encoded.calibration), model.threshold, device.boundary_rows, seed
    )
    inputs = np.vstack([program.inputs(np.vstack([encoded.test[chosen], normal])), boundary])
    readings = device.read(program, inputs, compare=True)

    scores, thresholds = pd.DataFrame({"exact": methods[own].scores[chosen]}), {"exact": model.threshold}
    for name, values in readings.scores.items():
        scores[name], of_normal, of_boundary = np.split(values, [count, count + len(normal)])
        thresholds[name] = device_threshold(of_boundary, of_normal, exact_flags)
    final = scores.columns[-1]

    judged = Outcome(replace(model, threshold=thresholds[final]))
    others = {name: replace(method, scores=method.scores[chosen]) for name, method in methods.items()}
    methods_here = {
        f"{own}, {final}": replace(methods[own], scores=scores[final].to_numpy()),
        f"{own}, exact": replace(others.pop(own), classical=False),
    }
    known = None if comparison.labels is None else labels
    sample = Comparison(rows[chosen], known, comparison.groups[chosen], prevalence, methods_here | others, seed)
    report_test(judged, sample, folder)
    outcome.curve = judged.curve
    if outcome.validation and isinstance(device.config, AerConfig):
        outcome.validation = partial(_validate, device, program, outcome.validation(), encoded.calibration)
    else:  # On IBM's devices more rows would cost money, and the exact scores would not say how the device does.
        outcome.validation = None
    outcome.metrics |= judged.metrics | {
        "threshold": model.threshold,
        "device_threshold": thresholds[final],
        "device_test_rows": count,
    }
    if has_both_classes(all_labels):
        whole = Curve.of(all_labels, methods[own].scores, prevalence)
        outcome.metrics |= {"full_test_roc_auc": whole.roc_auc, "full_test_average_precision": whole.average_precision}

    table = _comparison(scores, thresholds, labels, prevalence)
    outcome.metrics |= {
        f"{name}_test_{key}": value for (name, key), value in table.drop(columns="threshold").stack().items()
    }
    table.to_csv(folder / "device_comparison.csv")
    listed = scores if known is None else scores.assign(anomalous=known)
    listed.set_axis(pd.Index(rows[chosen], name="row")).to_csv(folder / "device_scores.csv")
    title = f"{count:,} test rows on {device.name}, {device.config.shots:,} shots"
    save(device_figure(scores, thresholds, labels, title), folder / "device_comparison.png")
    _record_device(outcome, device, program, readings, folder)
    outcome.summary["Scores"] = (
        table.rename(columns=_HEADINGS).rename_axis(None).to_string(float_format="{:.4f}".format)
    )
    outcome.summary["Source"] = _source(final, labels, len(rows), len(normal))
    if count < len(rows) and has_both_classes(labels) and (~labels).sum() * prevalence < 1:
        outcome.summary["Source"] += (
            f"\n{(~labels).sum():,} normal rows cannot show rare false alarms, so AP and precision may be too high: "
            f"on all test rows the exact AP is {outcome.metrics['full_test_average_precision']:.3f}."
        )
    outcome.summary |= judged.summary


def _source(kind: str, labels: Flags, test_rows: int, threshold_rows: int) -> str:
    """Say which scores of which rows the test figures come from."""
    rows = f"all {test_rows:,} test rows"
    if len(labels) < test_rows:
        rows = f"{len(labels):,} of {test_rows:,} test rows, drawn at random"
        rows += " in each class" if labels.any() else ""
    return (
        f"test_* and the lines below use the {kind} scores of {rows}.\nTheir threshold is set on the device from "
        f"{threshold_rows:,} other normal rows. val_* and the logged model are exact."
    )


def _validate(device: "Device", program: DeviceProgram, exact: Comparison, encoded: Floats) -> Comparison:
    """Return the device's scores of the validation rows, or of as many as it would take of test rows."""
    assert exact.labels is not None
    chosen = sample_rows(exact.labels, device.test_rows(program, len(encoded)), exact.seed)
    *_, scores = device.read(program, program.inputs(encoded[chosen]), compare=False).scores.values()
    prevalence = exact.prevalence or float(exact.labels.mean())
    methods = {device.name: Method(scores)}
    return Comparison(exact.rows[chosen], exact.labels[chosen], exact.groups[chosen], prevalence, methods, exact.seed)


def sample_rows(anomalous: Flags, count: int, seed: int) -> np.ndarray:
    """Return the positions of ``count`` random rows, as evenly split between the classes as they allow.

    Scores play no part, and a larger sample holds every smaller one, so more rows never waste paid ones.
    """
    order = Stream.DEVICE_ROWS.of(seed).permutation(len(anomalous))
    shuffled = anomalous[order]
    rank_in_class = np.where(shuffled, shuffled.cumsum(), (~shuffled).cumsum())
    return np.sort(order[np.argsort(rank_in_class, kind="stable")[:count]])


def _comparison(
    scores: pd.DataFrame, thresholds: Mapping[str, float], labels: Flags, prevalence: float
) -> pd.DataFrame:
    table = {}
    for name, threshold in thresholds.items():
        values, figures = scores[name].to_numpy(), {}
        if has_both_classes(labels):
            curve = Curve.of(labels, values, prevalence)
            decisions = decision_metrics(labels, values > threshold, prevalence)
            figures = {"roc_auc": curve.roc_auc, "average_precision": curve.average_precision}
            figures |= {key: decisions[key] for key in ("recall", "false_positive_rate")}
        table[name] = figures | {"threshold": threshold, "error": np.sqrt(np.mean((values - scores["exact"]) ** 2))}
    return pd.DataFrame(table).T.rename_axis("scores")


def _record_device(
    outcome: Outcome, device: "Device", program: DeviceProgram, readings: Readings, folder: Path
) -> None:
    outcome.summary["Device"] = device.describe(program, readings)
    outcome.tags["device.name"] = "own noise" if device.noisy else "ideal"
    if device.chip:
        outcome.tags["device.name"] = device.chip.name
        qubits = ", ".join(map(str, readings.qubits))
        outcome.tags |= {"device.calibrated": device.chip.calibrated, "device.qubits": qubits}
    counts = gate_counts(readings.circuit) | {"bases": len(program.observable.bases)}
    outcome.metrics |= {f"device_{key}": value for key, value in counts.items()}
    if len(jobs := device.jobs()):
        jobs.to_csv(folder / "device_jobs.csv", index=False)
        outcome.metrics["device_estimated_seconds"] = float(jobs["estimated_seconds"].sum())
        if jobs["used_seconds"].notna().all():  # a pending bill is not 0
            outcome.metrics["device_used_seconds"] = float(jobs["used_seconds"].sum())
