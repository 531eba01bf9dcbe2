"""The ``prepare`` job: build a dataset's processed file, for the cache or as a DVC stage's output."""

import shutil
from dataclasses import replace
from pathlib import Path

from qsift.config.dataset import DatasetConfig
from qsift.data.dataset import Dataset
from qsift.data.output import writing
from qsift.data.store.cache import load_dataset
from qsift.errors import QsiftError


def prepare(config: DatasetConfig, output: Path | None = None) -> Dataset:
    """Build the dataset unless it is built already, and copy it to ``output`` if that is given."""
    if output is not None and output.suffix != ".arrow":  # so it can never be a source, either
        raise QsiftError(f"output: {output} must end in .arrow, the processed format. Rename it.")
    dataset = load_dataset(config)
    if output is None:
        return dataset
    with writing(output) as scratch:
        shutil.copyfile(dataset.path, scratch)
    return replace(dataset, path=output.absolute())
