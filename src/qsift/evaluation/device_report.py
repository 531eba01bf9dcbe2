"""Judging a trained model by a device's scores, beside its exact ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.backends.chips import gate_counts
from qsift.backends.device import Device
from qsift.backends.programs import Program, program_of
from qsift.backends.readings import Readings
from qsift.backends.threshold import boundary_inputs, device_threshold
from qsift.data.dataset import Dataset
from qsift.evaluation.device_plots import device_figure
from qsift.evaluation.metrics import Curve, Flags, Floats, decision_metrics, has_both_classes
from qsift.evaluation.report import Method, report_test
from qsift.jobs.protocol import Outcome

_HEADINGS = {
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "recall": "recall",
    "false_positive_rate": "FPR",
    "threshold": "threshold",
    "error": "RMS error",
}


@dataclass(frozen=True)
class Rows:
    """Encoded rows: the test rows, and the rows that set the model's threshold with their labels."""

    test: Floats
    calibration: Floats
    anomalous: Flags


def report_device(
    device: Device,
    encoded: Rows,
    outcome: Outcome,
    dataset: Dataset,
    rows: np.ndarray,
    methods: Mapping[str, Method],
    seed: int,
    folder: Path,
) -> None:
    """Do what `report_test` does, with the device's scores and threshold on the test rows that it can afford."""
    model, (own, *_) = outcome.model, methods
    program = program_of(model.scorer, device.config.bases)
    every = np.zeros(len(rows), bool) if dataset.labels is None else dataset.labels[rows]
    prevalence = dataset.prevalence or float(every.mean())
    count = device.test_rows(program, len(rows))
    chosen = sample_rows(every, count, seed)
    labels = every[chosen]

    normal = encoded.calibration[~encoded.anomalous]
    normal = normal[sample_rows(np.zeros(len(normal), bool), max(1, count // 2), seed)]
    alarms = int(np.sum(model.scorer.scores(normal) > model.threshold))
    boundary = boundary_inputs(
        program, program.inputs(encoded.calibration), model.threshold, device.boundary_rows, seed
    )
    inputs = np.vstack([program.inputs(np.vstack([encoded.test[chosen], normal])), boundary])
    readings = device.read(program, inputs, compare=True)

    scores, thresholds = pd.DataFrame({"exact": methods[own].scores[chosen]}), {"exact": model.threshold}
    for name, values in readings.scores.items():
        scores[name], of_normal, of_boundary = np.split(values, [count, count + len(normal)])
        thresholds[name] = device_threshold(of_boundary, of_normal, alarms)
    final = scores.columns[-1]

    judged = Outcome(replace(model, threshold=thresholds[final]))
    others = {name: replace(method, scores=method.scores[chosen]) for name, method in methods.items()}
    methods_here = {
        f"{own}, {final}": replace(methods[own], scores=scores[final].to_numpy()),
        f"{own}, exact": others.pop(own),
    }
    report_test(judged, replace(dataset, prevalence=prevalence), rows[chosen], methods_here | others, seed, folder)
    # Each class was sampled at its own rate, which the share of flagged rows has to undo.
    flagged = scores[final].to_numpy() > thresholds[final]
    rate = sum(np.mean(every == kind) * flagged[labels == kind].mean() for kind in np.unique(labels))
    outcome.metrics |= judged.metrics | {
        "test_flagged_rate": float(rate),
        "threshold": model.threshold,
        "device_threshold": thresholds[final],
        "device_test_rows": count,
    }
    if has_both_classes(every):
        whole = Curve.of(every, methods[own].scores, prevalence)
        outcome.metrics |= {"full_test_roc_auc": whole.roc_auc, "full_test_average_precision": whole.average_precision}

    table = _comparison(scores, thresholds, labels, prevalence)
    outcome.metrics |= {
        f"{name}_test_{key}": value for (name, key), value in table.drop(columns="threshold").stack().items()
    }
    table.to_csv(folder / "device_comparison.csv")
    known = {} if dataset.labels is None else {"anomalous": labels}
    scores.assign(**known).set_axis(pd.Index(rows[chosen], name="row")).to_csv(folder / "device_scores.csv")
    title = f"{count:,} test rows on {device.name}, {device.config.shots:,} shots"
    device_figure(scores, thresholds, labels, title).savefig(folder / "device_comparison.png")
    _record_device(outcome, device, program, readings, folder)
    outcome.summary["Scores"] = (
        table.rename(columns=_HEADINGS).rename_axis(None).to_string(float_format="{:.4f}".format)
    )
    sample = f"all {count:,} test rows"
    if count < len(rows):
        sample = f"{count:,} of {len(rows):,} test rows, drawn at random" + " in each class" * bool(labels.any())
    outcome.summary["Source"] = (
        f"test_* and the lines below use the {final} scores of {sample}.\nTheir threshold is set on the device from "
        f"{len(normal):,} other normal rows. val_* and the logged model are exact."
    )
    if count < len(rows) and has_both_classes(labels) and (~labels).sum() * prevalence < 1:
        outcome.summary["Source"] += (
            f"\n{(~labels).sum():,} normal rows cannot show rare false alarms, so AP and precision may be too high: "
            f"on all test rows the exact AP is {outcome.metrics['full_test_average_precision']:.3f}."
        )
    outcome.summary |= judged.summary
    outcome.cleanups.append(device.forget)


def sample_rows(anomalous: Flags, count: int, seed: int) -> np.ndarray:
    """Return the positions of ``count`` random rows, as evenly split between the classes as they allow.

    Scores play no part, and a larger sample holds every smaller one, so more rows never waste paid ones.
    """
    order = np.random.default_rng([seed, 8]).permutation(len(anomalous))
    shuffled = anomalous[order]
    rank_in_class = np.where(shuffled, shuffled.cumsum(), (~shuffled).cumsum())
    return np.sort(order[np.argsort(rank_in_class, kind="stable")[:count]])


def describe_device(device: Device, program: Program, readings: Readings) -> str:
    """Say what ran where."""
    line = device.name
    if device.chip:
        line += f", calibrated {device.chip.calibrated[:10]}, qubits {', '.join(map(str, readings.qubits))}"
    line += "\ndepth {depth:,}, {two_qubit_gates:,} two-qubit gates; ".format(**gate_counts(readings.circuit))
    line += f"{device.config.shots:,} shots"
    if (bases := len(program.observable.bases)) > 1 or not program.observable.whole:
        line += f" in {bases} bases"
    if not program.observable.whole:
        line += f" of {3**program.circuit.num_qubits:,} (backend.bases)"
    return f"{line}\n{readings.warning}" if readings.warning else line


def _comparison(
    scores: pd.DataFrame, thresholds: Mapping[str, float], labels: Flags, prevalence: float
) -> pd.DataFrame:
    table = {}
    for name, threshold in thresholds.items():
        values, figures = scores[name].to_numpy(), {}
        if has_both_classes(labels):
            curve, decisions = (
                Curve.of(labels, values, prevalence),
                decision_metrics(labels, values > threshold, prevalence),
            )
            figures = {"roc_auc": curve.roc_auc, "average_precision": curve.average_precision}
            figures |= {key: decisions[key] for key in ("recall", "false_positive_rate")}
        table[name] = figures | {"threshold": threshold, "error": np.sqrt(np.mean((values - scores["exact"]) ** 2))}
    return pd.DataFrame(table).T.rename_axis("scores")


def _record_device(outcome: Outcome, device: Device, program: Program, readings: Readings, folder: Path) -> None:
    outcome.summary["Device"] = describe_device(device, program, readings)
    outcome.tags["device.name"] = device.chip.name if device.chip else "ideal"
    if device.chip:
        qubits = ", ".join(map(str, readings.qubits))
        outcome.tags |= {"device.calibrated": device.chip.calibrated, "device.qubits": qubits}
    counts = gate_counts(readings.circuit) | {"bases": len(program.observable.bases)}
    outcome.metrics |= {f"device_{key}": value for key, value in counts.items()}
    if len(jobs := device.jobs()):
        jobs.to_csv(folder / "device_jobs.csv", index=False)
        outcome.metrics |= {f"device_{key}": float(jobs[key].sum()) for key in ("estimated_seconds", "used_seconds")}
