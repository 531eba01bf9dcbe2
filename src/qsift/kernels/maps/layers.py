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
from qsift.rules import MAX_QUBITS

_H = np.array([[1, 1], [1, -1]]) * 0.5**0.5
#: The matrix that takes each rotation's axis to Z.
TO_Z = {"rx": _H, "ry": _H * [1, -1j], "rz": np.eye(2)}
#: A wide map's fixed gates are applied to this many qubits at a time: more cost arithmetic, and fewer cost passes.
FACTOR_QUBITS = 5
#: Fixed gates that undo each other leave no more than this rounding error.
_ROUNDING = 1e-14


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
        sources = np.array([_sources(masks) for masks in parities])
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
        """Return rows x 2^qubits complex amplitudes, in column-major order, for rows of features."""
        qubits = self.matrices.shape[1]
        phasors, diagonals = _phasors(self.values(np.ascontiguousarray(rows.T))), {}
        state = self._first_state
        for layer, (factors, terms, sources) in enumerate(self._steps):
            if layer:
                state = _multiplied(factors, state)
            if terms:
                if terms not in diagonals:  # Repetitions share theirs.
                    diagonals[terms] = _diagonal([(mask, phasors[place]) for mask, place in terms], qubits)
                state = state * diagonals[terms]
            state = state if sources is None else state[sources]
        return state.T if self.angles else np.repeat(state, len(rows), axis=1).T

    @cached_property
    def _first_state(self) -> np.ndarray:
        """The state after the first layer's matrices, which is the same for every row."""
        return _multiplied(self._steps[0][0], np.eye(self.sources.shape[1], 1, dtype=complex))

    @cached_property
    def _steps(self) -> list[tuple[list[np.ndarray], tuple[tuple[int, int], ...], np.ndarray | None]]:
        """Each layer's matrices as a few Kronecker factors, real if they can be, its terms, and any permutation."""
        steps, qubits = [], self.matrices.shape[1]
        count = 2 if qubits <= MAX_QUBITS else -(-qubits // FACTOR_QUBITS)
        for layer, (matrices, sources) in enumerate(zip(self.matrices, self.sources, strict=True)):
            matrices = matrices if matrices.imag.any() else matrices.real
            factors = [reduce(np.kron, [np.eye(1), *part]) for part in np.array_split(matrices[::-1], count)]
            terms = tuple((mask, place) for at, mask, place in self.terms.tolist() if at == layer)
            steps.append((factors, terms, sources if (np.diff(sources) != 1).any() else None))
        return steps


def _sources(parities: np.ndarray) -> np.ndarray:
    """Return where each amplitude comes from, when each qubit j becomes the parity of the qubits in ``parities[j]``."""
    places, targets = 1 << np.arange(len(parities)), np.zeros(1, np.int64)
    for qubit in range(len(parities)):
        targets = np.concatenate([targets, targets ^ (parities >> qubit & 1) @ places])
    return np.argsort(targets)


def _multiplied(factors: list[np.ndarray], state: np.ndarray) -> np.ndarray:
    """Apply a Kronecker product, given from the highest qubits down, to amplitudes x rows."""
    parts, done = state.view(float if np.isrealobj(factors[0]) else complex), 1
    for factor in factors:
        parts = factor @ parts.reshape(done, len(factor), -1)
        done *= len(factor)
    return parts.reshape(done, -1).view(complex)


def _is_phase(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix - matrix[0, 0] * np.eye(2)).max() < _ROUNDING)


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
