"""Read picture files, and folders of them."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from math import prod
from pathlib import Path

import numpy as np

from qsift.data.images.encode import as_grey
from qsift.data.images.image_set import BLOCK_BYTES, ImageSet, held_out
from qsift.data.tables.source import reading
from qsift.errors import QsiftError

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_PART_OF_FOLDER = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def _read_picture(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(path, SyntaxError, Image.DecompressionBombError), Image.open(path) as opened:
        picture = ImageOps.exif_transpose(opened)
        grey = picture.mode in ("L", "F") or picture.mode.startswith("I")
        return np.asarray(picture) if grey else as_grey(np.asarray(picture.convert("RGB"))[None])[0]


def picture_stacks(paths: list[Path]) -> Iterator[np.ndarray]:
    for shape, run in groupby(map(_read_picture, paths), key=np.shape):
        picture_bytes = prod(shape) * np.dtype(float).itemsize
        while block := list(islice(run, max(1, BLOCK_BYTES // picture_bytes))):
            yield np.stack(block)


def open_folder(folder: Path, labelled: bool) -> ImageSet:
    """A picture's class is its first folder, after ``train``, ``val`` or ``test`` if there is one."""
    found = sorted(path.relative_to(folder).parts for path in folder.rglob("*") if path.is_file())
    visible = [parts for parts in found if not any(name.startswith((".", "__MACOSX")) for name in parts)]
    pictures = [parts for parts in visible if parts[-1].lower().endswith(PICTURES)]
    if not pictures:
        raise QsiftError(f"the folder {folder} holds no pictures ({', '.join(PICTURES)}). Check the path.")
    if labelled and any(len(parts) > 1 and _PART_OF_FOLDER.get(parts[0].lower()) == "train" for parts in pictures):
        pictures = [parts for parts in pictures if parts[0].lower() in _PART_OF_FOLDER]
    sides = np.array([_PART_OF_FOLDER.get(parts[0].lower(), "") for parts in pictures])
    inner = [parts[1:] if side else parts for parts, side in zip(pictures, sides, strict=True)]
    classes = np.array([parts[0] if len(parts) > 1 else "" for parts in inner])
    skipped = len(visible) - len(pictures)
    return ImageSet(
        len(pictures),
        partial(picture_stacks, [folder.joinpath(*parts) for parts in pictures]),
        classes if (classes != "").any() else None,
        held_out(sides),
        ["/".join(parts) for parts in pictures],
        (f"Files skipped as no pictures, or outside train and test: {skipped:,}.",) if skipped else (),
    )
