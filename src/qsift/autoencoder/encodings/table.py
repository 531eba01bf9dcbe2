"""A table's row as its offset from one centre, the median. The constants were chosen on card payments."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import TINY, Encoding, shares

#: Every encoding of a table adds a reference and a distance to the columns.
EXTRA_AMPLITUDES = 2
_CLIP = 5.0
#: The reference, in lengths of a row whose z-scores are all 1.
_REFERENCE = 1.5
#: The share of normal rows inside the radius, whose distance amplitude is 0.
_INSIDE_RADIUS = 0.95
#: Bounds the gain where no row lies beyond the radius.
_MIN_EXCESS = 1e-3
#: The share of a column's values, at each end, that does not count for its scale.
_TRIMMED = 0.01
#: The rows from which a wide table's main directions are estimated.
_GRAM_ROWS = 512
#: Keeps the squares of absurd values in range.
_MAX_DOUBLINGS = 64
#: Power iteration on the fourth power of the trash observable, which separates its highest level sooner.
_POWER_STEPS, _POWER = 12, 4


@dataclass(frozen=True, eq=False)
class TableEncoding(Encoding):
    """The row's robust z-scores, clipped, then a constant *reference* and a *distance* amplitude.

    Beside the reference, the z-scores keep their size when the row is divided by its length. The distance is
    gain * (|z| - radius) where that is positive; it exposes rows far out in a direction that the circuit keeps.
    Clipping would hide an absurd value, so each doubling of a z-score beyond its column's limit adds
    ``outlier_state``.
    """

    kind: ClassVar[str] = "table"
    stored_keys: ClassVar[dict[str, str]] = {"outlier_state": "alarm"}
    center: np.ndarray
    scale: np.ndarray
    clip: float
    reference: float
    radius: float
    gain: float
    limit: np.ndarray
    #: The amplitudes that the trained circuit scores highest; zeros until it is trained.
    outlier_state: np.ndarray

    @property
    def width(self) -> int:
        return self.n_features + EXTRA_AMPLITUDES

    def describe(self) -> str:
        return "table, offsets from the median"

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
        values[far] += beyond * self.outlier_state
        return values

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        return mixed[:, : self.n_features] * self.scale + self.center

    def feature_shares(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The reference's and the distance's parts go by the z-scores. Columns beyond their limit take over."""
        parts = np.square(np.abs(residuals))
        z = self._z_scores(rows)
        doublings = self._doublings(z)
        rest = parts[:, self.n_features :].sum(axis=1, keepdims=True)
        usual = parts[:, : self.n_features] + rest * shares(np.square(z.clip(-self.clip, self.clip)))
        beyond = doublings.max(axis=1, keepdims=True).clip(0, 1)
        return (1 - beyond) * shares(usual) + beyond * shares(doublings)

    def with_outlier_state(self, circuit: GateList, angles: np.ndarray) -> "TableEncoding":
        """Return this encoding with the amplitudes that the trained circuit scores highest."""
        used = np.arange(2**circuit.n_qubits) < self.width
        state = used * np.cos(np.arange(len(used)))[None]  # any start that is no eigenvector will do
        for _ in range(_POWER_STEPS):
            weighted = circuit.apply(angles, state) * circuit.trash_observable**_POWER
            state = used * circuit.apply(angles, weighted, inverse=True).real
            state /= np.linalg.norm(state)
        return replace(self, outlier_state=self.reference * state[0, used])

    def _doublings(self, z: np.ndarray) -> np.ndarray:
        return np.log2((np.abs(z) / self.limit).clip(1, 2.0**_MAX_DOUBLINGS))

    def _z_scores(self, rows: np.ndarray) -> np.ndarray:
        return z_scores(rows, self.center, self.scale)


def z_scores(rows: np.ndarray, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        z = np.subtract(rows, center, order="C")
        z *= 1 / scale
    return z


def usable_scale(center: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's scale, and whether the column is constant.

    A constant column's scale makes any real departure extreme, and a rounding to single precision none.
    """
    double_rounding, single_rounding, near_zero = 1e-13, 1e-6, 1e-9
    constant = spread <= double_rounding * np.abs(center) + TINY
    return np.where(constant, single_rounding * np.abs(center) + near_zero, spread), constant


def inner_range(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's lowest and highest value without the outer 1%: from ten rows on, at least one."""
    trimmed = max(int(_TRIMMED * len(sample)), int(len(sample) >= 10))
    ordered = np.sort(sample, axis=0)
    return ordered[trimmed], ordered[-1 - trimmed]


def fit_table(rows: np.ndarray, sample: np.ndarray) -> TableEncoding:
    """Fit the statistics to ``sample``, and the limits to all ``rows``."""
    n_features = sample.shape[1]
    median = np.median(sample, axis=0)
    # Unlike the interquartile range, the mean absolute deviation suits binary columns too.
    # The factor makes it a normal distribution's standard deviation.
    deviation = np.abs(sample.clip(*inner_range(sample)) - median).mean(axis=0) * (np.pi / 2) ** 0.5
    scale, _ = usable_scale(median, deviation)
    reach = np.maximum(rows.max(axis=0) - median, median - rows.min(axis=0))
    # Rounded up to a power of two, so that no row's extreme value can be read back.
    limit = 2 ** np.ceil(np.log2(2 * np.maximum(reach / scale, _CLIP)))

    z = ((sample - median) / scale).clip(-_CLIP, _CLIP)
    lengths = np.linalg.norm(z, axis=1)
    radius = float(np.quantile(lengths, _INSIDE_RADIUS))
    excess = max(np.mean(np.maximum(lengths - radius, 0) ** 2), _MIN_EXCESS)
    # The distance gets half the weight of the weakest direction that is kept, so that it is never kept itself.
    gain = float(np.sqrt(_weakest_kept_variance(z) / 2 / excess))
    reference, untrained = _REFERENCE * n_features**0.5, np.zeros(n_features + EXTRA_AMPLITUDES)
    return TableEncoding(n_features, median, scale, _CLIP, reference, radius, gain, limit, untrained)


def _weakest_kept_variance(z: np.ndarray) -> float:
    """Return the variance along the last of the directions that the default kept qubits hold beside the reference."""
    n_features = z.shape[1]
    layout = Encoding(n_features + EXTRA_AMPLITUDES)
    directions = 2 ** (layout.n_qubits - layout.default_trash_qubits) - 1
    part = z if n_features <= _GRAM_ROWS else z[:_GRAM_ROWS]
    gram = part.T @ part if len(part) > n_features else part @ part.T
    variances = np.linalg.eigvalsh(gram / len(part))[::-1].clip(0)
    return float(variances[np.clip(directions - 1, 0, len(variances) - 1)])
