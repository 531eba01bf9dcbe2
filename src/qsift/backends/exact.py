"""``backend=exact``: state vectors, without shots, noise or limits."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsift.backends.interface import Backend, EncodedRows, FileScores
from qsift.models.model import Model
from qsift.monitor import Monitor

if TYPE_CHECKING:
    from qsift.config.jobs import PredictConfig, RunConfig
    from qsift.evaluation.outcome import Outcome
    from qsift.evaluation.report import Comparison


class ExactBackend(Backend):
    def __init__(self, job: "RunConfig | PredictConfig", monitor: Monitor) -> None:
        """It has no settings."""

    def report_test(self, outcome: "Outcome", comparison: "Comparison", encoded: EncodedRows, folder: Path) -> None:
        from qsift.evaluation.report import report_test  # Scoring a file needs no Matplotlib.

        report_test(outcome, comparison, folder)

    def score_file(self, model: Model, chunks: Iterable[Any], seed: int) -> FileScores:
        return FileScores(lambda chunk, start: model.decide(model.scorer.scores(chunk)))
