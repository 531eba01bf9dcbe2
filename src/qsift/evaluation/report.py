"""Judging a trained model on validation and test rows, the same way for both jobs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.data.dataset import Dataset
from qsift.data.output import write_chunks
from qsift.evaluation import plots
from qsift.evaluation.metrics import Curve, Flags, Floats, decision_metrics, has_both_classes
from qsift.jobs.protocol import Outcome


@dataclass(frozen=True)
class Method:
    """One method's scores of the test rows, and the features it used (none means all)."""

    scores: Floats
    features: Sequence[str] = ()


def report_validation(outcome: Outcome, dataset: Dataset, rows: np.ndarray, labels: Flags, scores: Floats) -> None:
    """Add the figures that rank runs, and a digest that tells which runs they can be compared between."""
    if not has_both_classes(labels):
        return
    curve = Curve.of(labels, scores, dataset.prevalence)
    outcome.metrics |= {"val_roc_auc": curve.roc_auc, "val_average_precision": curve.average_precision}
    identity = f"{dataset.digest} {curve.prevalence}".encode() + rows.tobytes() + labels.tobytes()
    outcome.tags["validation_digest"] = hashlib.sha256(identity).hexdigest()[:32]


def report_test(
    outcome: Outcome,
    dataset: Dataset,
    rows: np.ndarray,
    methods: Mapping[str, Method],
    seed: int,
    folder: Path,
) -> None:
    """Add the test metrics and write their artifacts. The first of ``methods`` is the job's own."""
    own, *others = methods
    labels = None if dataset.labels is None else dataset.labels[rows]
    flagged = outcome.model.decide(methods[own].scores)["is_anomaly"].to_numpy()
    plots.scores_figure(methods[own].scores, labels, outcome.model.threshold).savefig(folder / "scores.png")
    outcome.metrics |= {"threshold": outcome.model.threshold, "test_flagged_rate": float(flagged.mean())}
    if labels is None or not has_both_classes(labels):
        outcome.summary["Test"] = (
            f"flags {flagged.mean():.2%} of {len(rows):,} rows. Without labelled anomalies there is no "
            "ROC AUC, average precision, precision, recall or comparison with baselines."
        )
        return

    curves = {name: Curve.of(labels, method.scores, dataset.prevalence) for name, method in methods.items()}
    areas = {name: _areas(curve, seed) for name, curve in curves.items()}
    prevalence = curves[own].prevalence
    test = areas[own] | decision_metrics(labels, flagged, prevalence)
    outcome.metrics |= {f"test_{key}": value for key, value in test.items()}

    table = pd.DataFrame(
        {"method": name, **areas[name], "features": ", ".join(method.features) or "all"}
        for name, method in methods.items()
    )
    _write_comparison(curves, table, folder)
    outcome.summary["Test"] = (
        "ROC AUC {roc_auc:.4f} ({roc_auc_low:.4f} to {roc_auc_high:.4f}), average precision "
        "{average_precision:.3f} ({average_precision_low:.3f} to {average_precision_high:.3f})".format(**test)
    )
    outcome.summary["Threshold"] = (
        "recall {recall:.3f}, false-positive rate {false_positive_rate:.4f}, precision {precision:.3f}".format(**test)
        + f" at {prevalence:.2%} prevalence"
    )
    if others:
        width = max(map(len, others))
        outcome.summary["Baselines"] = "\n".join(
            f"{name:{width}}  AUC {areas[name]['roc_auc']:.4f}  AP {areas[name]['average_precision']:.3f}"
            for name in others
        )


def _areas(curve: Curve, seed: int) -> dict[str, float]:
    areas: dict[str, float] = {}
    for key, (low, high) in zip(("roc_auc", "average_precision"), curve.intervals(seed), strict=True):
        areas |= {key: getattr(curve, key), f"{key}_low": float(low), f"{key}_high": float(high)}
    return areas


def _write_comparison(curves: Mapping[str, Curve], table: pd.DataFrame, folder: Path) -> None:
    rocs = {
        name: pd.DataFrame(
            {
                "fpr": np.r_[0, curve.false_positive_rate],
                "tpr": np.r_[0, curve.recall],
                "threshold": np.r_[np.inf, curve.thresholds],
            }
        )
        for name, curve in curves.items()
    }
    name, own = next(iter(curves.items()))
    rocs[name].to_csv(folder / "roc.csv", index=False)
    pd.DataFrame({"recall": own.recall, "precision": own.precision, "threshold": own.thresholds}).to_csv(
        folder / "precision_recall.csv", index=False
    )
    write_chunks(folder / "baselines.csv", [table])
    plots.roc_figure(rocs, "ROC on test rows").savefig(folder / "roc.png")
    plots.precision_recall_figure(curves).savefig(folder / "precision_recall.png")
    if len(curves) > 1:
        plots.comparison_figure(table).savefig(folder / "baselines.png")
