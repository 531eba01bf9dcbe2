"""A trained autoencoder, scored with NumPy alone.

The score of a row with amplitudes a is <a| U^dagger H U |a>: the mean number of trash qubits that read 0.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qsift.autoencoder import export
from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.registry import encoding_from_state
from qsift.autoencoder.gates import Gate
from qsift.autoencoder.ties import Ties
from qsift.circuits.forms import Circuits
from qsift.errors import QsiftError

if TYPE_CHECKING:
    from qsift.circuits.programs import DeviceProgram

#: Fewer rows than this, such as a served request's, never wait for a wide circuit's matrix to be built.
_BATCH = 64
#: Up to this many qubits the circuit's matrix takes milliseconds to build, and is always used.
_NARROW_QUBITS = 7
#: A row's squared length must lie in this range for its score to be a ratio of squares that lost no digits.
_SHORTEST, _LONGEST = 1e-200, 1e200
#: Rows are scored in parts of about this many amplitudes, which stay in the processor's cache, but of no fewer rows.
_PART_AMPLITUDES, _MIN_PART_ROWS = 2**15, 256


@dataclass(frozen=True, eq=False)
class AutoencoderScorer:
    """A gate list, its angles and the fitted encoding. ``ansatz`` and ``layers`` only say where the gates came from."""

    circuit: GateList
    parameters: np.ndarray
    encoding: Encoding
    ansatz: str
    layers: int

    def __post_init__(self) -> None:
        self.circuit.check_angles(self.parameters, "parameters")

    @property
    def n_qubits(self) -> int:
        return self.circuit.n_qubits

    @property
    def trash_qubits(self) -> int:
        return self.circuit.trash_qubits

    def states(self, X: np.ndarray) -> np.ndarray:
        """Return each row's 2^n amplitudes. Qubit 0 is the most significant bit of their index."""
        rows = self._rows(X)
        _refuse_gaps(rows, np.arange(len(rows)))
        return self.encoding.states(rows)

    def scores(self, X: np.ndarray, pool: Executor | None = None) -> np.ndarray:
        """Return each row's score, from 0 to ``trash_qubits``; higher is more anomalous."""
        rows = self._rows(X)
        scores = np.full(len(rows), np.nan)
        by_matrix = self.n_qubits <= _NARROW_QUBITS or self._uses_matrix(len(rows))
        if by_matrix and self.encoding.is_real:
            parts = list(self._parts(len(rows)))
            score = partial(self._quadratic_scores, *self._quadratic_form)
            for part, found in zip(
                parts, (pool.map if pool else map)(score, (rows[part] for part in parts)), strict=True
            ):
                scores[part] = found
        left = np.flatnonzero(np.isnan(scores))  # rows that are complex, wide, zero, extreme or not finite
        for part in self._parts(len(left)):
            _refuse_gaps(rows[left[part]], left[part])
            states = self.states(rows[left[part]])
            if by_matrix and not self.encoding.is_real:
                scores[left[part]] = np.square(np.abs(states @ self.unitary)) @ self.circuit.trash_observable
            else:
                scores[left[part]] = self.circuit.losses(self.parameters, states)
        return scores

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Return each feature's share of each row's score. Shares are at least 0, and a row's add up to 1.

        The score is the squared length of U^dagger sqrt(H) U |a>, and a feature's part is its own entry's square.
        """
        rows = self._rows(X)
        _refuse_gaps(rows, np.arange(len(rows)))
        shares = np.empty(rows.shape)
        for part in self._parts(len(rows)):
            residuals = self.filtered(self.states(rows[part]), np.sqrt(self.circuit.trash_observable))
            shares[part] = self.encoding.feature_shares(rows[part], residuals)
        return shares

    def filtered(self, states: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Return U^dagger diag(diagonal) U applied to each state."""
        if self._uses_matrix(len(states)):
            return (((states @ self.unitary) * diagonal).conj() @ self.unitary.T).conj()
        encoded = self.circuit.apply(self.parameters, states)
        return self.circuit.apply(self.parameters, encoded * diagonal, inverse=True)

    def score_matrix(self, width: int) -> np.ndarray:
        """Return Re(U^dagger H U) on the first ``width`` amplitudes."""
        parts = (self.unitary[:width] * np.sqrt(self.circuit.trash_observable)).view(float)
        return parts @ parts.T

    def circuits(self) -> Circuits:
        """Return the encoder with its trained angles."""
        return Circuits(export.to_qibo(self), export.to_qiskit(self), export.to_qasm(self))

    def device_program(self, max_bases: int) -> "DeviceProgram":
        """Return what a device runs. One basis is enough."""
        from qsift.autoencoder.programs import scoring_program

        return scoring_program(self)

    def to_state(self) -> dict[str, Any]:
        """Return everything that scoring needs, as JSON values and numeric arrays."""
        ties = {"ties": self.circuit.ties.to_state()} if self.circuit.ties else {}
        return ties | {
            "ansatz": self.ansatz,
            "layers": self.layers,
            "n_qubits": self.n_qubits,
            "trash_qubits": self.trash_qubits,
            "gates": [" ".join(map(str, (name, *qubits))) for name, qubits in self.circuit.gates],
            "parameters": self.parameters,
            "encoding": self.encoding.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        gates = tuple(Gate(name, tuple(map(int, qubits))) for name, *qubits in map(str.split, state["gates"]))
        ties = Ties.from_state(state["ties"]) if "ties" in state else None
        circuit = GateList(state["n_qubits"], state["trash_qubits"], gates, ties)
        encoding = encoding_from_state(state["encoding"])
        return cls(circuit, np.asarray(state["parameters"], float), encoding, state["ansatz"], state["layers"])

    @cached_property
    def _batches(self) -> list[int]:
        return []

    @cached_property
    def unitary(self) -> np.ndarray:
        """U transposed: row i is U |i>."""
        return self.circuit.apply(self.parameters, np.eye(2**self.n_qubits))

    @cached_property
    def _quadratic_form(self) -> tuple[np.ndarray, np.ndarray]:
        """Diagonalise Re(U^dagger H U), so that one product gives both a row's score and its length."""
        levels, axes = np.linalg.eigh(self.score_matrix(self.encoding.width))
        weights = np.stack([levels.clip(0, self.trash_qubits), np.ones(len(levels))])
        return self.encoding.mix(np.eye(len(levels))) @ axes, weights

    def _quadratic_scores(self, axes: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the rows' scores by ``_quadratic_form``, and NaN where that would be inexact."""
        with np.errstate(all="ignore"):
            squares = self.encoding.values(rows) @ axes
            squares *= squares
            score, length = weights @ squares.T
            return np.where((length > _SHORTEST) & (length < _LONGEST), score / length, np.nan)

    def _uses_matrix(self, count: int) -> bool:
        """Whether to multiply this many rows by the circuit's matrix, or to simulate each.

        Building the matrix costs about as much as simulating 2^n rows, so batches are simulated until they add up
        to half of that.
        """
        if "unitary" in vars(self):
            return True
        if count >= _BATCH:
            self._batches.append(count)
        return 2 * sum(self._batches) >= 2**self.n_qubits

    def _rows(self, X: np.ndarray) -> np.ndarray:
        rows = np.asarray(X)
        if rows.ndim != 2 or rows.shape[1] != self.encoding.n_features or rows.dtype.kind not in "fiub":
            raise QsiftError(
                f"input: an array of shape {rows.shape} and type {rows.dtype} is not rows of "
                f"{self.encoding.n_features} numbers. Give the features that the model was trained on."
            )
        return rows

    def _parts(self, count: int) -> Iterator[slice]:
        size = max(_MIN_PART_ROWS, _PART_AMPLITUDES // self.encoding.width)
        return (slice(start, start + size) for start in range(0, count, size))


def _refuse_gaps(rows: np.ndarray, positions: np.ndarray) -> None:
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        value = "NaN" if np.isnan(rows[row, column]) else rows[row, column]
        raise QsiftError(
            f"input: row {positions[row] + 1:,}, feature {column + 1:,} is {value}, and only finite numbers have a "
            "score. Fill it in or remove the row."
        )
