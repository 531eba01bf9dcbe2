"""The columns of a dataset's file that are not among its features."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from qsift.config.dataset import DatasetConfig
from qsift.data.dataset import Dataset
from qsift.data.store.sources import find_source
from qsift.data.tables.read import load_table, open_within_limits


def with_columns(names: Collection[str], config: DatasetConfig, dataset: Dataset) -> pd.DataFrame:
    """Return the dataset's rows with these columns, if the file has them. It is read again only if need be."""
    if config.kind != "table" or set(names) <= set(dataset.features.columns):
        return dataset.features
    file = open_within_limits(find_source(config), config.read, "dataset.read.")
    unused = [column["name"] for column in dataset.report["columns"] if not column["used"]]
    return load_table(file, config.read, "dataset.read.", unused).frame.loc[file_positions(dataset)]


def file_positions(dataset: Dataset) -> np.ndarray:
    """Return each row's position among the rows of the user's file."""
    return np.arange(len(dataset.features)) if dataset.source_rows is None else dataset.source_rows
