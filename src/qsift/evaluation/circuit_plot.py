"""The drawing of a circuit, for both jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from qsift.evaluation.figures import QUANTUM, letter_widths, new_figure, vector_path, write

#: A circuit that is wider shows its first and its last layer, each cut to this many gates.
_MOST_COLUMNS, _MOST_GATES = 28, 80
_INCHES_A_COLUMN, _COLUMNS_A_LETTER = 0.46, 0.17
_BOX = 0.43 * np.array([(-1, -0.9), (1, -0.9), (1, 0.9), (-1, 0.9)])


class DrawnGate(NamedTuple):
    """``cx`` and ``cz`` get their usual symbols. Any other name stands in a box on the last qubit, above its angle."""

    name: str
    qubits: tuple[int, ...]
    angle: float | None = None


class Drawing(NamedTuple):
    """Gates, on wires that have these labels at their two ends."""

    gates: Sequence[DrawnGate]
    inputs: Sequence[str]
    outputs: Sequence[str]
    title: str


def save_circuit(drawing: Drawing, folder: Path) -> None:
    """Write ``circuit.png``, which abridges a long circuit. Its SVG or PDF copy, if one is asked for, is whole."""
    write(circuit_figure(*drawing), [folder / "circuit.png"])
    if copy := vector_path(folder / "circuit.png"):
        write(whole_circuit_figure(*drawing), [copy])


def circuit_figure(gates: Sequence[DrawnGate], inputs: Sequence[str], outputs: Sequence[str], title: str) -> Figure:
    """Draw a circuit on one line: all of a short one, and the first and last layer of a long one."""
    n = len(inputs)
    placed, length = _place(gates, n, 0)
    gap = None
    if length > _MOST_COLUMNS:
        layer = _layer_length(gates)
        placed, gap = _place(gates[: min(layer, _MOST_GATES)], n, 0)
        last = gates[max(len(placed), (len(gates) // layer - 1) * layer) :][-_MOST_GATES:]
        ending, length = _place(last, n, gap + 2)
        placed += ending
    figure, axes = _canvas(inputs, title, length, n)
    _draw_line(axes, placed, inputs, outputs, length, top=0)
    if gap is not None and len(placed) < len(gates):
        axes.fill_betweenx([-0.4, n - 0.6], gap - 0.3, gap + 1.3, color="white", zorder=1)
        axes.text(gap + 0.5, (n - 1) / 2, f"{len(gates) - len(placed):,}\nmore\ngates", ha="center", va="center")
    return figure


def whole_circuit_figure(
    gates: Sequence[DrawnGate], inputs: Sequence[str], outputs: Sequence[str], title: str
) -> Figure:
    """Draw every gate, on as many lines as that takes."""
    placed, length = _place(gates, len(inputs), 0)
    starts, line_height = range(0, length, _MOST_COLUMNS), len(inputs) + 1
    figure, axes = _canvas(inputs, title, min(length, _MOST_COLUMNS), len(starts) * line_height - 1)
    for line, start in enumerate(starts):
        end = min(start + _MOST_COLUMNS, length)
        here = [(column - start, gate) for column, gate in placed if start <= column < end]
        _draw_line(axes, here, inputs, outputs if end == length else (), end - start, top=line * line_height)
    return figure


def _canvas(inputs: Sequence[str], title: str, columns: int, rows: int) -> tuple[Figure, Axes]:
    """Return a figure with its title, in which a gate takes one unit each way."""
    margin = 1.3 + _COLUMNS_A_LETTER * max(map(letter_widths, inputs))
    width = max(columns + 2.2, _COLUMNS_A_LETTER * max(map(len, title.splitlines())) + 2)
    figure = new_figure(_INCHES_A_COLUMN * (margin + width), 0.9 + 0.5 * rows)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, width), ylim=(rows - 0.3, -1.8))
    axes.set_axis_off()
    axes.text((width - margin) / 2, -1.1, title, ha="center", va="center", size="large")
    return figure, axes


def _draw_line(
    axes: Axes,
    placed: list[tuple[int, DrawnGate]],
    inputs: Sequence[str],
    outputs: Sequence[str],
    length: int,
    *,
    top: int,
) -> None:
    """Draw wires, their labels and their gates, from the row ``top`` down."""
    axes.hlines(range(top, top + len(inputs)), -0.8, length, color="0.55", linewidth=1, zorder=0)
    lowered = [(column, gate._replace(qubits=tuple(top + qubit for qubit in gate.qubits))) for column, gate in placed]
    _draw_gates(axes, lowered)
    for labels, x, side in ((inputs, -1, "right"), (outputs, length + 0.2, "left")):
        for row, label in enumerate(labels, top):
            axes.text(x, row, label, ha=side, va="center")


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
