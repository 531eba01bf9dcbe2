"""What a job reports while it runs."""

from collections.abc import Mapping
from typing import Protocol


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
