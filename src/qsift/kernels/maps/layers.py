"""A feature map as a few layers, whatever its number of gates, and their simulation on many rows at once.

A layer is a fixed matrix on each qubit, then a diagonal, then a permutation. The last two are any run of RZ and CNOT
gates: each RZ turns about the parity of some of the layer's input qubits, and the CNOTs only move amplitudes.
An RX or RY that depends on the features is an RZ between two fixed matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from qsift.errors import QsiftError
from qsift.kernels.maps.angles import evaluate

_H = np.array([[1, 1], [1, -1]]) * 0.5**0.5
#: The matrix that takes each rotation's axis to Z.
TO_Z = {"rx": _H, "ry": _H * [1, -1j], "rz": np.eye(2)}


@dataclass(frozen=True, eq=False)
class Layers:
    """Amplitudes are in Qiskit's order, and states are defined up to a global phase."""

    #: layers x qubits x 2 x 2. A qubit that needs no matrix has exactly the identity.
    matrices: np.ndarray
    #: A row for each RZ, by layer: its layer, the qubits of its parity as bits, and its place in ``angles``.
    terms: np.ndarray
    #: layers x 2^qubits: where each amplitude was before the layer's permutation.
    sources: np.ndarray
    #: The distinct angles, as in `qsift.kernels.maps.angles`.
    angles: list[Any]

    @classmethod
    def of(cls, qubits: int, gates: Sequence[Sequence[Any]]) -> Self:
        """Put each gate, as in `qsift.kernels.maps.gates`, into the earliest layer that can take it."""
        matrices: list[np.ndarray] = []
        parities: list[np.ndarray] = []
        terms, places, angles = [], dict[str, int](), list[Any]()
        latest, waiting = [-1] * qubits, [np.eye(2)] * qubits  # each qubit's last layer, and its fixed gates since

        def enter(on: Sequence[int]) -> int:
            changed = [qubit for qubit in on if not _is_phase(waiting[qubit])]
            layer = max(0, *(latest[qubit] + (qubit in changed) for qubit in on))
            if layer == len(matrices):
                matrices.append(np.tile(np.eye(2, dtype=complex), (qubits, 1, 1)))
                parities.append(1 << np.arange(qubits))
            for qubit in on:
                if qubit in changed:
                    matrices[layer][qubit] = waiting[qubit]
                latest[qubit], waiting[qubit] = layer, np.eye(2)
            return layer

        for name, on, angle in gates:
            qubit = on[-1]
            if name == "cx":
                layer = enter(on)
                parities[layer][qubit] ^= parities[layer][on[0]]
            elif name == "h":
                waiting[qubit] = _H @ waiting[qubit]
            elif isinstance(angle, list):
                waiting[qubit] = TO_Z[name] @ waiting[qubit]
                layer, place = enter(on), places.setdefault(repr(angle), len(places))
                if place == len(angles):
                    angles.append(angle)
                terms.append((layer, int(parities[layer][qubit]), place))
                waiting[qubit] = TO_Z[name].conj().T
            else:
                turn = TO_Z[name].conj().T * np.exp([-0.5j * angle, 0.5j * angle])
                waiting[qubit] = turn @ TO_Z[name] @ waiting[qubit]
        for qubit in range(qubits):
            enter([qubit])
        bits = np.bitwise_count(np.array(parities)[:, None] & np.arange(1 << qubits)[:, None]) & 1
        sources = np.argsort(bits @ (1 << np.arange(qubits)))
        return cls(np.array(matrices), np.array(sorted(terms), np.int64).reshape(-1, 3), sources, angles)

    def values(self, features: np.ndarray) -> np.ndarray:
        """Return the value of each of ``angles``. Features, and angles, lie along the first axis."""
        values = np.empty((len(self.angles), *features.shape[1:]))
        with np.errstate(all="ignore"):
            for place, angle in enumerate(self.angles):
                values[place] = evaluate(angle, features)
        if not np.isfinite(values).all():
            row = features[:, ~np.isfinite(values).all(axis=0)][:, 0]
            raise QsiftError(
                f"feature_map: one of its angles is undefined at x = {row.round(3).tolist()}. Scaled features lie "
                "within half the bandwidth of pi, so write a map that is defined there, such as in x - pi."
            )
        return values

    def states(self, rows: np.ndarray) -> np.ndarray:
        """Return rows x 2^qubits complex amplitudes, in column-major order, for rows x qubits features."""
        qubits, dim = self.matrices.shape[1], self.sources.shape[1]
        phasors, diagonals = _phasors(self.values(np.ascontiguousarray(rows.T))), {}
        state = np.eye(dim, 1, dtype=complex)
        for high, low, terms, sources in self._steps:
            parts = state.view(float if np.isrealobj(high) else complex)
            parts = low @ (high @ parts.reshape(len(high), -1)).reshape(len(high), len(low), -1)
            state = parts.reshape(dim, -1).view(complex)
            if terms:
                if terms not in diagonals:  # Repetitions share theirs.
                    diagonals[terms] = _diagonal([(mask, phasors[place]) for mask, place in terms], qubits)
                state = state * diagonals[terms]
            state = state if sources is None else state[sources]
        return state.T if state.shape[1] == len(rows) else np.repeat(state, len(rows), axis=1).T

    @cached_property
    def _steps(self) -> list[tuple[np.ndarray, np.ndarray, tuple[tuple[int, int], ...], np.ndarray | None]]:
        """Each layer's matrices as two Kronecker factors, real if they can be, its terms, and any permutation."""
        steps, half = [], self.matrices.shape[1] // 2
        for layer, (matrices, sources) in enumerate(zip(self.matrices, self.sources, strict=True)):
            matrices = matrices if matrices.imag.any() else matrices.real
            high, low = (reduce(np.kron, [np.eye(1), *part[::-1]]) for part in (matrices[half:], matrices[:half]))
            terms = tuple((mask, place) for at, mask, place in self.terms.tolist() if at == layer)
            steps.append((high, low, terms, sources if (np.diff(sources) != 1).any() else None))
        return steps


def _is_phase(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix - matrix[0, 0] * np.eye(2)).max() < 1e-14)


def _phasors(angles: np.ndarray) -> np.ndarray:
    """Return exp(-i angles / 2), by way of the tangent, which NumPy vectorises where it does not the sine."""
    tangent = np.tan(angles * -0.25)
    scale = 2 / (1 + tangent * tangent)
    phasors = np.empty(angles.shape, complex)
    phasors.real, phasors.imag = scale - 1, tangent * scale
    return phasors


def _diagonal(terms: list[tuple[int, np.ndarray]], qubits: int) -> np.ndarray:
    """Return 2^qubits x rows products of each term's phasor, conjugated where its parity is odd.

    They are doubled a qubit at a time, since a product costs far less than a sine. An axis along which
    nothing varies may have length 1.
    """
    if not any(mask for mask, _ in terms):
        return reduce(np.multiply, [phasor for _, phasor in terms] or [np.ones(1)])[None]
    top = 1 << qubits - 1
    rest = _diagonal([term for term in terms if term[0] < top], qubits - 1)
    field = _diagonal([(mask - top, phasor) for mask, phasor in terms if mask >= top], qubits - 1)
    doubled = np.empty((2, top, len(terms[0][1])), complex)
    np.multiply(rest, field, out=doubled[0])
    np.multiply(rest, field.conj(), out=doubled[1])
    return doubled.reshape(2 * top, -1)
