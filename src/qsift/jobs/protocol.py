"""What a job reports while it runs, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from qsift.models.model import Model

#: The folder, inside a job's output folder, that holds its trained model.
MODEL_FOLDER = "model"


class Monitor(Protocol):
    """Receives a job's progress. A job knows nothing of terminals or of MLflow."""

    def say(self, line: str) -> None:
        """Tell the user something now."""

    def progress(self, label: str, done: int, total: int | None) -> None:
        """Report that ``done`` of ``total`` units of the work named ``label`` are finished."""

    def measure(self, metrics: Mapping[str, float], step: int) -> None:
        """Record one step of metrics that have a history."""

    def tag(self, key: str, value: str) -> None:
        """Record a fact that must outlive a crash."""


@dataclass
class Outcome:
    """A finished job. Its artifacts are the files in the output folder that it was given."""

    model: Model
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    #: Rows of the closing summary, by heading.
    summary: dict[str, str] = field(default_factory=dict)
    #: The curve that a sweep overlays: the loss by epoch, or the KPI by set size.
    history: pd.Series | None = None
    #: Calls that drop what a repeat would resume from, to be made once the run is fully logged.
    cleanups: list[Callable[[], None]] = field(default_factory=list)
    #: Figures that rank the job in a sweep, and are already logged as part of a history.
    ranking: dict[str, float] = field(default_factory=dict)
