"""The plots that both jobs and sweeps draw."""

from collections.abc import Iterator, Mapping
from itertools import chain, cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qsift.curves import Curve, Flags, Floats
from qsift.evaluation.figures import ANOMALOUS, NORMAL, OTHERS, QUANTUM, new_figure, plain

#: The magnified panel of a ROC plot ends at this false-positive rate, and shows the first curve and its best rivals.
_LOW_RATE, _MAGNIFIED_RIVALS = 0.05, 3
_LONGEST_LABEL = 52


def roc_figure(curves: Mapping[str, Curve], title: str) -> Figure:
    """Draw ROC curves in full, and the leading ones magnified at low false-positive rates."""
    figure = new_figure(9.6, 4.8)
    whole, magnified = figure.subplots(1, 2)
    own, *rivals = curves
    rivals.sort(key=lambda name: -_recall_at(curves[name], np.linspace(0, _LOW_RATE)).mean())
    leading = [own, *rivals[:_MAGNIFIED_RIVALS]]
    for (name, curve), style in zip(curves.items(), _styles(), strict=False):
        points = np.r_[0, curve.false_positive_rate], np.r_[0, curve.recall]
        whole.plot(*points, label=f"{_label(name)}: AUC {curve.roc_auc:.4f}", **style)
        if name in leading:
            magnified.plot(*points, **style)
    whole.plot([0, 1], [0, 1], ":", color="#999999", linewidth=1)
    whole.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=(-0.01, 1), ylim=(0, 1.02))
    # The curves' first steep rise is left out, so that the part where they differ fills the panel.
    recalls = np.array([_recall_at(curves[name], np.array([_LOW_RATE / 25, _LOW_RATE])) for name in leading])
    padding = 0.1 * np.ptp(recalls) + 0.002
    which = f" ({len(leading)} of {len(curves)} curves)" if len(leading) < len(curves) else ""
    magnified.set(xlabel=f"False-positive rate, magnified{which}", xlim=(-0.01 * _LOW_RATE, _LOW_RATE))
    magnified.set_ylim(recalls.min() - padding, recalls.max() + padding)
    return finish(figure, title)


def precision_recall_figure(curves: Mapping[str, Curve]) -> Figure:
    """Draw precision against recall at the true prevalence."""
    figure = new_figure(9.6, 4.8)
    axes = figure.subplots()
    for (name, curve), style in zip(curves.items(), _styles(), strict=False):
        label = f"{_label(name)}: AP {curve.average_precision:.3f}"
        precision = np.r_[curve.precision[0], curve.precision]
        axes.step(np.r_[0, curve.recall], precision, where="pre", label=label, **style)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02))
    return finish(figure, f"Precision and recall on test rows, at {curve.prevalence:.2%} prevalence")


def scores_figure(scores: Floats, labels: Flags | None, threshold: float) -> Figure:
    """Draw the histogram of each class's scores, and the threshold."""
    figure = new_figure()
    axes = figure.subplots()
    bins = np.histogram_bin_edges(np.r_[scores, threshold], 60)
    groups = [("All rows", scores, NORMAL)]
    if labels is not None:
        groups = [("Normal", scores[~labels], NORMAL), ("Anomalous", scores[labels], ANOMALOUS)]
    for name, values, colour in groups:
        share = np.histogram(values, bins)[0] / max(len(values), 1)
        axes.stairs(share, bins, fill=True, alpha=0.6, color=colour, label=f"{name} ({len(values):,})")
    axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label=f"Threshold {threshold:.3g}")
    axes.set(xlabel="Score (higher is more anomalous)", ylabel="Share of the group's rows")
    return finish(figure, "Scores of test rows", columns=3)


def comparison_figure(table: pd.DataFrame) -> Figure:
    """Draw each method's two areas with their intervals, from the columns of ``baselines.csv``."""
    figure = new_figure(9.6, min(1.4 + 0.34 * len(table), 4.8))
    rows = np.arange(len(table))
    colours = [QUANTUM] + ["#555555"] * (len(table) - 1)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (key, name) in zip(
        panels, {"average_precision": "Average precision", "roc_auc": "ROC AUC"}.items(), strict=True
    ):
        if f"{key}_low" in table:
            axes.hlines(rows, table[f"{key}_low"], table[f"{key}_high"], colors=colours)
        axes.scatter(table[key], rows, c=colours, zorder=3)
        axes.set_xlabel(name)
        axes.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(rows, [plain(name) for name in table["method"]])
    panels[0].set_ylim(len(table) - 0.5, -0.5)
    return finish(figure, "The same test rows, with 95% bootstrap intervals")


def lines_figure(lines: Mapping[str, pd.Series], title: str, floor: float | None = None) -> Figure:
    """Draw metric histories. Each series' index is named after its step, the series after its metric."""
    figure = new_figure(9.6, 4.8)
    axes: Axes = figure.subplots()
    for (name, line), style in zip(lines.items(), _styles(), strict=False):
        axes.plot(line.index, line, marker="o" if len(line) < 20 else None, label=_label(name), **style)
        axes.set(xlabel=line.index.name, ylabel=line.name)
    if floor is not None:
        axes.axhline(floor, color="black", linestyle=":", linewidth=1, label="Floor of the training loss")
    axes.locator_params(axis="x", integer=True)
    return finish(figure, title)


def _recall_at(curve: Curve, rates: Floats) -> Floats:
    return np.interp(rates, np.r_[0, curve.false_positive_rate], np.r_[0, curve.recall])


def _label(name: str) -> str:
    """Return a name that fits half of a legend. The middle is cut, since the jobs of a sweep differ at either end."""
    half = _LONGEST_LABEL // 2
    return plain(name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}")


def _styles() -> Iterator[dict]:
    """The first curve is the one that the plot is about."""
    dashes = ("-", "--", "-.")
    others = [{"color": colour, "linewidth": 1.2, "linestyle": dash} for dash in dashes for colour in OTHERS]
    return chain([{"color": QUANTUM, "linewidth": 2.2, "zorder": 3}], cycle(others))


def finish(figure: Figure, title: str, columns: int = 2) -> Figure:
    """Add the grid, the title, and the first panel's legend."""
    for axes in figure.axes:
        axes.grid(alpha=0.25)
    if figure.axes[0].get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=columns, fontsize="small", frameon=False)
    figure.suptitle(plain(title))
    return figure
