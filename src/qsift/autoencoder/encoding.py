"""How a row becomes the real amplitudes of a state. ``fitting.py`` learns these encodings from normal rows.

An encoding computes ``values`` of a row, mixes them linearly, divides them by their length and pads them with
zeros to a power of two. The linear step stands apart so that a scorer can fold it into its own matrix.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qsift.errors import QsiftError


@dataclass(frozen=True, eq=False)
class Encoding:
    """Plain amplitude encoding: the row divided by its length. A row of zeros counts as a row of ones."""

    kind: ClassVar[str] = "amplitude"
    n_features: int

    @property
    def width(self) -> int:
        """The number of amplitudes before padding; the features come first."""
        return self.n_features

    @property
    def n_qubits(self) -> int:
        return max(2, (self.width - 1).bit_length())

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Return ``width`` float64 numbers a row; some are not finite exactly where the row is not."""
        return np.asarray(rows, float)

    def mix(self, values: np.ndarray) -> np.ndarray:
        return values

    def decode(self, mixed: np.ndarray) -> np.ndarray:
        """Undo ``mix`` and ``values``, as far as they can be undone."""
        return mixed

    def blame(self, rows: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Turn the parts of a score that fall on each amplitude into each feature's share of it."""
        return _shares(parts[:, : self.n_features])

    def amplitudes(self, rows: np.ndarray) -> np.ndarray:
        """Return unit vectors of length ``width``."""
        mixed = self.mix(self.values(rows))
        peak = np.abs(mixed).max(axis=1, keepdims=True)  # dividing by it first keeps the squares in range
        mixed = np.divide(mixed, peak, out=np.ones(mixed.shape), where=peak > 0)
        return mixed / np.sqrt(np.vecdot(mixed, mixed))[:, None]

    def to_state(self) -> dict[str, Any]:
        return {"kind": self.kind, **{field.name: getattr(self, field.name) for field in fields(self)}}


@dataclass(frozen=True, eq=False)
class ImageEncoding(Encoding):
    """The square root of each pixel's brightness, plus a glow, sharpened along both axes.

    With the root, a pixel's brightness is its probability, and faint strokes count. The glow makes a blank or dim
    image differ from a bright one. Sharpening stresses the detail in which images of different kinds differ.
    It works at an eighth of the side; finer detail, which a circuit has too few angles to learn, is damped.
    """

    kind: ClassVar[str] = "image"
    columns: int
    black: float
    glow: float
    #: The share of each of its two neighbours that a pixel loses, along each axis in turn; 0 turns all filtering off.
    sharpness: float

    def values(self, rows: np.ndarray) -> np.ndarray:
        light = np.asarray(rows, float) - self.black if self.black else np.asarray(rows, float)
        roots = np.sqrt(light) if light.min(initial=0) >= 0 else np.copysign(np.sqrt(np.abs(light)), light)
        roots += self.glow
        return roots

    def mix(self, values: np.ndarray) -> np.ndarray:
        return self._filter(values, [sharpen @ smooth for sharpen, smooth in self._filters])

    def decode(self, mixed: np.ndarray) -> np.ndarray:
        """The smoothing stays: undoing it would show little but noise."""
        roots = self._filter(mixed, [np.linalg.inv(sharpen) for sharpen, _ in self._filters]) - self.glow
        return roots * np.abs(roots) + self.black

    @cached_property
    def _filters(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The sharpening and smoothing matrices of each axis. Saved models rely on these formulas."""
        filters = []
        for side in (self.n_features // self.columns, self.columns) if self.sharpness else ():
            apart, step = np.abs(np.subtract.outer(np.arange(side), np.arange(side))), max(1, side // 8)
            bell = np.exp(-0.5 * (20 * apart / side) ** 2) if step > 1 else np.eye(side)
            smooth = 0.9 * bell / bell.sum(axis=1, keepdims=True) + 0.1 * np.eye(side)
            filters.append((np.eye(side) - self.sharpness * (apart == step), smooth))
        return filters

    def _filter(self, values: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
        if not matrices:
            return values
        down, across = matrices
        return (down @ values.reshape(len(values), len(down), len(across)) @ across.T).reshape(values.shape)


@dataclass(frozen=True, eq=False)
class TableEncoding(Encoding):
    """The row's robust z-scores, clipped, then a constant *reference* and a *distance* amplitude.

    Beside the reference, the z-scores keep their size when the row is divided by its length. The distance is
    gain * (|z| - radius) where that is positive; it exposes rows far out in a direction that the circuit keeps.
    Clipping would hide an absurd value, so each doubling of a z-score beyond its column's limit adds ``alarm``.
    """

    kind: ClassVar[str] = "table"
    center: np.ndarray
    scale: np.ndarray
    clip: float
    reference: float
    radius: float
    gain: float
    limit: np.ndarray
    #: The amplitudes that the trained circuit scores highest; zeros until it is trained.
    alarm: np.ndarray

    @property
    def width(self) -> int:
        return self.n_features + 2

    def values(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), self.width))
        z = self._z_scores(rows)
        with np.errstate(over="ignore"):
            far = np.flatnonzero(~(np.vecdot(z, z) <= self.limit.min() ** 2))
        beyond = self._doublings(z[far]).max(axis=1, keepdims=True)
        beyond[~np.isfinite(rows[far]).all(axis=1)] = np.nan
        values[:, :-2] = z.clip(-self.clip, self.clip, out=z)
        values[:, -2] = self.reference
        values[:, -1] = self.gain * np.maximum(np.sqrt(np.vecdot(z, z)) - self.radius, 0)
        values[far] += beyond * self.alarm
        return values

    def decode(self, mixed: np.ndarray) -> np.ndarray:
        return mixed[:, :-2] * self.scale + self.center

    def blame(self, rows: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """The reference's and the distance's parts go by the z-scores, the alarm's to the columns that raised it."""
        z = self._z_scores(rows)
        doublings = self._doublings(z)
        rest = parts[:, self.n_features :].sum(axis=1, keepdims=True)
        usual = parts[:, : self.n_features] + rest * _shares(np.square(z.clip(-self.clip, self.clip)))
        raised = doublings.max(axis=1, keepdims=True).clip(0, 1)
        return (1 - raised) * _shares(usual) + raised * _shares(doublings)

    def _doublings(self, z: np.ndarray) -> np.ndarray:
        return np.log2((np.abs(z) / self.limit).clip(1, 2.0**64))

    def _z_scores(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = np.subtract(rows, self.center, order="C")
            z *= 1 / self.scale
        return z


def _shares(weights: np.ndarray) -> np.ndarray:
    weights = weights + 1e-300  # a row of zeros is shared equally
    return weights / weights.sum(axis=1, keepdims=True)


def encoding_from_state(state: dict[str, Any]) -> Encoding:
    kinds = {kind.kind: kind for kind in (Encoding, ImageEncoding, TableEncoding)}
    if state["kind"] not in kinds:
        raise QsiftError(f'model: its encoding "{state["kind"]}" is unknown to this release. Upgrade qsift.')
    return kinds[state["kind"]](**{name: value for name, value in state.items() if name != "kind"})
