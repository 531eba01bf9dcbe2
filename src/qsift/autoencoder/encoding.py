"""How a row becomes the amplitudes of a state."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Encoding:
    n_features: int
    center: np.ndarray | None = None
    scale: np.ndarray | None = None
    reference: float = 0.0

    @property
    def width(self) -> int:
        return self.n_features + (self.center is not None)

    @property
    def n_qubits(self) -> int:
        return max(2, (self.width - 1).bit_length())

    def amplitudes(self, rows: np.ndarray) -> np.ndarray:
        if self.center is None:
            values = np.array(rows, float)
            values[~values.any(axis=1)] = 1
        else:
            values = np.hstack([(rows - self.center) / self.scale, np.full((len(rows), 1), self.reference)])
        return values / np.linalg.norm(values, axis=1, keepdims=True)

    def to_state(self) -> dict[str, Any]:
        return dict(vars(self))


def fit_encoding(rows: np.ndarray, kind: str) -> Encoding:
    if kind in ("amplitude", "image"):
        return Encoding(rows.shape[1])
    low, center, high = np.quantile(rows, [0.25, 0.5, 0.75], axis=0)
    scale = np.where(high > low, (high - low) / 1.349, rows.std(axis=0))
    return Encoding(rows.shape[1], center, np.where(scale > 0, scale, 1), 2 * rows.shape[1] ** 0.5)
