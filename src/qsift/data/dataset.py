"""The rows that a job works on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qsift.data.images.encode import ImageEncoder


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed rows in file order. Nothing in it is fitted: imputing, encoding and scaling follow the split."""

    #: Numbers, text and dates under the user's names; for images, a float column per resized pixel.
    features: pd.DataFrame
    #: True for an anomaly or fraud.
    labels: np.ndarray | None = None
    #: Each feature's position among the columns of the user's file, from 0.
    feature_ids: tuple[int, ...] = ()
    #: The true rate of positives, which for a sample is the full set's.
    prevalence: float | None = None
    #: The positive class in words.
    positive: str | None = None
    images: ImageEncoder | None = None
    #: JSON about rows and columns, without any raw row.
    report: dict[str, Any] = field(default_factory=dict)
    #: Short lines on what was left out, assumed or found suspicious.
    notes: tuple[str, ...] = ()

    #: What a split may follow, per row: a time, a group's code, and whether it is in the file's test part.
    times: np.ndarray | None = None
    groups: np.ndarray | None = None
    held_out: np.ndarray | None = None

    name: str = ""
    #: The file or address that the rows came from.
    source: str = ""
    #: The processed file, and the md5 of its bytes, which is its hash in DVC.
    path: Path = Path()
    digest: str = ""

    @property
    def may_be_missing(self) -> list[str]:
        """The features with a gap in any row, for ``fit_encoder``."""
        return [name for name, column in self.features.items() if column.hasnans]

    def for_raw_rows(self, encoder: Any) -> Any:
        """Return the encoder that a model needs in order to take rows as the user's file has them."""
        return encoder

    def describe(self) -> str:
        """Say what the data is, and what was done with it that the user should know."""
        rows, columns = self.features.shape
        labels = "no labels" if self.labels is None else f"{self.labels.sum():,} anomalous ({self.positive})"
        return "\n".join([f"{self.name}: {rows:,} rows, {columns} features, {labels}", *self.notes])
