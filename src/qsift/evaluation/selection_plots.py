"""Pictures of a QFIS search. ``ids`` and ``names`` have one entry for each column that it was given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from qsift.evaluation.figures import OTHERS, QUANTUM, new_figure, short
from qsift.kernels.maps.feature_maps import PhaseMap
from qsift.kernels.scorer import KernelScorer
from qsift.selection.estimator import QuantumFeatureSelector

_GREY = OTHERS[4]
#: The most features in one picture, and the most gates.
_BARS, _CELLS, _GATES = 30, 24, 160


def _labels(columns: Sequence[int] | np.ndarray, ids: Sequence[int], names: Sequence[str]) -> list[str]:
    return [f"{short(names[column])} ({ids[column]})" for column in columns]


def _kpi(selector: QuantumFeatureSelector) -> str:
    special = {
        "roc_auc": "ROC AUC",
        "f1": "F1",
        "recall_at_fpr": f"recall at FPR {selector.false_positive_rate:g}",
    }
    return special.get(selector.scoring, selector.scoring.replace("_", " "))


def _shown(selector: QuantumFeatureSelector, limit: int) -> tuple[np.ndarray, str]:
    """Return the selected features and the most important others, by importance, and a note if any are cut."""
    order = np.argsort(-selector.feature_importances_, kind="stable")
    order = order[np.isin(order, selector.searched_features_)]
    selected = np.isin(order, selector.selected_)
    shown = order[selected | (np.cumsum(~selected) <= limit - selected.sum())]
    return shown, f" ({len(shown)} of {len(order)} features)" if len(shown) < len(order) else ""


def steps_figure(selector: QuantumFeatureSelector, ids: Sequence[int], names: Sequence[str]) -> Figure:
    """The best KPI of each set size, and what each size added."""
    steps = selector.steps_
    ticks: list[str] = []
    before: set[int] = set()
    for size, features in zip(steps["size"], map(set, steps["features"]), strict=True):
        added = _labels(sorted(features - before), ids, names)
        changes = [f"+ {label}" for label in added] if before else added
        changes += [f"- {label}" for label in _labels(sorted(before - features), ids, names)]
        ticks.append("\n".join([f"{size} features" if size > 1 else "1 feature", *changes]))
        before = features
    figure = new_figure(7.2, 1.5 + len(ticks) * max(0.6, 0.17 * max(tick.count("\n") + 1 for tick in ticks)))
    axes = figure.subplots()
    kept = steps[steps["accepted"]]
    axes.plot(steps["kpi"], steps["size"], "o:", color=_GREY, markerfacecolor="white")
    axes.plot(kept["kpi"], kept["size"], "o-", color=QUANTUM)
    for step in steps.itertuples():
        note = "  no gain" if not step.accepted else "  selected" * (step.Index == kept.index[-1])
        axes.annotate(f"{step.kpi:.4f}{note}", (step.kpi, step.size), (8, 5), textcoords="offset points", fontsize=9)
    low, span = steps["kpi"].min(), max(np.ptp(steps["kpi"]), 0.005)
    axes.set_yticks(steps["size"], ticks, fontsize=9)
    axes.set(
        xlim=(low - 0.1 * span, low + 1.45 * span),
        ylim=(steps["size"].max() + 0.5, steps["size"].min() - 0.5),
    )
    axes.set(title="The best set of each size", xlabel=f"Validation {_kpi(selector)}")
    axes.grid(alpha=0.25)
    return figure


def importance_figure(selector: QuantumFeatureSelector, ids: Sequence[int], names: Sequence[str]) -> Figure:
    """How much better the start sets do with each feature than without it."""
    shown, note = _shown(selector, _BARS)
    figure = new_figure(7.2, 1.5 + 0.2 * len(shown))
    axes = figure.subplots()
    colours = np.where(np.isin(shown, selector.selected_), QUANTUM, _GREY)
    axes.barh(range(len(shown)), selector.feature_importances_[shown], color=colours)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shown)), _labels(shown, ids, names), fontsize=9)
    axes.set(ylim=(len(shown) - 0.4, -0.6), title=f"Feature importance{note}")
    axes.set_xlabel(
        f"Mean {_kpi(selector)} of the sets of {selector.steps_['size'][0]}\nwith the feature, less those without"
    )
    axes.legend(
        handles=[Patch(color=QUANTUM, label="Selected"), Patch(color=_GREY, label="Not selected")],
        loc="lower right",
    )
    return figure


def pairs_figure(selector: QuantumFeatureSelector, ids: Sequence[int], names: Sequence[str]) -> Figure:
    """The best KPI that each two features reach together. Selected features are in bold."""
    shown, note = _shown(selector, _CELLS)
    side = 4 + 0.16 * len(shown)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(selector.pair_scores(shown.tolist()), cmap="viridis", interpolation="none")
    labels = _labels(shown, ids, names)
    axes.set_xticks(range(len(shown)), labels, fontsize=8, rotation=90)
    axes.set_yticks(range(len(shown)), labels, fontsize=8)
    for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
        for place in np.flatnonzero(np.isin(shown, selector.selected_)).tolist():
            ticks[place].set(color=QUANTUM, fontweight="bold")
    axes.set_title(f"Pairs{note}; selected in bold")
    figure.colorbar(image, shrink=0.7, label=f"Best validation {_kpi(selector)} of a start set with both")
    return figure


def circuit_figure(scorer: KernelScorer, names: Sequence[str]) -> Figure:
    """The feature map, with the selected features' ``names`` on its qubits."""
    feature_map, qubits = scorer.feature_map, range(scorer.feature_map.qubits)
    gates: list[tuple[str, Sequence[int]]]
    if isinstance(feature_map, PhaseMap):
        gates = [(name, [qubit]) for name in ("H", "P") for qubit in qubits]
        gates += [("ZZ", pair) for pair in feature_map.pairs]
        title = f"{'ZZ' if feature_map.pairs else 'Z'} feature map: this block, {feature_map.reps} time(s)"
        key = r"P = P($2x_j$)" + r"      ZZ = RZZ($2(\pi-x_j)(\pi-x_k)$)" * bool(feature_map.pairs)
    else:
        gates = [(name.upper(), wires) for name, wires, _ in feature_map.gates[:_GATES]]
        title = "Feature map" + f": the first {_GATES} of {len(feature_map.gates)} gates" * (
            len(feature_map.gates) > _GATES
        )
        key = ""
    depth, columns = np.zeros(len(qubits), int), []
    for _, wires in gates:
        span = slice(min(wires), max(wires) + 1)
        columns.append(int(depth[span].max()))
        depth[span] = columns[-1] + 1

    figure = new_figure(max(5.5, 2.5 + 0.36 * depth.max()), 1.2 + 0.42 * len(qubits))
    axes = figure.subplots()
    axes.hlines(qubits, -0.7, depth.max() - 0.3, color=_GREY, linewidth=1, zorder=0)
    for (name, wires), column in zip(gates, columns, strict=True):
        if len(wires) == 2:
            axes.plot([column] * 2, wires, "o-", color=QUANTUM, markersize=5)
        box = {"boxstyle": "round,pad=0.3", "facecolor": QUANTUM, "linewidth": 0}
        label = "X" if name == "CX" else name
        axes.text(
            column,
            wires[-1],
            label,
            color="white",
            fontsize=8,
            ha="center",
            va="center",
            bbox=box,
            in_layout=False,
        )
    axes.set_yticks(qubits, [f"{short(name)}  $x_{{{j}}}$" for j, name in enumerate(names)], fontsize=9)
    axes.set(
        title=title,
        xlabel=key,
        xticks=[],
        xlim=(-0.7, depth.max() - 0.3),
        ylim=(len(qubits) - 0.5, -0.5),
        frame_on=False,
    )
    axes.tick_params(length=0)
    return figure
