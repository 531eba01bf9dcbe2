"""The metrics, plots and summary lines of scored test rows."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.curves import Curve, has_both_classes
from qsift.data.output import write_chunks
from qsift.evaluation import plots
from qsift.evaluation.comparison import AREAS, Comparison
from qsift.evaluation.figures import save
from qsift.evaluation.metrics import decision_metrics
from qsift.evaluation.outcome import Outcome


def report_test(outcome: Outcome, comparison: Comparison, folder: Path) -> None:
    """Add the test metrics and write their artifacts."""
    rows, labels, methods = comparison.rows, comparison.labels, comparison.methods
    own, *others = methods
    _write_scores(comparison, folder)
    flagged = outcome.model.decide(methods[own].scores)["is_anomaly"].to_numpy()
    save(plots.scores_figure(methods[own].scores, labels, outcome.model.threshold), folder / "scores.png")
    outcome.metrics |= {"threshold": outcome.model.threshold, "test_flagged_rate": float(flagged.mean())}
    if labels is None or not has_both_classes(labels):
        outcome.summary["Test"] = (
            f"flags {flagged.mean():.2%} of {len(rows):,} rows. Without labelled anomalies there is no "
            "ROC AUC, average precision, precision, recall or comparison with baselines."
        )
        return

    curves, table = comparison.curves, comparison.table
    outcome.curve, prevalence = curves[own], curves[own].prevalence
    areas = table.loc[own].filter(regex=f"^({'|'.join(AREAS)})(_low|_high)?$")
    test = areas.to_dict() | decision_metrics(labels, flagged, prevalence)
    outcome.metrics |= {f"test_{key}": value for key, value in test.items()} | comparison.rival_metrics()
    # The classes count at the same prevalence as in the precision beside it.
    outcome.metrics["test_flagged_rate"] = prevalence * test["recall"] + (1 - prevalence) * test["false_positive_rate"]

    _write_comparison(curves, table.reset_index(), folder)
    auc, average_precision = _with_interval(test, "roc_auc", 4), _with_interval(test, "average_precision", 3)
    outcome.summary["Test"] = f"ROC AUC {auc}, average precision {average_precision}"
    outcome.summary["Threshold"] = (
        f"{outcome.model.threshold:.4g}, which on the test rows gives recall {test['recall']:.3f} and a false-positive "
        f"rate of {test['false_positive_rate']:.4f},\n"
        f"so precision {test['precision']:.3f} at {prevalence:.2%} prevalence"
    )
    if others:
        width = max(map(len, others))
        outcome.summary["Baselines"] = "\n".join(
            f"{name:{width}}  AUC {curves[name].roc_auc:.4f}  AP {curves[name].average_precision:.3f}"
            for name in others
        )
    outcome.summary["Verdict"] = comparison.verdict()


def _write_scores(comparison: Comparison, folder: Path) -> None:
    """Let users run tests of their own. ``row`` counts the rows of their file from 0."""
    known = {} if comparison.labels is None else {"label": comparison.labels}
    scores = {name: method.scores for name, method in comparison.methods.items()}
    write_chunks(folder / "test_scores.parquet", [pd.DataFrame({"row": comparison.rows, **known, **scores})])


def _with_interval(figures: Mapping[str, float], key: str, digits: int) -> str:
    text = f"{figures[key]:.{digits}f}"
    if f"{key}_low" in figures:
        text += f" ({figures[f'{key}_low']:.{digits}f} to {figures[f'{key}_high']:.{digits}f})"
    return text


def _write_comparison(curves: Mapping[str, Curve], table: pd.DataFrame, folder: Path) -> None:
    own = next(iter(curves.values()))
    fpr, tpr, thresholds = np.r_[0, own.false_positive_rate], np.r_[0, own.recall], np.r_[np.inf, own.thresholds]
    write_chunks(folder / "roc.csv", [pd.DataFrame({"fpr": fpr, "tpr": tpr, "threshold": thresholds})])
    steps = pd.DataFrame({"recall": own.recall, "precision": own.precision, "threshold": own.thresholds})
    write_chunks(folder / "precision_recall.csv", [steps])
    write_chunks(folder / "baselines.csv", [table])
    save(plots.roc_figure(curves, "ROC on test rows"), folder / "roc.png")
    save(plots.precision_recall_figure(curves), folder / "precision_recall.png")
    if len(curves) > 1:
        save(plots.comparison_figure(table), folder / "baselines.png")
