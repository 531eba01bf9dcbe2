"""What a run records of its dataset: little enough to send to another process, and without MLflow."""

from pathlib import Path
from typing import Any, NamedTuple

from qsift.data.dataset import Dataset


class DatasetFacts(NamedTuple):
    name: str
    digest: str
    path: Path
    rows: int
    columns: int
    report: dict[str, Any]

    @classmethod
    def of(cls, dataset: Dataset) -> "DatasetFacts":
        rows, columns = dataset.features.shape
        return cls(dataset.name, dataset.digest, dataset.path, rows, columns, dataset.report)
