"""Pictures of a QFIS search. ``ids`` and ``names`` have one entry for each column that it was given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from qsift.evaluation.circuit_plot import Drawing, DrawnGate
from qsift.evaluation.figures import OTHERS, QUANTUM, new_figure, short
from qsift.kernels.maps.feature_maps import PhaseMap
from qsift.kernels.scorer import KernelScorer
from qsift.selection.estimator import QuantumFeatureSelector

_GREY = OTHERS[4]
#: The most features in one picture.
_BARS, _CELLS = 16, 16


def _labels(columns: Sequence[int] | np.ndarray, ids: Sequence[int], names: Sequence[str]) -> list[str]:
    return [f"{short(names[column])} ({ids[column]})" for column in columns]


def kpi_name(selector: QuantumFeatureSelector) -> str:
    special = {
        "roc_auc": "ROC AUC",
        "f1": "F1",
        "recall_at_fpr": f"recall at FPR {selector.false_positive_rate:g}",
    }
    return special.get(selector.scoring, selector.scoring.replace("_", " "))


def kpi_title(selector: QuantumFeatureSelector) -> str:
    """Name the search's KPI, and the rows that it is measured on."""
    rows = f"{selector.n_folds_}-fold cross-validated" if selector.n_folds_ > 1 else "hold-out"
    return f"{rows} {kpi_name(selector)}"


def _shown(selector: QuantumFeatureSelector, limit: int) -> tuple[np.ndarray, str]:
    """Return the selected features and the most important others, by importance, and a note if any are cut."""
    order = np.argsort(-selector.feature_importances_, kind="stable")
    order = order[np.isin(order, np.union1d(selector.start_features_, selector.selected_))]
    selected = np.isin(order, selector.selected_)
    shown = order[selected | (np.cumsum(~selected) <= limit - selected.sum())]
    return shown, f" ({len(shown)} of {len(order)} features)" if len(shown) < len(order) else ""


def steps_figure(selector: QuantumFeatureSelector, ids: Sequence[int], names: Sequence[str]) -> Figure:
    """The best KPI of each step, and what the step changed."""
    steps = selector.steps_
    ticks: list[str] = []
    before: set[int] = set()
    for size, features, accepted in zip(steps["size"], map(set, steps["features"]), steps["accepted"], strict=True):
        added = _labels(sorted(features - before), ids, names)
        changes = [f"+ {label}" for label in added] if before else added
        changes += [f"- {label}" for label in _labels(sorted(before - features), ids, names)]
        ticks.append("\n".join([f"{size} features" if size > 1 else "1 feature", *changes]))
        before = features if accepted else before
    figure = new_figure(7.2, 1.5 + len(ticks) * max(0.6, 0.17 * max(tick.count("\n") + 1 for tick in ticks)))
    axes = figure.subplots()
    kept = steps[steps["accepted"]]
    axes.plot(steps["kpi"], steps.index, "o", color=_GREY, markerfacecolor="white")
    axes.plot(kept["kpi"], kept.index, "o-", color=QUANTUM)
    for step in steps.itertuples():
        note = "" if step.accepted else "  no clear gain"
        if step.selected:
            note = "  selected"
        axes.annotate(f"{step.kpi:.4f}{note}", (step.kpi, step.Index), (8, 5), textcoords="offset points", fontsize=9)
    low, span = steps["kpi"].min(), max(np.ptp(steps["kpi"]), 0.005)
    axes.set_yticks(steps.index, ticks, fontsize=9)
    axes.set(
        xlim=(low - 0.1 * span, low + 1.45 * span),
        ylim=(len(steps) - 0.5, -0.5),
    )
    axes.set(title="The best set of each step", xlabel=f"The search's {kpi_title(selector)}")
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
    if selector.resamples:
        right = axes.twinx()
        right.set_ylim(axes.get_ylim())
        right.set_yticks(
            range(len(shown)), [f"{share:.0%}" for share in selector.selection_frequencies_[shown]], fontsize=9
        )
        right.set_ylabel(f"Chosen in {selector.resamples} resamples")
    axes.set_xlabel(
        f"Mean {kpi_name(selector)} of the sets of {selector.steps_['size'][0]}\nwith the feature, less those without"
    )
    axes.legend(
        handles=[Patch(color=QUANTUM, label="Selected"), Patch(color=_GREY, label="Not selected")],
        loc="lower right",
    )
    return figure


def pairs_figure(selector: QuantumFeatureSelector, ids: Sequence[int], names: Sequence[str]) -> Figure:
    """The best KPI that each two features reach together. Selected features are in bold."""
    shown, note = _shown(selector, _CELLS)
    figure = new_figure(6.4, 4.8)
    axes = figure.subplots()
    image = axes.imshow(selector.pair_scores(shown.tolist()), cmap="viridis", interpolation="none")
    labels = _labels(shown, ids, names)
    axes.set_xticks(range(len(shown)), labels, fontsize=8, rotation=90)
    axes.set_yticks(range(len(shown)), labels, fontsize=8)
    for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
        for place in np.flatnonzero(np.isin(shown, selector.selected_)).tolist():
            ticks[place].set(color=QUANTUM, fontweight="bold")
    axes.set_title(f"Pairs{note}; selected in bold")
    figure.colorbar(image, shrink=0.7, label=f"Best validation {kpi_name(selector)} of a start set with both")
    return figure


def circuit_drawing(scorer: KernelScorer, names: Sequence[str]) -> Drawing:
    """The feature map, with the selected features' ``names`` on its qubits."""
    feature_map, labels = scorer.feature_map, [f"{short(name)}  x{j}" for j, name in enumerate(names)]
    if feature_map.qubits != len(names):
        labels = [f"qubit {j}" for j in range(feature_map.qubits)]
    if not isinstance(feature_map, PhaseMap):
        gates = [DrawnGate(name, tuple(qubits)) for name, qubits, _ in feature_map.gates]
        return Drawing(gates, labels, (), "Feature map")
    gates = [DrawnGate(name, (qubit,)) for name in ("H", "P") for qubit in range(feature_map.qubits)]
    gates += [DrawnGate("ZZ", pair) for pair in feature_map.pairs]
    kind, key = ("ZZ", "P = P(2 xj), ZZ = RZZ(2 (π - xj)(π - xk))") if feature_map.pairs else ("Z", "P = P(2 xj)")
    title = f"{kind} feature map: this block, {feature_map.reps} time(s)\n{key}"
    return Drawing(gates, labels, (), title)
