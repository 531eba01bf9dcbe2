"""The rows that a job works on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.data.images.encode import ImageEncoder
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.schema import Schema

AnyEncoder = TypeVar("AnyEncoder")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed rows in file order. Nothing in it is fitted: imputing, encoding and scaling follow the split."""

    #: Numbers, dates and categorical text under the user's names; for images, a float column per resized pixel.
    features: pd.DataFrame
    #: True for an anomaly or fraud.
    labels: np.ndarray | None = None
    #: Each feature's position among the columns of the user's file, from 0.
    feature_ids: tuple[int, ...] = ()
    #: The features that only labels give a meaning to: repeating identifiers, and the dates of a split by time.
    for_select: tuple[str, ...] = ()
    #: The true rate of positives, where the user has said that the rows are a sample with another rate.
    prevalence: float | None = None
    #: The positive class in words.
    positive: str | None = None
    #: How raw input becomes these features: a table's schema, or the resizing of images.
    schema: Schema | None = None
    images: ImageEncoder | None = None
    #: JSON about rows and columns, without any raw row.
    report: dict[str, Any] = field(default_factory=dict)
    #: Short lines on what was left out, assumed or found suspicious.
    notes: tuple[str, ...] = ()

    #: What a split may follow, per row: a time, a group's code, and whether it is in the file's test part.
    times: np.ndarray | None = None
    groups: np.ndarray | None = None
    held_out: np.ndarray | None = None
    #: Each row's position among the source's rows or images; None where all of them are here.
    source_rows: np.ndarray | None = None

    name: str = ""
    #: The file or address that the rows came from, and the hash of its bytes.
    source: str = ""
    source_hash: str = ""
    #: The processed file, and the md5 of its bytes, which is its hash in DVC.
    path: Path = Path()
    digest: str = ""

    @property
    def may_be_missing(self) -> list[str]:
        """The features with a gap in any row, for ``fit_encoder``."""
        return [name for name, column in self.features.items() if column.hasnans]

    @property
    def times_are_dates(self) -> bool:
        """Whether ``times`` are days since 1970, rather than the numbers of the time column."""
        columns = self.report.get("columns", ())
        return any(column["type"] == "date" and column["name"] == self.report.get("time_column") for column in columns)

    def free_features(self) -> None:
        """Give back the features' memory, for everyone who holds this dataset. It keeps its number of rows."""
        object.__setattr__(self, "features", pd.DataFrame(index=self.features.index))
        pa.default_memory_pool().release_unused()

    def for_raw_rows(self, encoder: AnyEncoder) -> AnyEncoder | TableEncoder:
        """Make an encoder that was fitted on the typed features read text as the source file writes it."""
        return encoder.with_schema(self.schema) if self.schema and isinstance(encoder, TableEncoder) else encoder

    def describe(self) -> str:
        """Say what the data is, and what was done with it that the user should know."""
        rows, columns = self.features.shape
        labels = "no labels" if self.labels is None else f"{self.labels.sum():,} anomalous ({self.positive})"
        noun = "feature" if columns == 1 else "features"
        return "\n".join([f"{self.name}: {rows:,} rows, {columns} {noun}, {labels}", *self.notes])
