"""The ``prepare`` job: build a dataset's processed file, for the cache or as a DVC stage's output."""

import shutil
from dataclasses import replace
from pathlib import Path

from qsift.config.dataset import DatasetConfig
from qsift.data.dataset import Dataset
from qsift.data.output import refuse_overwriting, writing
from qsift.data.store.cache import input_paths, load_dataset
from qsift.data.store.sources import find_source
from qsift.errors import QsiftError


def prepare(config: DatasetConfig, output: Path | None = None) -> Dataset:
    """Build the dataset unless it is built already, and copy it to ``output`` if that is given."""
    if output is None:
        return load_dataset(config)
    if output.suffix != ".arrow":
        raise QsiftError(f"output: {output} must end in .arrow, the processed format. Rename it.")
    refuse_overwriting(output, input_paths(config, find_source(config)))
    dataset = load_dataset(config)
    with writing(output) as scratch:
        shutil.copyfile(dataset.path, scratch)
    return replace(dataset, path=output.absolute())
