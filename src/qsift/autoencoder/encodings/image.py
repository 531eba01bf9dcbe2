"""An image's pixels as amplitudes. The constants were chosen inside MNIST's training file."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import ClassVar

import numpy as np

from qsift.autoencoder.encodings.amplitude import TINY, Encoding

#: Black and white are these quantiles of the pixels, so that a few dead or hot pixels do not set them.
_BLACK_AND_WHITE = (0.001, 0.999)
#: The background, as a share of the root of the contrast.
_BACKGROUND = 0.15
_SHARPNESS = 0.25
_MIN_SHARPENED_SIDE = 4
# Stored models rely on the next three.
#: Sharpening compares pixels that lie the side divided by this apart.
_SHARPENING_STEPS = 8
#: The Gaussian blur's standard deviation is the side divided by this.
_BLUR_STEPS = 20
_UNBLURRED_SHARE = 0.1

#: Smaller squares, such as 16 or 36 columns, are far more often tables than images.
_MIN_GUESSED_SIDE = 8
#: Correlations of fewer rows are mostly chance.
_MIN_GUESSED_ROWS = 7
#: A column is on the common scale if it spans this share of all values, and a third of the columns must be.
_COMMON_SCALE = 0.1
#: How much more a pixel must correlate with the one beside it, and the one below it, than with one half a row away.
_MARGIN_BESIDE, _MARGIN_BELOW = 0.07, 0.15


@dataclass(frozen=True, eq=False)
class ImageEncoding(Encoding):
    """The square root of each pixel's brightness, plus a constant background, sharpened along both axes.

    With the root, a pixel's brightness is its probability, and faint strokes count. The background makes a blank or
    dim image differ from a bright one. Sharpening stresses the detail in which images of different kinds differ.
    It works at an eighth of the side; finer detail is damped.
    """

    kind: ClassVar[str] = "image"
    stored_keys: ClassVar[dict[str, str]] = {"background": "glow"}
    columns: int
    black: float
    background: float
    #: The share of each of its two neighbours that a pixel loses, along each axis in turn; 0 turns all filtering off.
    sharpness: float

    def describe(self) -> str:
        return "image, one amplitude for each pixel"

    def values(self, rows: np.ndarray) -> np.ndarray:
        light = np.asarray(rows, float) - self.black if self.black else np.asarray(rows, float)
        roots = np.sqrt(light) if light.min(initial=0) >= 0 else np.copysign(np.sqrt(np.abs(light)), light)
        roots += self.background
        return roots

    def mix(self, values: np.ndarray) -> np.ndarray:
        return self._filter(values, [sharpen @ smooth for sharpen, smooth in self._filters])

    def decode(self, rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
        """The smoothing stays: undoing it would show little but noise."""
        roots = self._filter(mixed, [np.linalg.inv(sharpen) for sharpen, _ in self._filters]) - self.background
        return roots * np.abs(roots) + self.black

    @cached_property
    def _filters(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The sharpening and smoothing matrices of each axis."""
        if not self.sharpness:
            return []
        filters = []
        for side in (self.n_features // self.columns, self.columns):
            apart = np.abs(np.subtract.outer(np.arange(side), np.arange(side)))
            step = max(1, side // _SHARPENING_STEPS)
            bell = np.exp(-0.5 * (_BLUR_STEPS * apart / side) ** 2) if step > 1 else np.eye(side)
            smooth = (1 - _UNBLURRED_SHARE) * bell / bell.sum(axis=1, keepdims=True) + _UNBLURRED_SHARE * np.eye(side)
            filters.append((np.eye(side) - self.sharpness * (apart == step), smooth))
        return filters

    def _filter(self, values: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
        if not matrices:
            return values
        down, across = matrices
        return (down @ values.reshape(len(values), len(down), len(across)) @ across.T).reshape(values.shape)


def fit_image(sample: np.ndarray, columns: int | None) -> ImageEncoding:
    """Fit images that are ``columns`` pixels wide. Without a width they are square, or else one row of pixels."""
    n_features = sample.shape[1]
    columns = columns or _square_side(n_features) or n_features
    black, white = np.quantile(sample, _BLACK_AND_WHITE, method="nearest").tolist()
    contrast = white - black or float(np.ptp(sample)) or 1.0
    sharpness = _SHARPNESS if min(columns, n_features // columns) >= _MIN_SHARPENED_SIDE else 0.0
    return ImageEncoding(n_features, columns, black, _BACKGROUND * contrast**0.5, sharpness)


def looks_like_images(sample: np.ndarray) -> bool:
    """Whether flat rows are square images of at least 8x8 pixels.

    Pixels share one scale. And a pixel follows the one beside it and the one below it more than it does the one half
    a row away; a column of a table, a time series or a spectrum does not.
    """
    side = _square_side(sample.shape[1])
    if side is None or side < _MIN_GUESSED_SIDE or len(sample) < _MIN_GUESSED_ROWS:
        return False
    spans = np.ptp(sample, axis=0)
    if np.count_nonzero(spans > _COMMON_SCALE * np.ptp(sample)) <= np.count_nonzero(spans) / 3:
        return False
    z = (sample - sample[0]) / (spans + TINY)
    z -= z.mean(axis=0)
    z /= np.linalg.norm(z, axis=0) + TINY
    beside, below, half_a_row = (
        np.einsum("ij,ij->", z[:, lag:], z[:, :-lag]) / np.count_nonzero(spans) for lag in (1, side, side // 2)
    )
    return bool(min(beside - _MARGIN_BESIDE, below - _MARGIN_BELOW) > max(half_a_row, 0))


def _square_side(n_features: int) -> int | None:
    side = isqrt(n_features)
    return side if side**2 == n_features else None
