"""Resize grey images into rows of pixels, the same way in training and in a saved model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from qsift.errors import QsiftError

#: ITU-R BT.601 weights of red, green and blue.
_LUMA = np.array([0.299, 0.587, 0.114])
#: Red, green, blue and alpha. A longer last axis is a side of the image.
_MOST_CHANNELS = 4
#: Pixels resized at a time, so that their float copy stays in the processor's cache.
_BLOCK = 1 << 16


@lru_cache(maxsize=64)
def _weights(source: int, target: int, antialias: bool) -> np.ndarray:
    """Return the (target, source) matrix of a bilinear resize with pixel centres at half integers.

    Each row is a triangle, one source pixel wide on either side, or one target pixel when antialiasing.
    """
    scale = source / target
    distance = np.abs((np.arange(target)[:, None] + 0.5) * scale - (np.arange(source) + 0.5))
    weights = np.maximum(0.0, 1 - distance / (max(scale, 1.0) if antialias else 1.0))
    return weights / weights.sum(axis=1, keepdims=True)


def as_grey(images: np.ndarray) -> np.ndarray:
    """Turn (n, h, w, channels) or (n, channels, h, w) into (n, h, w). An alpha channel is ignored."""
    if images.ndim == 4 and images.shape[3] > _MOST_CHANNELS:
        images = np.moveaxis(images, 1, 3)
    if images.ndim != 4 or images.shape[3] > _MOST_CHANNELS:
        return images
    return images[..., 0] if images.shape[3] < 3 else images[..., :3] @ _LUMA


@dataclass(frozen=True)
class ImageEncoder:
    """The resize of ``tf.image.resize(method="bilinear")``. Pixel values keep their scale."""

    shape: tuple[int, int]
    source_shape: tuple[int, int]
    antialias: bool = True

    @property
    def names(self) -> tuple[str, ...]:
        """The resized pixels, row by row."""
        return tuple(f"pixel_{row}_{column}" for row, column in np.ndindex(self.shape))

    def transform(self, images: Any, positions: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
        """Return (n, h * w) float64 rows.

        Takes a stack of grey or colour images of any size, a list of images of several sizes, or flat rows.
        Flat rows are of the source size or of the resized size. ``positions`` are the images'
        places in their file, from 0, for messages.
        """
        if isinstance(images, list | tuple) and len({np.shape(image) for image in images}) > 1:
            return np.concatenate([self.transform(np.asarray(image)[None], [i]) for i, image in enumerate(images)])
        stack = self._stack(images)
        count, height, width = stack.shape
        down = _weights(height, self.shape[0], self.antialias)
        across = _weights(width, self.shape[1], self.antialias).T
        resized = np.empty((count, *self.shape))
        step = max(1, _BLOCK // (height * width))
        for start in range(0, count, step):
            block = stack[start : start + step].astype(float, copy=False)
            if stack.dtype.kind == "f" and not np.isfinite(block).all():
                image, row, column = np.argwhere(~np.isfinite(block))[0]
                position = start + image if positions is None else positions[start + image]
                raise QsiftError(
                    f"image {position + 1:,}: the pixel at ({row}, {column}) is {block[image, row, column]}, "
                    "and pixels must be finite. Correct it or remove the image."
                )
            if (height, width) != self.shape:
                block = down @ (block @ across)  # image by image: too small for BLAS to start threads
                block = block.astype(np.float32)  # so that no machine's last bits reach a dataset's hash
            resized[start : start + step] = block
        return resized.reshape(count, self.shape[0] * self.shape[1])

    def _stack(self, images: Any) -> np.ndarray:
        if isinstance(images, pd.DataFrame):
            images = self._pixel_columns(images)
        try:
            array = np.asarray(images)
            array = as_grey(array if array.dtype.kind in "fiub" else array.astype(float))
        except (TypeError, ValueError) as error:
            raise QsiftError(
                f"images: pixels must be numbers ({error}). Pass the pixels alone.", private=[str(error)]
            ) from None
        if array.ndim == 2:
            for shape in (self.source_shape, self.shape):
                if shape[0] * shape[1] == array.shape[1]:
                    return array.reshape(len(array), *shape)
            if array.shape == self.source_shape:
                return array[None]
        if array.ndim != 3 or 0 in array.shape[1:]:
            raise QsiftError(
                f"images: an array of shape {array.shape} is neither (n, height, width) nor rows of "
                f"{np.prod(self.source_shape)} or {np.prod(self.shape)} pixels. Reshape it."
            )
        return array

    def _pixel_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Take the resized pixels by name where the frame names just those, else every column in order."""
        pixels = [name for name in frame.columns if str(name).lower().startswith("pixel")]
        if len(pixels) == self.shape[0] * self.shape[1] and set(pixels) == set(self.names):
            return frame[list(self.names)]
        return frame[pixels] if 2 * len(pixels) > frame.shape[1] else frame

    def example(self) -> np.ndarray:
        """Return a stack of one made-up image of the source size: a diagonal ramp."""
        return np.add.outer(*(np.linspace(0, 127, side).round() for side in self.source_shape))[None]

    def to_state(self) -> dict[str, Any]:
        return {
            "shape": list(self.shape),
            "source_shape": list(self.source_shape),
            "antialias": self.antialias,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ImageEncoder":
        return cls(tuple(state["shape"]), tuple(state["source_shape"]), state["antialias"])
