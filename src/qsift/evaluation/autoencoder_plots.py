"""Pictures of a trained autoencoder. Those of a table show averages, never one of its rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qsift.autoencoder.export import bound_gates, reconstruct
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.evaluation import circuit_plot
from qsift.evaluation.figures import ANOMALOUS, NORMAL, QUANTUM, new_figure, plain, short

_EXAMPLES, _FEATURES, _AVERAGED = 8, 15, 2000
#: An average of fewer rows would all but show them.
_FEWEST = 5


def circuit_drawing(scorer: AutoencoderScorer) -> circuit_plot.Drawing:
    """Return the encoder with its angles, in Qibo's qubit order."""
    gates = [circuit_plot.DrawnGate(name, qubits, *angle) for name, qubits, angle in bound_gates(scorer)]
    qubits = range(scorer.n_qubits)
    roles = ["trash" if qubit < scorer.trash_qubits else "kept" for qubit in qubits]
    title = f"{plain(scorer.ansatz)}: {scorer.layers} layers, {scorer.parameters.size:,} angles"
    return circuit_plot.Drawing(gates, [f"q{qubit}" for qubit in qubits], roles, title)


def examples(rows: np.ndarray) -> np.ndarray:
    """Return as many evenly spaced rows as a picture shows."""
    return rows[np.linspace(0, len(rows) - 1, min(_EXAMPLES, len(rows))).astype(int)]


def reconstruction_figure(
    scorer: AutoencoderScorer, normal_rows: np.ndarray, anomalous_rows: np.ndarray | None, image_shape: tuple[int, int]
) -> Figure:
    """Draw images, evenly spaced among those given, above what the inverse circuit makes of them."""
    groups = [
        (label, color, examples(rows))
        for label, color, rows in (
            ("Normal" if anomalous_rows is not None else "Input", NORMAL, normal_rows),
            ("Anomalous", ANOMALOUS, anomalous_rows),
        )
        if rows is not None and len(rows)
    ]
    figure = new_figure(8.4, 0.4 + 2.2 * len(groups))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.5, _EXAMPLES + 0.1), ylim=(2.4 * len(groups), -0.45))
    axes.set_axis_off()
    axes.text(_EXAMPLES / 2, -0.22, "Images, their scores and their reconstructions", ha="center", size="large")
    for index, (label, color, rows) in enumerate(groups):
        top, shades = 2.4 * index + 0.3, {"vmin": rows.min(), "vmax": rows.max()}
        for y, name, images in ((top, label, rows), (top + 1, "Reconstructed", reconstruct(scorer, rows))):
            axes.text(-0.1, y + 0.47, name, ha="right", va="center", color=color)
            for x, image in enumerate(images.reshape(-1, *image_shape)):
                axes.imshow(image, "gray", extent=(x, x + 0.94, y + 0.94, y), aspect="auto", **shades)
        for x, score in enumerate(scorer.scores(rows)):
            axes.text(x + 0.47, top - 0.07, f"{score:.2g}", ha="center", color=color)
    return figure


def drivers_figure(scorer: AutoencoderScorer, rows: np.ndarray, flagged: np.ndarray, names: Sequence[str]) -> Figure:
    """Draw the features that add most to the scores of flagged rows, beside what they add to the others'."""
    groups = _groups(rows, flagged)
    parts = [scorer.scores(group) @ scorer.contributions(group) / len(group) for _, _, group in groups]
    figure, axes, order = _feature_axes(parts[0], names, "What drives the score", "Mean part of the anomaly score")
    height = 0.8 / len(groups)
    for index, ((label, color, _), part) in enumerate(zip(groups, parts, strict=True)):
        axes.barh(np.arange(len(order)) - 0.4 + (index + 0.5) * height, part[order], height, color=color, label=label)
    axes.legend(loc="lower right")
    return figure


def table_reconstruction_figure(
    scorer: AutoencoderScorer, rows: np.ndarray, flagged: np.ndarray, names: Sequence[str]
) -> Figure:
    """Draw how far each feature typically lies from its median, in the rows and in their reconstructions."""
    groups, sizes = _groups(rows, flagged), []
    usual = groups[-1][2]  # the rows that are not flagged, or all
    center, spread = np.median(usual, axis=0), usual.std(axis=0)
    spread = np.where(spread > 0, spread, np.inf)
    for _, _, group in groups:
        sizes.append([np.mean(np.abs(part - center) / spread, axis=0) for part in (group, reconstruct(scorer, group))])
    figure, axes, order = _feature_axes(
        sizes[0][0] - sizes[0][1],
        names,
        "Inputs and their reconstructions",
        "Mean distance from the median, in standard deviations",
    )
    for index, ((label, color, _), (before, after)) in enumerate(zip(groups, sizes, strict=True)):
        y = np.arange(len(order)) + 0.36 * (index - (len(groups) - 1) / 2)
        axes.hlines(y, before[order], after[order], color=color, alpha=0.4)
        axes.plot(before[order], y, "o", color=color, label=label)
        axes.plot(after[order], y, "o", color=color, markerfacecolor="white", label="reconstructed")
    axes.set_xlim(left=0)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _groups(rows: np.ndarray, flagged: np.ndarray) -> list[tuple[str, str, np.ndarray]]:
    """Return the flagged rows and the others, or all together where either are too few to average."""
    masks = [("Flagged rows", ANOMALOUS, flagged), ("Other rows", NORMAL, ~flagged)]
    if min(flagged.sum(), (~flagged).sum()) < _FEWEST:
        masks = [("All rows", QUANTUM, np.ones(len(rows), bool))]
    positions = [(label, color, np.flatnonzero(mask)) for label, color, mask in masks]
    return [(f"{label} ({len(at):,})", color, rows[at[:: 1 + len(at) // _AVERAGED]]) for label, color, at in positions]


def _feature_axes(ranking: np.ndarray, names: Sequence[str], title: str, unit: str) -> tuple[Figure, Axes, np.ndarray]:
    order = np.argsort(-ranking, kind="stable")[:_FEATURES]
    figure = new_figure(6.4, 1.8 + 0.26 * len(order))
    shown = f": {len(order)} of {len(names):,} features" if len(order) < len(names) else ""
    axes = figure.add_subplot(title=title + shown, xlabel=unit, ylim=(len(order) - 0.4, -0.6))
    axes.set_yticks(range(len(order)), [short(names[i]) for i in order])
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes, order
