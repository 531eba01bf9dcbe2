"""The drawing of a circuit, for both jobs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from qsift.evaluation.figures import QUANTUM, new_figure

#: A circuit that is wider shows its first and its last layer, each cut to this many gates.
_MOST_COLUMNS, _MOST_GATES = 28, 80
_INCHES_A_COLUMN, _COLUMNS_A_LETTER = 0.46, 0.17
_BOX = 0.43 * np.array([(-1, -0.9), (1, -0.9), (1, 0.9), (-1, 0.9)])


class DrawnGate(NamedTuple):
    """``cx`` and ``cz`` get their usual symbols. Any other name stands in a box on the last qubit, above its angle."""

    name: str
    qubits: tuple[int, ...]
    angle: float | None = None


def circuit_figure(gates: Sequence[DrawnGate], inputs: Sequence[str], outputs: Sequence[str], title: str) -> Figure:
    """Draw gates on wires that have these labels at their two ends."""
    n = len(inputs)
    placed, length = _place(gates, n, 0)
    gap = None
    if length > _MOST_COLUMNS:
        layer = _layer_length(gates)
        placed, gap = _place(gates[: min(layer, _MOST_GATES)], n, 0)
        last = gates[max(len(placed), (len(gates) // layer - 1) * layer) :][-_MOST_GATES:]
        ending, length = _place(last, n, gap + 2)
        placed += ending
    margin = 1.3 + _COLUMNS_A_LETTER * max(map(len, inputs))
    width = max(length + 2.2, _COLUMNS_A_LETTER * max(map(len, title.splitlines())) + 2)
    figure = new_figure(_INCHES_A_COLUMN * (margin + width), 0.9 + 0.5 * n)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, width), ylim=(n - 0.3, -1.8))
    axes.set_axis_off()
    axes.hlines(range(n), -0.8, length, color="0.55", linewidth=1, zorder=0)
    _draw_gates(axes, placed)
    for labels, x, side in ((inputs, -1, "right"), (outputs, length + 0.2, "left")):
        for qubit, label in enumerate(labels):
            axes.text(x, qubit, label, ha=side, va="center")
    if gap is not None and len(placed) < len(gates):
        axes.fill_betweenx([-0.4, n - 0.6], gap - 0.3, gap + 1.3, color="white", zorder=1)
        axes.text(gap + 0.5, (n - 1) / 2, f"{len(gates) - len(placed):,}\nmore\ngates", ha="center", va="center")
    axes.text((width - margin) / 2, -1.1, title, ha="center", va="center", size="large")
    return figure


def _layer_length(gates: Sequence[DrawnGate]) -> int:
    """Return the gates in a layer if the circuit starts with the same layer twice, else half of them."""
    shapes, half = [gate[:2] for gate in gates], len(gates) // 2
    return next((k for k in range(2, half + 1) if shapes[:k] == shapes[k : 2 * k]), half)


def _place(gates: Sequence[DrawnGate], n: int, start: int) -> tuple[list[tuple[int, DrawnGate]], int]:
    """Put each gate in the first free column; a layer's one-qubit gates wait for all the entanglers before them."""
    free, placed, entangling = np.full(n, start), [], False
    for gate in gates:
        if len(gate.qubits) == 1 and entangling:
            free[:] = free.max()
        entangling, span = len(gate.qubits) > 1, slice(min(gate.qubits), max(gate.qubits) + 1)
        placed.append((int(free[span].max()), gate))
        free[span] = placed[-1][0] + 1
    return placed, int(free.max())


def _draw_gates(axes: Axes, placed: list[tuple[int, DrawnGate]]) -> None:
    boxes = []
    for column, (name, qubits, angle) in placed:
        if len(qubits) > 1:
            axes.plot([column] * len(qubits), qubits, "k-o", linewidth=1.2, markersize=5, zorder=1.5)
        if name == "cx":
            axes.plot(column, qubits[1], "ko", markerfacecolor="white", markersize=11)
            axes.plot(column, qubits[1], "k+", markersize=11)
        elif name != "cz":
            boxes.append(_BOX + np.array([column, qubits[-1]]))
            label = name.upper() if angle is None else f"{name.upper()}\n{(angle + np.pi) % (2 * np.pi) - np.pi:.2f}"
            axes.text(column, qubits[-1], label, ha="center", va="center", color="white", size=7.5)
    axes.add_collection(PolyCollection(boxes, facecolors=QUANTUM, zorder=2))
