"""The two kernels of a feature map, as functions of pairs of rows. It imports NumPy alone.

A kernel first turns each row of angles into a *point*, and then compares points.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from qsift.kernels.maps.feature_maps import FeatureMap, map_from_state, state_chunks
from qsift.rules import MAX_QUBITS

#: With this width, the projected kernel of two close product states equals their fidelity.
GAMMA = 0.25
#: The most bytes of states that are held at once: 512 rows of 20 qubits. More rows are compared block by block.
HELD_BYTES = 2**32
#: The other side of a product passes through in pieces of this size: enough rows for the product to run at full speed.
PASSING_BYTES = 2**29
_PASSING_ROWS = 2048


class Pairwise(Protocol):
    def points(self, angles: np.ndarray) -> np.ndarray:
        """Return a point for each row."""

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the kernel of each left point with each right one."""


@dataclass(frozen=True)
class FidelityKernel:
    """K(x, z) = |<phi(x)|phi(z)>|^2. Its points are the angles, since many rows' states may not fit in memory."""

    name: ClassVar[str] = "fidelity"
    feature_map: FeatureMap

    @property
    def precision(self) -> np.dtype:
        """Wide states are held in single precision, which halves their memory and time, and errs by about 1e-5."""
        return np.dtype(np.complex64 if self.feature_map.qubits > MAX_QUBITS else np.complex128)

    @property
    def state_bytes(self) -> int:
        return self.precision.itemsize << self.feature_map.qubits

    def points(self, angles: np.ndarray) -> np.ndarray:
        return angles

    def states(self, angles: np.ndarray) -> np.ndarray:
        """Return rows x 2 x amplitudes: the real and the imaginary parts."""
        parts, row = np.empty((len(angles), 2, 1 << self.feature_map.qubits), np.finfo(self.precision).dtype), 0
        for chunk in state_chunks(self.feature_map, angles):
            parts[row : row + len(chunk), 0], parts[row : row + len(chunk), 1] = chunk.real, chunk.imag
            row += len(chunk)
        return parts

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The shorter side's states are held."""
        if len(left) < len(right):
            return self.between(right, left).T
        kernel, is_square = np.empty((len(left), len(right))), np.array_equal(left, right)
        for block in _blocks(len(right), HELD_BYTES // self.state_bytes):
            held = self.states(right[block])
            if is_square:
                kernel[block, block] = squared_overlaps(held, held)
                kernel[block.stop :, block] = self.against(left[block.stop :], held)
                kernel[block, block.stop :] = kernel[block.stop :, block].T
            else:
                kernel[:, block] = self.against(left, held)
            del held  # before the next block is made
        return kernel

    def against(self, angles: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Return the kernel of rows of angles with states that `states` gave."""
        kernel = np.empty((len(angles), len(held)))
        for block in _blocks(len(angles), min(_PASSING_ROWS, PASSING_BYTES // self.state_bytes)):
            kernel[block] = squared_overlaps(self.states(angles[block]), held)
        return kernel

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.name, "feature_map": self.feature_map.to_state()}


@dataclass(frozen=True)
class ProjectedKernel:
    """K(x, z) = exp(-gamma |r(x) - r(z)|^2), where the point r holds every qubit's Bloch vector (Huang et al. 2021)."""

    name: ClassVar[str] = "projected"
    feature_map: FeatureMap
    gamma: float = GAMMA

    def points(self, angles: np.ndarray) -> np.ndarray:
        chunks = [bloch_vectors(states) for states in state_chunks(self.feature_map, angles)]
        return np.concatenate([np.empty((0, 3 * self.feature_map.qubits)), *chunks])

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return gaussian(left, right, self.gamma)

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.name, "feature_map": self.feature_map.to_state(), "gamma": float(self.gamma)}


QuantumKernel = FidelityKernel | ProjectedKernel


def kernel_from_state(state: dict[str, Any]) -> QuantumKernel:
    """The inverse of a kernel's ``to_state``."""
    feature_map = map_from_state(state["feature_map"])
    return ProjectedKernel(feature_map, state["gamma"]) if state["kind"] == "projected" else FidelityKernel(feature_map)


def gaussian(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    """Return exp(-gamma |left_s - right_t|^2), with its exponent from one matrix product."""
    ones_left, ones_right = np.ones(len(left), left.dtype), np.ones(len(right), right.dtype)
    first = np.column_stack([2 * left, -(left**2).sum(axis=1), -ones_left]) * gamma
    second = np.column_stack([right, ones_right, (right**2).sum(axis=1)])
    exponent = first @ second.T
    return np.exp(exponent, out=exponent)


def squared_overlaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the fidelities of states given as rows x 2 x amplitudes. Those of one array with itself cost half."""
    real = left.reshape(len(left), -1) @ right.reshape(len(right), -1).T
    crossed = left[:, 0] @ right[:, 1].T
    imag = crossed - (crossed.T if left is right else left[:, 1] @ right[:, 0].T)
    return real * real + imag * imag


def bloch_vectors(states: np.ndarray) -> np.ndarray:
    """Return rows x 3 qubits for rows x amplitudes: <X> of each qubit, then each <Y>, then each <Z>."""
    columns, qubits = np.ascontiguousarray(states.T), states.shape[1].bit_length() - 1
    conjugates, chances = columns.conj(), columns.real**2 + columns.imag**2
    vectors = np.empty((3, qubits, len(states)))
    for qubit in reversed(range(qubits)):
        halves = (-1, 2, 1 << qubit, len(states))
        coherence = np.einsum("hlr,hlr->r", conjugates.reshape(halves)[:, 0], columns.reshape(halves)[:, 1])
        zero, one = np.split(chances, 2)  # The higher qubits are summed out already.
        vectors[:, qubit] = 2 * coherence.real, 2 * coherence.imag, (zero - one).sum(axis=0)
        chances = zero + one
    return vectors.reshape(3 * qubits, -1).T


def _blocks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))
