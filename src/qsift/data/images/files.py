"""Open images of any supported kind."""

from functools import partial
from math import isqrt
from pathlib import Path

import numpy as np

from qsift.data.images.arrays import open_arrays
from qsift.data.images.folders import PICTURES, open_folder, picture_stacks
from qsift.data.images.image_set import ImageSet
from qsift.data.names import quote
from qsift.data.tables.source import reading
from qsift.errors import QsiftError

_ARRAYS = (".npy", ".npz")


def holds_images(path: Path) -> bool:
    """Whether this can be images. A folder or an array can also be a table."""
    return path.is_dir() or path.suffix.lower() in _ARRAYS + PICTURES


def holds_pictures(path: Path) -> bool:
    """Whether this can only be images."""
    if path.is_dir():
        return not any(path.rglob("*.parquet")) and any(file.suffix.lower() in PICTURES for file in path.rglob("*"))
    return path.suffix.lower() in PICTURES


def open_images(path: Path, label: str | None = None, labelled: bool = True) -> ImageSet:
    """Open arrays, a folder or one picture. With ``labelled=False`` classes are not looked for."""
    with reading(path):
        if path.is_dir():
            return open_folder(path, labelled)
        if path.suffix.lower() in PICTURES:
            return ImageSet(1, partial(picture_stacks, [path]), names=[path.name])
        if path.suffix.lower() not in _ARRAYS and path.exists():
            raise QsiftError(f"{quote(path.name)} is no .npy, .npz or folder. Tables need dataset=table.")
        return open_arrays(path, label, labelled)


def image_shape(stack: np.ndarray) -> tuple[int, int]:
    """Return the height and width of a stack's images; flat rows must be square."""
    side = isqrt(stack.shape[1])
    if stack.ndim > 3 or (stack.ndim == 2 and side * side != stack.shape[1]):
        raise QsiftError(
            f"dataset.path: images of shape {stack.shape[1:]} are not grey, colour or flattened squares. "
            "Reshape them to (n, height, width)."
        )
    return (side, side) if stack.ndim == 2 else stack.shape[1:]
