"""What a job hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from qsift.curves import Curve
from qsift.data.split import Split
from qsift.models.model import Model

if TYPE_CHECKING:
    from qsift.evaluation.comparison import Comparison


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
    #: The model's ranking of the test rows, if they hold both classes.
    curve: Curve | None = None
    #: How the rows were divided, if the job fitted the model.
    split: Split | None = None
    #: Calls that drop what a repeat would resume from, to be made once the run is fully logged.
    cleanups: list[Callable[[], None]] = field(default_factory=list)
    #: Figures that rank the job in a sweep, and are already logged as part of a history.
    ranking: dict[str, float] = field(default_factory=dict)
    #: Gives the backend's scores of the validation rows, by which a sweep ranks. On a device that takes work.
    validation: Callable[[], "Comparison"] | None = None
