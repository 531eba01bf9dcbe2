"""The processed file: one uncompressed Arrow table, with the same bytes for the same source and settings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.data.dataset import Dataset
from qsift.data.images.encode import ImageEncoder
from qsift.data.tables.schema import Schema
from qsift.files import atomic_path

#: Raise this whenever a source and settings would give another file. DVC's stages depend on it.
FORMAT = 3

_PER_ROW = ("labels", "times", "groups", "held_out", "source_rows")


def _as_array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype):
        return pa.array(column.to_numpy())
    codes = column.cat.codes.to_numpy()
    words = pa.array(column.cat.categories.tolist(), pa.large_string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), words)


def write_processed(dataset: Dataset, key: str, target: Path) -> None:
    """Write the features by position, then the other arrays by name, and the rest as JSON in the metadata."""
    arrays = {str(i): _as_array(column) for i, (_, column) in enumerate(dataset.features.items())}
    arrays |= {name: pa.array(array) for name in _PER_ROW if (array := getattr(dataset, name)) is not None}
    about = {
        "format": FORMAT,
        "key": key,
        "names": list(dataset.features.columns),
        "schema": dataset.schema and dataset.schema.to_state(),
        "images": dataset.images and dataset.images.to_state(),
    } | {
        name: getattr(dataset, name)
        for name in ("feature_ids", "for_select", "prevalence", "positive", "report", "notes")
    }
    table = pa.table(arrays, metadata={"qsift": json.dumps(about)})
    with (
        atomic_path(target) as scratch,
        pa.OSFile(str(scratch), "wb") as file,
        pa.ipc.new_file(file, table.schema) as writer,
    ):
        writer.write_table(table)


def key_of(path: Path) -> str | None:
    """Return the key that a processed file was built for; None if it is absent, cut short or outdated."""
    try:
        with pa.OSFile(str(path)) as file:
            about = json.loads(pa.ipc.open_file(file).schema.metadata[b"qsift"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return about["key"] if about.get("format") == FORMAT else None


def read_processed(content: pa.Buffer) -> Dataset:
    """Return the dataset in a processed file's bytes. Its numbers are read-only views of them."""
    table = pa.ipc.open_file(content).read_all()
    about = json.loads(table.schema.metadata[b"qsift"])
    features = table.select(range(len(about["names"]))).to_pandas(split_blocks=True)
    features.columns = pd.Index(about["names"])
    return Dataset(
        features=features,
        feature_ids=tuple(about["feature_ids"]),
        for_select=tuple(about["for_select"]),
        prevalence=about["prevalence"],
        positive=about["positive"],
        schema=about["schema"] and Schema.from_state(about["schema"]),
        images=about["images"] and ImageEncoder.from_state(about["images"]),
        report=about["report"],
        notes=tuple(about["notes"]),
        **{name: table[name].to_numpy() for name in _PER_ROW if name in table.column_names},
    )
