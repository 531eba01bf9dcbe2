"""Read images from .npy and .npz arrays."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from qsift.data.images.encode import as_grey
from qsift.data.images.image_set import BLOCK_BYTES, ImageSet, held_out
from qsift.data.names import listing, quote
from qsift.data.tables.source import reading
from qsift.errors import QsiftError

_CLASSES = re.compile(r"label|class|target|(?<![a-z])y|^arr_1$", re.IGNORECASE)
_PARTS = ("train", "val", "test")


def _part(name: str) -> str:
    return next((part for part in _PARTS if re.search(rf"(?<![a-z])[xy]?{part}(?!ue)", name.lower())), "")


@contextmanager
def _open_array(path: Path, key: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype]]:
    """Yield a stream at the array's first value, with its shape, order (true for Fortran's) and type."""
    with zipfile.ZipFile(path).open(key + ".npy") if key else path.open("rb") as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, fortran, dtype = np.lib.format.read_array_header_2_0(stream)
        yield stream, shape, fortran, dtype


def _load(path: Path, key: str) -> np.ndarray:
    with reading(path), _open_array(path, key) as (stream, _, _, dtype):
        if dtype.hasobject:
            raise QsiftError(
                f"{quote(key or path.name)} holds pickled objects, which are never loaded. Save it as "
                "numbers, or with .astype(str)."
            )
        stream.seek(0)
        return np.lib.format.read_array(stream)


def _array_stacks(path: Path, keys: list[str]) -> Iterator[np.ndarray]:
    for key in keys:
        with reading(path), _open_array(path, key) as (stream, shape, fortran, dtype):
            size = prod(shape[1:]) * dtype.itemsize
            step = max(1, BLOCK_BYTES // size)
            whole = _load(path, key) if fortran else None
            for start in range(0, shape[0], step):
                count = min(step, shape[0] - start)
                if whole is not None:
                    yield as_grey(whole[start : start + count])
                    continue
                block = stream.read(count * size)
                if len(block) < count * size:
                    raise EOFError("it ends early")
                yield as_grey(np.frombuffer(block, dtype).reshape(count, *shape[1:]))


def _as_classes(array: np.ndarray) -> np.ndarray:
    """Flatten a column of labels, and decode one-hot rows."""
    array = array.argmax(axis=1) if array.ndim == 2 and array.shape[1] > 1 else array.ravel()
    return array.astype(str) if array.dtype.kind == "S" else array


def _label_key(path: Path, key: str, shapes: dict[str, tuple[int, ...]], count: int, label: str | None) -> str | None:
    """Find the array of classes that goes with the images in ``key``: as long, and of the same part."""
    related = [name for name, shape in shapes.items() if len(shape) in (1, 2) and _part(name) == _part(key)]
    fitting = [name for name in related if shapes[name][0] == count]
    if label:
        found = [name for name in fitting if name == label or (_part(name) and label in name)]
    else:
        found = [name for name in fitting if _CLASSES.search(name)]
    if len(found) == 1:
        return found[0]
    if label or fitting or any(map(_CLASSES.search, related)):
        raise QsiftError(
            f"dataset.label: say which array of {quote(path.name)} holds the {count:,} classes of "
            f"{quote(key)}. It has {listing(shapes) or 'no other'}."
        )
    return None


def open_arrays(path: Path, label: str | None, labelled: bool) -> ImageSet:
    keys = [""]
    if zipfile.is_zipfile(path) or path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    shapes, numeric = {}, []
    for key in keys:
        with _open_array(path, key) as (_, shape, _, dtype):
            shapes[key] = shape
        if dtype.kind in "fiub" and 0 not in shape:
            numeric.append(key)
    flat = [key for key in numeric if len(shapes[key]) == 2 and key != label and not _CLASSES.search(key)]
    images = [key for key in numeric if len(shapes[key]) in (3, 4)] or flat
    parts = [_part(key) for key in images]
    if not images or len(set(parts)) < len(parts):
        found = ", ".join(f"{key or 'shape'} {shape}" for key, shape in islice(shapes.items(), 6))
        raise QsiftError(
            f"{quote(path.name)} must hold one array of numbers shaped (n, height, width), or one each for "
            f"train and test, but has {found or 'none'}. Save it that way."
        )
    images.sort(key=lambda key: ("", *_PARTS).index(_part(key)))
    counts = [shapes[key][0] for key in images]
    classes = None
    if label and label.lower().endswith(".npy"):
        classes = _as_classes(_load(Path(label).expanduser(), ""))
        if len(classes) != sum(counts):
            raise QsiftError(
                f"dataset.label: {quote(label)} has {len(classes):,} classes for {sum(counts):,} images. "
                "Give one class per image."
            )
    elif labelled:
        others = {key: shape for key, shape in shapes.items() if key not in images}
        found_keys = [_label_key(path, key, others, shapes[key][0], label) for key in images]
        if any(found_keys) and not all(found_keys):
            raise QsiftError(
                f"{quote(path.name)} has no classes for {quote(images[found_keys.index(None)])}. Label every "
                "part or none."
            )
        if all(found_keys):
            classes = np.concatenate([_as_classes(_load(path, key)) for key in found_keys if key])
    tested = held_out(np.repeat([_part(key) for key in images], counts)) if labelled else None
    return ImageSet(sum(counts), partial(_array_stacks, path, images), classes, tested)
