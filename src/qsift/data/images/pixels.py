"""The encoder of a model that uses a few pixels of each image."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qsift.data.images.encode import ImageEncoder


@dataclass(frozen=True)
class PixelEncoder:
    """Resizes images, and keeps the pixels at ``positions``, counted row by row."""

    images: ImageEncoder
    positions: tuple[int, ...]

    def transform(self, images: Any) -> np.ndarray:
        return self.images.transform(images)[:, self.positions]

    def example(self) -> np.ndarray:
        return self.images.example()

    def to_state(self) -> dict[str, Any]:
        return {"images": self.images.to_state(), "positions": list(self.positions)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(ImageEncoder.from_state(state["images"]), tuple(state["positions"]))
