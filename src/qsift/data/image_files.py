"""Read images from .npy and .npz arrays, picture files and folders, a block at a time."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from math import isqrt, prod
from pathlib import Path
from typing import IO

import numpy as np

from qsift.data.formats import reading
from qsift.data.images import as_grey
from qsift.data.names import listing, quote
from qsift.errors import QsiftError

_ARRAYS = (".npy", ".npz")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_BLOCK_BYTES = 1 << 23
_CLASSES = re.compile(r"label|class|target|(?<![a-z])y|^arr_1$", re.IGNORECASE)
_PARTS = ("train", "val", "test")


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


def holds_images(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _ARRAYS + _PICTURES


def _part(name: str) -> str:
    return next((part for part in _PARTS if re.search(rf"(?<![a-z])[xy]?{part}(?!ue)", name.lower())), "")


def _held_out(parts: np.ndarray) -> np.ndarray | None:
    return parts == "test" if "train" in parts and "test" in parts else None


@contextmanager
def _open_array(path: Path, key: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype]]:
    """Yield a stream at the array's first value, with its shape, order (true for Fortran's) and type."""
    with zipfile.ZipFile(path).open(key + ".npy") if key else path.open("rb") as stream:
        old = np.lib.format.read_magic(stream) == (1, 0)
        yield (
            stream,
            *(np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(stream),
        )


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
            step = max(1, _BLOCK_BYTES // size)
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


def _open_arrays(path: Path, label: str | None, labelled: bool) -> ImageSet:
    keys = [""]
    if zipfile.is_zipfile(path) or path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    shapes, numeric = {}, []
    for key in keys:
        with _open_array(path, key) as (_, shapes[key], _, dtype):
            numeric += [key] if dtype.kind in "fiub" and all(shapes[key]) else []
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
    held_out = _held_out(np.repeat([_part(key) for key in images], counts)) if labelled else None
    return ImageSet(sum(counts), partial(_array_stacks, path, images), classes, held_out)


def _read_picture(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(path, SyntaxError, Image.DecompressionBombError), Image.open(path) as opened:
        picture = ImageOps.exif_transpose(opened)
        grey = picture.mode in ("L", "F") or picture.mode.startswith("I")
        return np.asarray(picture) if grey else as_grey(np.asarray(picture.convert("RGB"))[None])[0]


def _picture_stacks(paths: list[Path]) -> Iterator[np.ndarray]:
    for shape, run in groupby(map(_read_picture, paths), key=np.shape):
        while block := list(islice(run, max(1, _BLOCK_BYTES // (8 * prod(shape))))):
            yield np.stack(block)


def _open_folder(folder: Path, labelled: bool) -> ImageSet:
    """A picture's class is its first folder, after ``train``, ``val`` or ``test`` if there is one."""
    found = sorted(path.relative_to(folder).parts for path in folder.rglob("*") if path.is_file())
    visible = [parts for parts in found if not any(name.startswith((".", "__MACOSX")) for name in parts)]
    pictures = [parts for parts in visible if parts[-1].lower().endswith(_PICTURES)]
    if not pictures:
        raise QsiftError(f"the folder {folder} holds no pictures ({', '.join(_PICTURES)}). Check the path.")
    own = {
        "train": "train",
        "training": "train",
        "val": "val",
        "valid": "val",
        "validation": "val",
        "test": "test",
        "testing": "test",
    }
    if labelled and any(len(parts) > 1 and own.get(parts[0].lower()) == "train" for parts in pictures):
        pictures = [parts for parts in pictures if parts[0].lower() in own]
    sides = np.array([own.get(parts[0].lower(), "") for parts in pictures])
    inner = [parts[1:] if side else parts for parts, side in zip(pictures, sides, strict=True)]
    classes = np.array([parts[0] if len(parts) > 1 else "" for parts in inner])
    skipped = len(visible) - len(pictures)
    return ImageSet(
        len(pictures),
        partial(_picture_stacks, [folder.joinpath(*parts) for parts in pictures]),
        classes if (classes != "").any() else None,
        _held_out(sides),
        ["/".join(parts) for parts in pictures],
        (f"Files skipped as no pictures, or outside train and test: {skipped:,}.",) if skipped else (),
    )


def open_images(path: Path, label: str | None = None, labelled: bool = True) -> ImageSet:
    """Open arrays, a folder or one picture. With ``labelled=False`` classes are not looked for."""
    with reading(path):
        if path.is_dir():
            return _open_folder(path, labelled)
        if path.suffix.lower() in _PICTURES:
            return ImageSet(1, partial(_picture_stacks, [path]), names=[path.name])
        if path.suffix.lower() not in _ARRAYS and path.exists():
            raise QsiftError(f"{quote(path.name)} is no .npy, .npz or folder. Tables need dataset=table.")
        return _open_arrays(path, label, labelled)


def image_shape(stack: np.ndarray) -> tuple[int, int]:
    """Return the height and width of a stack's images; flat rows must be square."""
    side = isqrt(stack.shape[1])
    if stack.ndim > 3 or (stack.ndim == 2 and side * side != stack.shape[1]):
        raise QsiftError(
            f"dataset.path: images of shape {stack.shape[1:]} are not grey, colour or flattened squares. "
            "Reshape them to (n, height, width)."
        )
    return (side, side) if stack.ndim == 2 else stack.shape[1:]
