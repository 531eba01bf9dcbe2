"""What the jobs ask of a device."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qsift.backends.chips import Chip
from qsift.backends.programs import MAX_DENSE_QUBITS, Program
from qsift.backends.readings import Readings
from qsift.config.backend import AerConfig, IbmConfig
from qsift.errors import QsiftError
from qsift.jobs.protocol import Monitor
from qsift.selection.events import Plan

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector


class Device(ABC):
    """A run sends its test rows, half as many normal validation rows, and some rows on the decision boundary."""

    config: AerConfig | IbmConfig
    chip: Chip | None
    monitor: Monitor
    boundary_rows: int
    #: What the scores come from, in words.
    name: str

    @abstractmethod
    def check(self, qubits: int, bases: int, test_rows: int) -> None:
        """Raise, before any local work, if a run of this size is sure not to fit."""

    @abstractmethod
    def test_rows(self, program: Program, available: int) -> int:
        """Return how many test rows a run scores."""

    @abstractmethod
    def read(self, program: Program, inputs: np.ndarray, *, compare: bool) -> Readings:
        """Score inputs. To ``compare``, the scores without mitigation are wanted too, even at a price."""

    @abstractmethod
    def _searching(self) -> dict[str, Any]:
        """Return the selector's arguments that put its search on the device."""

    def fit_search(self, arguments: dict[str, Any], features: int, test_rows: int) -> dict[str, Any]:
        """Return the selector's arguments, cut to what the device can do, and say what was cut."""
        wanted = min(arguments["max_features"], features)
        qubits = min(wanted, MAX_DENSE_QUBITS)
        qubits = self.chip.largest_patch(qubits) if self.chip else qubits
        if qubits < wanted:
            if qubits < max(1, len(arguments["include"])):
                raise QsiftError(
                    f"selection.include: {self.name} takes {qubits} features at most. Include fewer, or name a "
                    "larger backend.device."
                )
            self.monitor.say(f"{self.name} takes {qubits} features at most, so the search stops there.")
            arguments = arguments | {"max_features": qubits}
        self.check(qubits, min(self.config.bases, 3**qubits), test_rows)
        if self.config.search == "exact":
            return arguments
        rows = {
            key: min(arguments[key], getattr(self.config, f"search_{key}")) for key in ("train_rows", "validation_rows")
        }
        self.monitor.say(
            "Searching on {name}, with up to {train_rows:,} training and {validation_rows:,} validation rows "
            "for each candidate.".format(name=self.name, **rows)
        )
        # The winner is refitted on as many rows as it would have been without the caps.
        refit = max(arguments["refit_rows"], arguments["train_rows"])
        return arguments | rows | {"refit_rows": refit} | self._searching()

    def approve(self, plan: Plan, selector: "QuantumFeatureSelector") -> None:  # noqa: B027
        """Raise if the planned search costs too much."""

    def rest(self) -> None:  # noqa: B027
        """Let go of the device during local work."""

    def jobs(self) -> pd.DataFrame:
        """Return a row for each job that was paid for."""
        return pd.DataFrame()

    def forget(self) -> None:  # noqa: B027
        """Drop the record of paid jobs once their results are safe, so that a repeat is a new experiment."""
