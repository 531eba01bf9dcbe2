"""Gates compiled into *blocks*, so that a whole circuit is one loop of "reorder, then multiply".

A block reorders the amplitudes, which applies any CNOT and CZ gates before it and brings its own few qubits to the
front. It then applies one small matrix, the Kronecker product of those qubits' fused rotations.
"""

from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from qsift.autoencoder.gates import ENTANGLERS, ROTATIONS, Gate

#: Rotations of one qubit that a block fuses.
SLOTS = 3
#: 1, -iX, -iY, -iZ. A rotation is cos(angle / 2) times the first plus sin(angle / 2) times one of the others.
UNITS = np.array([[[1, 0], [0, 1]], [[0, -1j], [-1j, 0]], [[0, -1], [1, 0]], [[-1j, 0], [0, 1j]]])
#: The qubits in a block, whose matrix is then 16 by 16 real numbers. Each further one would double the arithmetic.
_REAL_WIDTH, _COMPLEX_WIDTH = 4, 3
#: A block looks past this many gates that are not ready, at most, so that compiling stays linear in the gates.
_LOOK_AHEAD = 64


class Blocks(NamedTuple):
    """A compiled circuit of B blocks, each on ``width`` qubits."""

    #: (B, width, SLOTS): position of each rotation's angle; an unused slot points one past the last angle.
    angles: np.ndarray
    #: (B, width, SLOTS): each rotation's index in ``UNITS``; 0 in an unused slot.
    axes: np.ndarray
    #: (B + 1, 2^n): before block b, amplitude i becomes ``signs[b, i]`` times what was at ``sources[b, i]``.
    #: The last row follows the last block, and restores the usual order.
    sources: np.ndarray
    signs: np.ndarray


class _Run(NamedTuple):
    """Successive rotations of one qubit: the positions of their angles, and their indices in ``UNITS``."""

    qubit: int
    angles: list[int]
    axes: list[int]


class _Block(NamedTuple):
    """Two-qubit gates, and then runs on different qubits."""

    entanglers: list[Gate]
    runs: list[_Run]


def compile_blocks(gates: Sequence[Gate], n_qubits: int, is_real: bool) -> Blocks:
    width = min(n_qubits, _REAL_WIDTH if is_real else _COMPLEX_WIDTH)
    return _tabulate(_plan(_fuse(gates), width), n_qubits, width)


def _fuse(gates: Sequence[Gate]) -> list[Gate | _Run]:
    """Return the two-qubit gates, and the rotations between them in runs of up to ``SLOTS``."""
    fused: list[Gate | _Run] = []
    open_runs: dict[int, _Run] = {}
    positions = count()
    for gate in gates:
        if gate.name in ENTANGLERS:
            fused.append(gate)
            for qubit in gate.qubits:
                open_runs.pop(qubit, None)
            continue
        (qubit,) = gate.qubits
        if qubit not in open_runs or len(open_runs[qubit].angles) == SLOTS:
            open_runs[qubit] = _Run(qubit, [], [])
            fused.append(open_runs[qubit])
        open_runs[qubit].angles.append(next(positions))
        open_runs[qubit].axes.append(ROTATIONS.index(gate.name) + 1)
    return fused


def _plan(fused: list[Gate | _Run], width: int) -> list[_Block]:
    """Fill each block with the earliest runs that are ready. A last entry has only the gates that remain."""
    pending = deque(fused)
    plan = [_next_block(pending, width)]
    while pending or plan[-1].runs or len(plan) == 1:
        plan.append(_next_block(pending, width))
    return plan


def _next_block(pending: deque[Gate | _Run], width: int) -> _Block:
    """Take a block's gates out of ``pending``. A gate is ready if no earlier one on its qubits is left waiting."""
    block = _Block([], [])
    waiting: list[Gate | _Run] = []
    busy: set[int] = set()
    while pending and len(block.runs) < width and len(waiting) < _LOOK_AHEAD:
        gate = pending.popleft()
        qubits = gate.qubits if isinstance(gate, Gate) else (gate.qubit,)
        if not busy.isdisjoint(qubits):
            waiting.append(gate)
            busy.update(qubits)
        elif isinstance(gate, Gate):
            block.entanglers.append(gate)
        else:
            block.runs.append(gate)
            busy.add(gate.qubit)
    pending.extendleft(reversed(waiting))
    return block


def _tabulate(plan: list[_Block], n: int, width: int) -> Blocks:
    n_rotations = sum(len(run.angles) for block in plan for run in block.runs)
    angles = np.full((len(plan) - 1, width, SLOTS), n_rotations)
    axes = np.zeros_like(angles)
    sources = np.empty((len(plan), 2**n), np.intp)
    signs = np.ones(sources.shape, np.int8)
    index = np.arange(2**n)
    places = index  # where each amplitude of the usual order stands after the previous block
    for number, block in enumerate(plan):
        for place, run in enumerate(block.runs):
            angles[number, place, : len(run.angles)] = run.angles
            axes[number, place, : len(run.axes)] = run.axes
        front = [run.qubit for run in block.runs]
        order = front + [qubit for qubit in range(n) if qubit not in front]
        layout = index.reshape((2,) * n).transpose(order).ravel()
        origin = layout
        for name, qubits in reversed(block.entanglers):
            control, target = ((origin >> (n - 1 - qubit)) & 1 for qubit in qubits)
            if name == "cx":
                origin = origin ^ (control << (n - 1 - qubits[1]))
            else:
                signs[number, (control & target) == 1] *= -1
        sources[number] = places[origin]
        places = np.argsort(layout)
    return Blocks(angles, axes, sources, signs)
