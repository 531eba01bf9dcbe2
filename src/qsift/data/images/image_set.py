"""Images as every kind of file gives them: in a fixed order, a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

BLOCK_BYTES = 1 << 23


@dataclass(frozen=True)
class ImageSet:
    """Images in a fixed order. ``stacks()`` yields them as (n, height, width) arrays."""

    count: int
    stacks: Callable[[], Iterator[np.ndarray]]
    classes: np.ndarray | None = None
    #: Which images are in the source's own test part, if it has one.
    held_out: np.ndarray | None = None
    #: Each picture's path within its folder.
    names: list[str] | None = None
    notes: tuple[str, ...] = ()


def held_out(parts: np.ndarray) -> np.ndarray | None:
    """Mark the test part, if the source has one and a training part."""
    return parts == "test" if "train" in parts and "test" in parts else None
