"""The metrics, plots and summary lines of scored test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.curves import Curve, Flags, Floats, has_both_classes
from qsift.data.output import write_chunks
from qsift.evaluation import plots
from qsift.evaluation.metrics import decision_metrics, intervals
from qsift.evaluation.outcome import Outcome


@dataclass(frozen=True)
class Method:
    """One method's scores of the test rows, and the features it used (none means all)."""

    scores: Floats
    features: Sequence[str] = ()


@dataclass(frozen=True)
class Comparison:
    """The test rows' positions and labels, and each method's scores of them. The first method is the job's own."""

    rows: np.ndarray
    labels: Flags | None
    prevalence: float | None
    methods: Mapping[str, Method]
    seed: int


def report_test(outcome: Outcome, comparison: Comparison, folder: Path) -> None:
    """Add the test metrics and write their artifacts."""
    rows, labels, methods = comparison.rows, comparison.labels, comparison.methods
    own, *others = methods
    flagged = outcome.model.decide(methods[own].scores)["is_anomaly"].to_numpy()
    plots.scores_figure(methods[own].scores, labels, outcome.model.threshold).savefig(folder / "scores.png")
    outcome.metrics |= {"threshold": outcome.model.threshold, "test_flagged_rate": float(flagged.mean())}
    if labels is None or not has_both_classes(labels):
        outcome.summary["Test"] = (
            f"flags {flagged.mean():.2%} of {len(rows):,} rows. Without labelled anomalies there is no "
            "ROC AUC, average precision, precision, recall or comparison with baselines."
        )
        return

    curves = {name: Curve.of(labels, method.scores, comparison.prevalence) for name, method in methods.items()}
    areas = {name: _areas(curve, comparison.seed) for name, curve in curves.items()}
    outcome.curve, prevalence = curves[own], curves[own].prevalence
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
    for key, (low, high) in zip(("roc_auc", "average_precision"), intervals(curve, seed), strict=True):
        areas |= {key: getattr(curve, key), f"{key}_low": float(low), f"{key}_high": float(high)}
    return areas


def _write_comparison(curves: Mapping[str, Curve], table: pd.DataFrame, folder: Path) -> None:
    own = next(iter(curves.values()))
    fpr, tpr, thresholds = np.r_[0, own.false_positive_rate], np.r_[0, own.recall], np.r_[np.inf, own.thresholds]
    pd.DataFrame({"fpr": fpr, "tpr": tpr, "threshold": thresholds}).to_csv(folder / "roc.csv", index=False)
    pd.DataFrame({"recall": own.recall, "precision": own.precision, "threshold": own.thresholds}).to_csv(
        folder / "precision_recall.csv", index=False
    )
    write_chunks(folder / "baselines.csv", [table])
    plots.roc_figure(curves, "ROC on test rows").savefig(folder / "roc.png")
    plots.precision_recall_figure(curves).savefig(folder / "precision_recall.png")
    if len(curves) > 1:
        plots.comparison_figure(table).savefig(folder / "baselines.png")
