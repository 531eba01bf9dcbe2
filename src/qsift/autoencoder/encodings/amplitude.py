"""Plain amplitude encoding, which the other encodings extend.

An encoding computes ``values`` of a row, mixes them linearly, divides them by their length and pads them with
zeros to a power of two. The linear step stands apart so that a scorer can fold it into its own matrix.
"""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

MIN_QUBITS = 2
#: Two kept qubits hold the mean state and three directions around it.
_KEPT_QUBITS = 2
#: Added to a divisor that may be zero. It is lost in any other sum.
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Encoding:
    """The row divided by its length. A row of zeros counts as a row of ones."""

    kind: ClassVar[str] = "amplitude"
    #: Whether the amplitudes are real, and whether a row can be read back from them.
    is_real: ClassVar[bool] = True
    has_decoder: ClassVar[bool] = True
    #: The fields that a stored model holds under another key.
    stored_keys: ClassVar[dict[str, str]] = {}
    n_features: int

    @property
    def width(self) -> int:
        """The number of amplitudes before padding."""
        return self.n_features

    @property
    def n_qubits(self) -> int:
        return max(MIN_QUBITS, (self.width - 1).bit_length())

    @property
    def default_trash_qubits(self) -> int:
        """All but two qubits, and at least two."""
        return max(MIN_QUBITS, self.n_qubits - _KEPT_QUBITS)

    def describe(self) -> str:
        return "the row divided by its length"

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Return ``width`` float64 numbers a row; some are not finite exactly where the row is not."""
        return np.asarray(rows, float)

    def mix(self, values: np.ndarray) -> np.ndarray:
        return values

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        """Undo ``mix`` and ``values``, as far as they can be undone. ``mixed`` is what a circuit kept of ``rows``."""
        return mixed

    def feature_shares(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return each feature's share of each score. A score is the squared length of its row of ``residuals``."""
        return shares(np.square(np.abs(residuals[:, : self.n_features])))

    def amplitudes(self, rows: np.ndarray) -> np.ndarray:
        """Return unit vectors of length ``width``."""
        mixed = self.mix(self.values(rows))
        peak = np.abs(mixed).max(axis=1, keepdims=True)  # dividing by it first keeps the squares in range
        mixed = np.divide(mixed, peak, out=np.ones(mixed.shape, mixed.dtype), where=peak > 0)
        return mixed / np.sqrt(np.vecdot(mixed, mixed).real)[:, None]

    def states(self, rows: np.ndarray) -> np.ndarray:
        """Return the amplitudes, padded to 2^n."""
        return np.pad(self.amplitudes(rows), [(0, 0), (0, 2**self.n_qubits - self.width)])

    def to_state(self) -> dict[str, Any]:
        names = [field.name for field in fields(self)]
        return {"kind": self.kind} | {self.stored_keys.get(name, name): getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{name: state[cls.stored_keys.get(name, name)] for name in names})


def shares(weights: np.ndarray) -> np.ndarray:
    """Scale each row to a sum of 1. A row of zeros is shared equally."""
    weights = weights + TINY
    return weights / weights.sum(axis=1, keepdims=True)
