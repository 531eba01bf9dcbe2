"""A circuit as plain data, and its NumPy simulator.

Qubit 0 is the most significant bit of an amplitude's index, as in Qibo. The gate list is compiled into
*blocks*. A block applies one small matrix, the Kronecker product of the fused rotations of a few qubits, and
then reorders the amplitudes. That reordering applies any CNOT gates that follow and brings the next block's
qubits to the front, so a whole circuit is one loop of "multiply, then gather".
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, product
from math import ceil
from typing import NamedTuple

import numpy as np

from qsift.autoencoder.ties import Ties
from qsift.errors import QsiftError
from qsift.rules import MAX_QUBITS

ROTATIONS = ("rx", "ry", "rz")
ENTANGLERS = ("cx", "cz")
#: Rotations of one qubit that a block fuses.
SLOTS = 3
#: 1, -iX, -iY, -iZ. A rotation is cos(angle / 2) times the first plus sin(angle / 2) times one of the others.
UNITS = np.array([[[1, 0], [0, 1]], [[0, -1j], [-1j, 0]], [[0, -1], [1, 0]], [[-1j, 0], [0, 1j]]])
#: The states that are simulated at a time, up to this many qubits and beyond: they stay in the processor's cache.
_NARROW_QUBITS, _NARROW_BATCH, _WIDE_BATCH = 8, 128, 32
#: A block's matrix has 4^qubits entries, so wider ones cost more than the blocks they save.
_MAX_BLOCK_QUBITS = 4


class Gate(NamedTuple):
    """A gate by its OpenQASM name. Each rotation takes the next angle; a control comes before its target."""

    name: str
    qubits: tuple[int, ...]


class Blocks(NamedTuple):
    """A compiled circuit of B blocks, each on ``width`` qubits."""

    #: (B, width, SLOTS): position of each rotation's angle; an unused slot points one past the last angle.
    angles: np.ndarray
    #: (B, width, SLOTS): each rotation's index in ``UNITS``; 0 in an unused slot.
    axes: np.ndarray
    #: (B, 2^n): after block b, amplitude i is ``signs[b, i]`` times what was at ``sources[b, i]``.
    sources: np.ndarray
    signs: np.ndarray


@dataclass(frozen=True)
class GateList:
    """The encoder circuit, without its angles. The first ``trash_qubits`` qubits are the trash.

    Without ``ties``, each rotation's angle is a parameter of its own. Methods take the parameters.
    """

    n_qubits: int
    trash_qubits: int
    gates: tuple[Gate, ...]
    ties: Ties | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.trash_qubits <= self.n_qubits <= MAX_QUBITS:
            raise QsiftError(
                f"trash_qubits: {self.trash_qubits} of {self.n_qubits} qubits is impossible. "
                f"Use at most {MAX_QUBITS} qubits, and from 1 to all of them as trash."
            )
        for name, qubits in dict.fromkeys(self.gates):
            arity = 1 if name in ROTATIONS else 2 if name in ENTANGLERS else None
            if len(qubits) != arity or len(set(qubits) & set(range(self.n_qubits))) != arity:
                raise QsiftError(
                    f"ansatz: the gate {name} on qubits {list(qubits)} cannot be simulated. "
                    f"Use RX, RY, RZ, CNOT and CZ on qubits 0 to {self.n_qubits - 1}."
                )

    @cached_property
    def n_rotations(self) -> int:
        return sum(gate.name in ROTATIONS for gate in self.gates)

    @property
    def n_parameters(self) -> int:
        return self.ties.n_parameters if self.ties else self.n_rotations

    @cached_property
    def trained_rotations(self) -> np.ndarray:
        """The positions, among the rotations, of those that are not fixed."""
        return np.unique([rotation for rotation, _, _ in self.ties.terms] if self.ties else range(self.n_rotations))

    def rotation_angles(self, parameters: np.ndarray) -> np.ndarray:
        """Return the angle of each rotation."""
        return self.ties.by_rotation.of(parameters) + self.ties.offsets if self.ties else parameters

    @cached_property
    def is_real(self) -> bool:
        """Whether real amplitudes stay real."""
        return not any(gate.name in ("rx", "rz") for gate in self.gates)

    @cached_property
    def trash_observable(self) -> np.ndarray:
        """The diagonal of H: how many trash qubits read 0 in each basis state."""
        trash_bits = np.arange(2**self.n_qubits) >> (self.n_qubits - self.trash_qubits)
        return self.trash_qubits - np.bitwise_count(trash_bits).astype(float)

    @cached_property
    def blocks(self) -> Blocks:
        return _compile(self)

    def check_angles(self, angles: np.ndarray, setting: str) -> None:
        if angles.shape != (self.n_parameters,) or not np.isfinite(angles).all():
            raise QsiftError(
                f"{setting}: {np.isfinite(angles).sum():,} finite angles do not fit a circuit of {self.n_parameters:,} "
                f"parameters on {self.n_qubits} qubits. Use the ansatz, layers and trash qubits they were trained with."
            )

    def apply(self, angles: np.ndarray, states: np.ndarray, *, inverse: bool = False) -> np.ndarray:
        """Return U, or its inverse, applied to each row of ``states``, in single precision if they are."""
        matrices = self._matrices(angles)
        if states.dtype == np.float32:
            matrices = matrices.astype(np.float32 if self.is_real else np.complex64)
        steps = list(zip(matrices, self.blocks.sources, self.blocks.signs, strict=True))
        signed = bool((self.blocks.signs < 0).any())
        result = np.empty(states.shape, np.result_type(matrices, states))
        size = _NARROW_BATCH if self.n_qubits <= _NARROW_QUBITS else _WIDE_BATCH
        for start in range(0, len(states), size):
            psi = np.array(states[start : start + size].T, result.dtype, order="C")
            spare = np.empty_like(psi)
            # Stacks of small products keep BLAS on one thread: on a busy machine its threads wait for each other.
            stack, spare_stack = (a.reshape(matrices.shape[1], -1, a.shape[1]).swapaxes(0, 1) for a in (psi, spare))
            for matrix, sources, signs in reversed(steps) if inverse else steps:
                if inverse:
                    spare[sources] = psi * signs[:, None] if signed else psi
                    np.matmul(matrix.conj().T, spare_stack, out=stack)
                else:
                    np.matmul(matrix, stack, out=spare_stack)
                    spare.take(sources, axis=0, out=psi, mode="clip")
                    if signed:
                        psi *= signs[:, None]
            result[start : start + size] = psi.T
        return result

    def losses(self, angles: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return <psi| U^dagger H U |psi> for each row psi of ``states``."""
        output = self.apply(angles, states)
        return (output * output.conj()).real @ self.trash_observable

    def _matrices(self, angles: np.ndarray) -> np.ndarray:
        halves = np.append(self.rotation_angles(angles), 0.0)[self.blocks.angles][..., None, None] / 2
        rotations = np.cos(halves) * UNITS[0] + np.sin(halves) * UNITS[self.blocks.axes]
        fused = rotations[:, :, 0]
        for slot in range(1, SLOTS):
            fused = rotations[:, :, slot] @ fused
        matrices = fused[:, 0]
        for qubit in range(1, fused.shape[1]):
            side = 2 * matrices.shape[1]
            matrices = np.einsum("bij,bkl->bikjl", matrices, fused[:, qubit]).reshape(-1, side, side)
        return np.ascontiguousarray(matrices.real) if self.is_real else matrices


class _Stage(NamedTuple):
    """Each qubit's rotations, as (angle position, axis), and the two-qubit gates that follow them."""

    rotations: dict[int, list[tuple[int, int]]]
    entanglers: list[Gate]


def _stages(gates: tuple[Gate, ...], n_qubits: int) -> list[_Stage]:
    """Put each gate into the earliest stage that can take it."""
    stages, positions = [_Stage({}, [])], count()
    latest, entangled = [0] * n_qubits, [False] * n_qubits  # each qubit's last stage, and whether it is entangled there
    for gate in gates:
        if gate.name in ENTANGLERS:
            stage = max(latest[qubit] for qubit in gate.qubits)
            stages[stage].entanglers.append(gate)
            for qubit in gate.qubits:
                latest[qubit], entangled[qubit] = stage, True
            continue
        (qubit,) = gate.qubits
        if entangled[qubit] or len(stages[latest[qubit]].rotations.get(qubit, [])) == SLOTS:
            latest[qubit], entangled[qubit] = latest[qubit] + 1, False
        if latest[qubit] == len(stages):
            stages.append(_Stage({}, []))
        rotation = (next(positions), ROTATIONS.index(gate.name) + 1)
        stages[latest[qubit]].rotations.setdefault(qubit, []).append(rotation)
    return stages


def _compile(circuit: GateList) -> Blocks:
    n = circuit.n_qubits
    blocks_per_layer = ceil(n / _MAX_BLOCK_QUBITS)
    width = ceil(n / blocks_per_layer)
    index = np.arange(2**n)
    plan: list[tuple[list[int], dict[int, list[tuple[int, int]]], list[Gate]]] = []
    for stage in _stages(circuit.gates, n):
        busy = sorted({*stage.rotations, *(() if plan else range(width))})  # the first block needs no reordering
        groups = [busy[start : start + width] for start in range(0, len(busy), width)]
        plan += [(group, stage.rotations, stage.entanglers if group is groups[-1] else []) for group in groups]

    # A block's layout lists, for each of its positions, the amplitude's index in the usual qubit order.
    orders = [group + [qubit for qubit in range(n) if qubit not in group] for group, _, _ in plan]
    layouts = [index.reshape((2,) * n).transpose(order).ravel() for order in orders] + [index]
    angles = np.full((len(plan), width, SLOTS), circuit.n_rotations)
    axes = np.zeros_like(angles)
    sources = np.empty((len(plan), 2**n), np.intp)
    signs = np.ones(sources.shape, np.int8)
    for block, (group, rotations, entanglers) in enumerate(plan):
        for (place, qubit), slot in product(enumerate(group), range(SLOTS)):
            if slot < len(rotations.get(qubit, [])):
                angles[block, place, slot], axes[block, place, slot] = rotations[qubit][slot]
        origin = layouts[block + 1]
        for name, qubits in reversed(entanglers):
            control, target = (n - 1 - qubit for qubit in qubits)
            if name == "cx":
                origin = origin ^ ((origin >> control & 1) << target)
            else:
                signs[block, origin >> control & origin >> target & 1 == 1] *= -1
        sources[block] = np.argsort(layouts[block])[origin]
    return Blocks(angles, axes, sources, signs)
