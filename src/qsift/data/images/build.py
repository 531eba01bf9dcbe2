"""Make a dataset of images: pick the normal and anomalous classes, and resize."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.config.dataset import ImagesConfig
from qsift.data.dataset import Dataset
from qsift.data.images.encode import ImageEncoder
from qsift.data.images.files import image_shape, open_images
from qsift.data.labels import class_codes, describe_classes, evident_positive, find_classes
from qsift.data.limits import check_size
from qsift.data.names import listing
from qsift.data.tables.values import as_text
from qsift.errors import QsiftError

#: The dataset is stored by column, and so few rows are turned round within the processor's cache.
_ROWS_AT_ONCE = 64


def _choose_classes(config: ImagesConfig, codes: np.ndarray, classes: list[str]) -> tuple[list[int], list[int]]:
    """Return the normal and the anomalous classes."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    named = config.anomalous not in (("rest",), ())
    anomalous = find_classes(config.anomalous, classes, "dataset.anomalous") if named else []
    if config.normal and config.normal != ("rest",):
        normal = find_classes(config.normal, classes, "dataset.normal")
    elif named or len(classes) == 1:
        normal = [code for code in range(len(classes)) if code not in anomalous]
    elif (evident := evident_positive(classes, counts)) is not None:
        normal = [1 - evident]
    else:
        found = describe_classes(classes, counts)
        raise QsiftError(
            f"dataset.normal: the images have the classes {found}. Say which are normal, as in "
            "dataset.normal=NAME or dataset.normal=[A,B].",
            private=[found],
        )
    if not normal or set(normal) & set(anomalous):
        raise QsiftError(
            f"dataset.anomalous: {listing(config.anomalous)} takes in a normal class. Name other classes, or "
            "set dataset.anomalous=rest."
        )
    if config.anomalous == ("rest",):
        anomalous = [code for code in range(len(classes)) if code not in normal]
    return normal, anomalous


def _with_rows(pixels: np.ndarray, start: int, rows: np.ndarray) -> np.ndarray:
    """Write the rows from ``start`` on. The result is a float64 copy once a pixel needs more digits than float32 has.

    Resized pixels and whole numbers of up to 24 bits never do, so most datasets take half the memory.
    """
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[first : first + _ROWS_AT_ONCE]
        with np.errstate(over="ignore"):
            narrow = block.astype(pixels.dtype)
        if not np.array_equal(narrow, block):
            wide = np.empty_like(pixels, float)
            wide[:start] = pixels[:start]
            return _with_rows(wide, start, rows)
        pixels[start + first : start + first + len(block)] = narrow
    return pixels


def build_images(config: ImagesConfig, path: Path) -> Dataset:
    source = open_images(path, config.label)
    check_size(path.name, source.count, config.size[0] * config.size[1])
    notes, chosen = list(source.notes), np.ones(source.count, bool)
    labels = positive = None
    report: dict[str, object] = {}
    if source.classes is not None:
        codes, classes = class_codes(as_text(pd.Series(source.classes)))
        normal, anomalous = _choose_classes(config, codes, classes)
        chosen = np.isin(codes, normal + anomalous)
        if (codes < 0).any():
            notes.append(f"Images without a class dropped: {np.count_nonzero(codes < 0):,}.")
        normal_names, anomalous_names = (sorted(classes[i] for i in side) for side in (normal, anomalous))
        report = {"normal": normal_names, "anomalous": anomalous_names}
        if anomalous:
            labels = np.isin(codes[chosen], anomalous)
            rest = len(anomalous) > 1 and len(normal + anomalous) == len(classes)
            positive = f"any class but {listing(normal_names)}" if rest else f"class {listing(anomalous_names)}"
    elif config.normal:
        raise QsiftError(
            f"dataset.normal: {listing(config.normal)} is set, but the images have no classes. Set it to "
            "null, or name them with dataset.label."
        )
    pixels = np.empty((np.count_nonzero(chosen), config.size[0] * config.size[1]), np.float32, order="F")
    encoder, read, written = None, 0, 0
    for stack in source.stacks():
        encoder = encoder or ImageEncoder(config.size, image_shape(stack), config.antialias)
        wanted = chosen[read : read + len(stack)]
        rows = replace(encoder, source_shape=image_shape(stack)).transform(stack[wanted], read + np.flatnonzero(wanted))
        pixels = _with_rows(pixels, written, rows)
        read, written = read + len(stack), written + len(rows)
    assert encoder is not None  # an ImageSet is never empty
    return Dataset(
        features=pd.DataFrame(pixels, columns=encoder.names, copy=False),
        labels=labels,
        feature_ids=tuple(range(pixels.shape[1])),
        positive=positive,
        images=encoder,
        report=report | {"images": encoder.to_state(), "all_classes": config.anomalous == ("rest",)},
        notes=tuple(notes),
        source_rows=None if chosen.all() else np.flatnonzero(chosen),
        held_out=None if source.held_out is None else source.held_out[chosen],
    )
