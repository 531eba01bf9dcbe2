"""The files, metrics and summary lines of a QFIS search."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.data.dataset import Dataset
from qsift.data.output import write_chunks
from qsift.errors import counted
from qsift.evaluation import selection_plots
from qsift.evaluation.circuit_plot import save_circuit
from qsift.evaluation.figures import save
from qsift.evaluation.outcome import Outcome
from qsift.selection.estimator import QuantumFeatureSelector


def kpi_history(selector: QuantumFeatureSelector) -> pd.Series:
    """Return the best accepted KPI of each set size, up to the selected set's."""
    steps = selector.steps_
    kept = steps[steps["accepted"] & (steps["size"] <= len(selector.selected_))]
    return kept.groupby("size")["kpi"].last().rename("val_kpi")


def report_search(outcome: Outcome, selector: QuantumFeatureSelector, dataset: Dataset, folder: Path) -> None:
    """Write the search's artifacts into ``folder``, and add its metrics and summary lines to ``outcome``."""
    ids, names = dataset.feature_ids, list(dataset.features.columns)
    chosen = {"ids": [ids[column] for column in selector.selected_], "names": list(selector.encoder_.names)}
    (folder / "selected_features.json").write_text(json.dumps(chosen, indent=2) + "\n")
    selector.write_candidates(folder / "candidates.parquet", ids, names)
    write_chunks(folder / "features.csv", [_feature_table(selector, dataset)])
    save(selection_plots.steps_figure(selector, ids, names), folder / "steps.png")
    save(selection_plots.importance_figure(selector, ids, names), folder / "importance.png")
    save(selection_plots.pairs_figure(selector, ids, names), folder / "pairs.png")
    save_circuit(selection_plots.circuit_drawing(selector.scorer_, selector.encoder_.names), folder)
    outcome.history = kpi_history(selector)
    outcome.history.to_csv(folder / "steps.csv")

    listed = (f"{names[column]} ({ids[column]})" for column in selector.selected_)
    outcome.tags |= {"selected_features": ", ".join(listed), "loss": selector.loss_}
    outcome.metrics |= {
        "candidates_evaluated": selector.n_candidates_,
        "candidates_resumed": selector.resumed_candidates_,
        "features_selected": len(selector.selected_),
        "features_skipped": len(selector.skipped_features_),
        "search_folds": selector.n_folds_,
        "C": selector.C_,
    }
    if selector.bandwidth_ is not None:
        outcome.metrics["bandwidth"] = selector.bandwidth_
    outcome.summary["Search"] = _search_lines(selector, outcome.metrics["fit_seconds"])
    outcome.summary["Selected (id)"] = outcome.tags["selected_features"]
    if selector.resamples:
        outcome.summary["Stability"] = _stability_line(selector, names)
    outcome.summary["Classifier"] = _classifier_line(selector)
    outcome.summary["Validation"] = (
        f"search, {selection_plots.kpi_title(selector)}: {outcome.history.iloc[-1]:.3f}\n"
        f"final classifier, hold-out {selection_plots.kpi_name(selector)}: {selector.validation_kpi_:.3f}"
    )


def _feature_table(selector: QuantumFeatureSelector, dataset: Dataset) -> pd.DataFrame:
    status = np.full(selector.n_features_in_, "excluded", object)
    status[selector.constant_features_] = "constant"
    status[selector.skipped_features_] = "skipped"
    status[selector.searched_features_] = "tried as an addition"
    status[selector.start_features_] = "tried"
    status[selector.selected_] = "selected"
    return pd.DataFrame(
        {
            "id": dataset.feature_ids,
            "name": dataset.features.columns,
            "status": status,
            "importance": selector.feature_importances_,
            "frequency": selector.selection_frequencies_,
        }
    )


def _search_lines(selector: QuantumFeatureSelector, seconds: float) -> str:
    text = counted(selector.n_candidates_, "candidate")
    if selector.resumed_candidates_:
        text += f" ({selector.resumed_candidates_:,} from an earlier attempt)"
    text += f" in {seconds:.1f} s"
    if selector.n_unconverged_:
        text += f"; {selector.n_unconverged_:,} did not converge and were passed over"
    starters, skipped = len(selector.start_features_), len(selector.skipped_features_)
    later = len(selector.searched_features_) - starters
    if later or skipped:
        remedy = "selection.shortlist=null" if selector.bandwidth_ else "selection.bandwidth=null"
        text += f"\n{starters} features formed the start sets, and {later} more could join"
        if skipped:
            text += f"; features.csv names the {skipped} that were skipped"
        text += f". {remedy} tries all."
    return text


def _stability_line(selector: QuantumFeatureSelector, names: list[str]) -> str:
    """Name the selected features, and any other that half of the resamples chose."""
    counts = (selector.selection_frequencies_ * selector.resamples).round().astype(int)
    shown = np.union1d(selector.selected_, np.flatnonzero(2 * counts >= selector.resamples))
    ranked = shown[np.argsort(-counts[shown], kind="stable")]
    listed = ", ".join(f"{names[column]} {counts[column]}" for column in ranked)
    return f"times chosen in {selector.resamples} resamples: {listed}"


def _classifier_line(selector: QuantumFeatureSelector) -> str:
    angles = "values as angles" if selector.bandwidth_ is None else f"bandwidth {selector.bandwidth_:g}"
    text = f"{selector.loss_.replace('_', '-')} loss, {angles}, C {selector.C_:g}"
    if selector.trainable and (trained := selector.classifier_):
        scales = ", ".join(f"{scale:.2f}" for scale in trained.scales_)
        text += ", trained scales {} (alignment {:.2f} to {:.2f})".format(scales, *trained.alignment_)
    return text if selector.refitted_ else f"{text}; the search's own fit, as the refit validated worse"
