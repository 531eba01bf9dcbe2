"""What the jobs ask of whatever evaluates their circuits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from qsift.curves import Flags, Floats
from qsift.models.model import Model
from qsift.rules import MAX_MAP_QUBITS

if TYPE_CHECKING:
    from qsift.evaluation.comparison import Comparison
    from qsift.evaluation.outcome import Outcome
    from qsift.selection.estimator import QuantumFeatureSelector
    from qsift.selection.evaluators import EvaluatorFactory
    from qsift.selection.events import Plan


@dataclass(frozen=True)
class SearchLimits:
    """What a backend allows a search. None leaves the user's setting as it is."""

    features: int = MAX_MAP_QUBITS
    #: The most training and validation rows of a candidate.
    rows: tuple[int, int] | None = None
    #: What measures the candidates' kernels.
    evaluator: "EvaluatorFactory | None" = None


@dataclass(frozen=True)
class EncodedRows:
    """The test rows, and the rows that set the model's threshold with their labels."""

    test: Floats
    calibration: Floats
    anomalous: Flags


@dataclass(frozen=True)
class FileScores:
    """``predict`` takes a chunk's encoded rows and the position of its first row. ``summary`` says how it scores."""

    predict: Callable[[Any, int], pd.DataFrame]
    summary: dict[str, str] = field(default_factory=dict)


class Backend(ABC):
    """A backend without limits or costs need only say how it scores."""

    @abstractmethod
    def report_test(self, outcome: "Outcome", comparison: "Comparison", encoded: EncodedRows, folder: Path) -> None:
        """Add the test metrics of this backend's scores, and write their artifacts."""

    @abstractmethod
    def score_file(self, model: Model, chunks: Iterable[Any], seed: int) -> FileScores:
        """Get ready to score a file.

        ``chunks`` is a first reading of it, as ``Model.encode`` gives them, for a backend that must see it whole.
        """

    def search_limits(self, features: int, forced: int, test_rows: int, projected: bool) -> SearchLimits:
        """Return the limits of a search for up to ``features`` features, or raise if it is sure not to fit."""
        return SearchLimits()

    def check(self, qubits: int, bases: int, test_rows: int) -> None:
        """Raise, before any local work, if a run of this size is sure not to fit."""

    def approve(self, plan: "Plan", selector: "QuantumFeatureSelector") -> None:
        """Raise if the planned search costs too much."""

    def release(self) -> None:
        """Let go of the device during local work. It is taken again when needed."""

    def forget(self) -> None:
        """Drop the record of paid jobs once their results are safe, so that a repeat is a new experiment."""

    def close(self) -> None:
        """Let go of everything, however the command has ended."""
