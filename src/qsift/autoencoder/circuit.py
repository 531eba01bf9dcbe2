"""A circuit as plain data, and its NumPy simulator.

Qubit 0 is the most significant bit of an amplitude's index, as in Qibo.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsift.autoencoder.blocks import SLOTS, UNITS, Blocks, compile_blocks
from qsift.autoencoder.gates import ENTANGLERS, ROTATIONS, Gate
from qsift.autoencoder.ties import Ties
from qsift.errors import QsiftError
from qsift.rules import MAX_QUBITS

#: The states that are simulated at a time, up to this many qubits and beyond: they stay in the processor's cache.
_NARROW_QUBITS, _NARROW_BATCH, _WIDE_BATCH = 8, 128, 32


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
        return compile_blocks(self.gates, self.n_qubits, self.is_real)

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
        sources, signs = self.blocks.sources, self.blocks.signs
        if inverse:
            matrices, sources = matrices[::-1].conj().mT, np.argsort(sources[::-1], axis=1)
            signs = np.take_along_axis(signs[::-1], sources, axis=1)
        signed = signs.min(axis=1) < 0
        result = np.empty(states.shape, np.result_type(matrices, states))
        size = _NARROW_BATCH if self.n_qubits <= _NARROW_QUBITS else _WIDE_BATCH
        for start in range(0, len(states), size):
            psi = np.array(states[start : start + size].T, result.dtype, order="C")
            spare = np.empty_like(psi)
            # Stacks of small products keep BLAS on one thread: on a busy machine its threads wait for each other.
            stack, spare_stack = (a.reshape(matrices.shape[1], -1, a.shape[1]).swapaxes(0, 1) for a in (psi, spare))
            for block in range(len(sources)):
                psi.take(sources[block], axis=0, out=spare, mode="clip")
                if signed[block]:
                    spare *= signs[block, :, None]
                if block < len(matrices):
                    np.matmul(matrices[block], spare_stack, out=stack)
            result[start : start + size] = spare.T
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
