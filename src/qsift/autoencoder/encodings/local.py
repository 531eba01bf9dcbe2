"""A row as its offset from the nearest prototypes: the default encodings of tables and of images.

A circuit's score is a quadratic form, which sees one cloud of rows. Taking each row from its own local centre lays
all kinds of normal row over each other, so that one cloud is all there is.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np

from qsift.autoencoder.encodings.amplitude import Encoding, shares
from qsift.autoencoder.encodings.image import ImageEncoding
from qsift.autoencoder.encodings.prototypes import MIN_ROWS, Prototypes, fit_prototypes
from qsift.autoencoder.encodings.table import EXTRA_AMPLITUDES, inner_range, usable_scale, z_scores

#: An image is reduced to this many coordinates, which fill six qubits. The default depth cannot learn more.
IMAGE_COORDINATES = 2**6 - EXTRA_AMPLITUDES
#: The reference is three times the length that 99% of the training rows stay below. Such a row has a tenth of its
#: probability outside the reference, so it scores well below a row far out in any direction, which scores at least 1.
_REFERENCE, _REFERENCE_QUANTILE = 3.0, 0.99
#: The rows from which that quantile, and an image's principal axes, are estimated.
_ESTIMATION_ROWS = 2000
#: The values that become points at a time. An image's filters make several copies of them.
_PART_VALUES = 2**18
#: A shorter length than this is rounding error: the training rows are all the same.
_MIN_LENGTH = 1e-6
#: A value that lies this many inner ranges beyond its column's inner range counts for the scale as if it lay there.
_FENCE = 3.0
# Stored models rely on the next two.
#: The weight of the squared distance to the nearest prototype.
_NEAREST_WEIGHT = 0.25
#: Beyond this, a z-score grows with its logarithm, so that one heavy-tailed column does not drown the others.
_LINEAR_Z = 10.0


@dataclass(frozen=True, eq=False)
class LocalEncoding(Encoding):
    """The offset of a row's point from its local centre, then a *distance* and a constant *reference*.

    Beside the reference, the offset keeps its size when the row is divided by its length. The distance holds what the
    offset misses: the way to the nearest prototype (midway between two, the offset is 0), the prototypes'
    remoteness, and whatever the point leaves out of the row.
    """

    prototypes: np.ndarray
    remoteness: np.ndarray
    reference: float

    @property
    def width(self) -> int:
        return self.prototypes.shape[1] + EXTRA_AMPLITUDES

    @property
    def default_trash_qubits(self) -> int:
        """All of them. Only the reference then scores 0, and no direction is left unseen."""
        return self.n_qubits

    def points(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Return the rows in the prototypes' coordinates, and the squared length that those leave out."""
        raise NotImplementedError

    def values(self, rows: np.ndarray) -> np.ndarray:
        points, left_out = self.points(rows)
        location = self._prototypes.locate(points)
        values = np.empty((len(rows), self.width))
        np.subtract(points, location.centers, out=values[:, :-2])
        values[:, -2] = np.sqrt(_NEAREST_WEIGHT * location.nearest + location.remoteness**2 + left_out)
        values[:, -1] = self.reference
        return values

    def fitted(self, sample: np.ndarray, most: int, max_contamination: float, rng: np.random.Generator) -> Self:
        """Return this encoding with up to ``most`` prototypes of the sample, and a reference to match."""
        parts = np.array_split(sample, ceil(sample.size / _PART_VALUES))
        found = fit_prototypes(np.vstack([self.points(part)[0] for part in parts]), most, max_contamination, rng)
        encoding = replace(self, prototypes=found.points, remoteness=found.remoteness)
        spread_out = sample[:: 1 + len(sample) // _ESTIMATION_ROWS]
        lengths = np.linalg.norm(encoding.values(spread_out)[:, :-1], axis=1)
        usual = float(np.quantile(lengths, _REFERENCE_QUANTILE))
        return replace(encoding, reference=_REFERENCE * usual if usual > _MIN_LENGTH else 1.0)

    def _restored_points(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        return self._prototypes.locate(self.points(rows)[0]).centers + mixed[:, :-2]

    @cached_property
    def _prototypes(self) -> Prototypes:
        return Prototypes(self.prototypes, self.remoteness)


@dataclass(frozen=True, eq=False)
class LocalTableEncoding(LocalEncoding):
    """A point is the row's z-scores."""

    kind: ClassVar[str] = "local_table"
    center: np.ndarray
    scale: np.ndarray
    #: The largest z-score of each column. It binds only in a column that was constant.
    ceiling: np.ndarray

    def describe(self) -> str:
        return f"table, offsets from {len(self.prototypes)} prototypes"

    def points(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        z = z_scores(rows, self.center, self.scale)
        with np.errstate(over="ignore"):
            far = np.flatnonzero(~(np.vecdot(z, z) <= min(_LINEAR_Z, self.ceiling.min()) ** 2))
        sizes = np.minimum(np.abs(z[far]), self.ceiling)
        beyond = sizes > _LINEAR_Z
        sizes[beyond] = _LINEAR_Z * (1 + np.log(sizes[beyond] / _LINEAR_Z))
        sizes[~np.isfinite(rows[far])] = np.nan
        z[far] = np.copysign(sizes, z[far])
        return z, 0.0

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        z = self._restored_points(rows, mixed)
        beyond = np.abs(z) > _LINEAR_Z
        z[beyond] = np.copysign(_LINEAR_Z * np.exp(np.abs(z[beyond]) / _LINEAR_Z - 1), z[beyond])
        return z * self.scale + self.center

    def feature_shares(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The distance's and the reference's parts go by the offsets, and for a remote row by its z-scores."""
        parts = np.square(np.abs(residuals))
        z = self.points(rows)[0]
        location = self._prototypes.locate(z)
        causes = np.square(z - location.centers) + location.remoteness[:, None] ** 2 * shares(np.square(z))
        rest = parts[:, self.n_features :].sum(axis=1, keepdims=True)
        return shares(parts[:, : self.n_features] + rest * shares(causes))


@dataclass(frozen=True, eq=False)
class LocalImageEncoding(LocalEncoding):
    """A point is the image's amplitudes under ``pixels``, along the principal axes of the normal images."""

    kind: ClassVar[str] = "local_image"
    pixels: ImageEncoding
    mean: np.ndarray
    #: One column for each coordinate.
    axes: np.ndarray

    def describe(self) -> str:
        return f"image, offsets from {len(self.prototypes)} prototypes"

    def points(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centered = self.pixels.amplitudes(rows) - self.mean
        centered[~np.isfinite(rows).all(axis=1)] = np.nan
        points = centered @ self.axes
        return points, np.maximum(np.vecdot(centered, centered) - np.vecdot(points, points), 0)

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        amplitudes = self._restored_points(rows, mixed) @ self.axes.T + self.mean
        lengths = np.linalg.norm(self.pixels.mix(self.pixels.values(rows)), axis=1, keepdims=True)
        return self.pixels.decode(rows, amplitudes * lengths)

    def feature_shares(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The distance's and the reference's parts go by each pixel's offset from the local centre."""
        coordinates = self.axes.shape[1]
        centers = self._prototypes.locate(self.points(rows)[0]).centers
        offsets = self.pixels.amplitudes(rows) - self.mean - centers @ self.axes.T
        rest = np.square(np.abs(residuals[:, coordinates:])).sum(axis=1, keepdims=True)
        return shares(np.square(np.abs(residuals[:, :coordinates] @ self.axes.T)) + rest * shares(np.square(offsets)))

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"pixels": self.pixels.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return super().from_state(state | {"pixels": ImageEncoding.from_state(state["pixels"])})


def table_coordinates(sample: np.ndarray) -> LocalTableEncoding:
    """Return a table's encoding with its scaling fitted, and no prototypes yet."""
    count, n_features = sample.shape
    low, high = inner_range(sample)
    margin = np.where(high > low, _FENCE * (high - low), np.inf)
    fenced = sample.clip(low - margin, high + margin)
    center = fenced.mean(axis=0)
    scale, constant = usable_scale(center, np.where(np.ptp(fenced, axis=0) > 0, fenced.std(axis=0), 0))
    # Had one training row differed in a constant column, its z-score would be about the root of the number of rows.
    ceiling = np.where(constant, np.sqrt(count), np.finfo(float).max)
    return LocalTableEncoding(n_features, np.empty((0, n_features)), np.empty(0), 1.0, center, scale, ceiling)


def image_coordinates(sample: np.ndarray, pixels: ImageEncoding) -> LocalImageEncoding:
    """Return an image's encoding with its axes fitted, and no prototypes yet."""
    amplitudes = pixels.amplitudes(sample[:: 1 + len(sample) // _ESTIMATION_ROWS])
    mean = amplitudes.mean(axis=0)
    coordinates = min(IMAGE_COORDINATES, pixels.n_features)
    # As many axes as images would span the images themselves. The coordinates that are left over stay 0.
    found = _principal_axes(amplitudes - mean, min(coordinates, len(amplitudes) // MIN_ROWS))
    axes = np.pad(found, [(0, 0), (0, coordinates - found.shape[1])])
    return LocalImageEncoding(pixels.n_features, np.empty((0, coordinates)), np.empty(0), 1.0, pixels, mean, axes)


def _principal_axes(centered: np.ndarray, count: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd  # only fitting needs scikit-learn

    if not count:
        return np.empty((centered.shape[1], 0))
    return randomized_svd(centered.T, count, random_state=0)[0]
