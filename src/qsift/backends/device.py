"""What simulated and real devices have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qsift.backends.chips import Chip, gate_counts
from qsift.backends.interface import Backend, EncodedRows, FileScores, SearchLimits
from qsift.backends.predictions import device_predictions
from qsift.backends.readings import Readings
from qsift.backends.report import report_device
from qsift.circuits.programs import MAX_DENSE_QUBITS, DeviceProgram
from qsift.config.backend import AerConfig, IbmConfig
from qsift.errors import QsiftError
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.report import Comparison
from qsift.models.model import Model
from qsift.models.parts import RunsOnDevices
from qsift.monitor import Monitor
from qsift.selection.evaluators import EvaluatorFactory


class Device(Backend):
    """A run sends its test rows, half as many normal validation rows, and some rows on the decision boundary."""

    config: AerConfig | IbmConfig
    chip: Chip | None
    monitor: Monitor
    boundary_rows: int
    #: What the scores come from, in words.
    name: str

    @property
    def noisy(self) -> bool:
        """Whether it has errors besides those of finite shots."""
        return self.chip is not None

    @abstractmethod
    def test_rows(self, program: DeviceProgram, available: int) -> int:
        """Return how many test rows a run scores."""

    @abstractmethod
    def read(self, program: DeviceProgram, inputs: np.ndarray, *, compare: bool) -> Readings:
        """Score inputs. To ``compare``, the scores without mitigation are wanted too, even at a price."""

    @abstractmethod
    def evaluator(self, projected: bool) -> EvaluatorFactory:
        """Return what measures a search's kernels on the device."""

    def jobs(self) -> pd.DataFrame:
        """Return a row for each job that was paid for."""
        return pd.DataFrame()

    def describe(self, program: DeviceProgram, readings: Readings) -> str:
        """Say what ran where."""
        line = self.name
        if self.chip:
            line += f", calibrated {self.chip.calibrated[:10]}, qubits {', '.join(map(str, readings.qubits))}"
        line += "\ndepth {depth:,}, {two_qubit_gates:,} two-qubit gates; ".format(**gate_counts(readings.circuit))
        line += f"{self.config.shots:,} shots"
        if (bases := len(program.observable.bases)) > 1 or not program.observable.whole:
            line += f" in {bases} bases"
        if not program.observable.whole:
            line += f" of {3**program.circuit.num_qubits:,} (backend.bases)"
        return f"{line}\n{readings.warning}" if readings.warning else line

    def program(self, model: Model) -> DeviceProgram:
        if not isinstance(model.scorer, RunsOnDevices):
            raise QsiftError("backend: this model has no circuit that a device can run. Use backend=exact.")
        return model.scorer.device_program(self.config.bases)

    def report_test(self, outcome: Outcome, comparison: Comparison, encoded: EncodedRows, folder: Path) -> None:
        report_device(self, outcome, comparison, encoded, folder)

    def score_file(self, model: Model, chunks: Iterable[Any], seed: int) -> FileScores:
        table, summary = device_predictions(self, model, chunks, seed)

        def predict(chunk: Any, start: int) -> pd.DataFrame:
            rows = table.iloc[start : start + len(chunk)]
            return rows.set_axis(getattr(chunk, "index", rows.index))

        return FileScores(predict, summary)

    def search_limits(self, features: int, forced: int, test_rows: int, projected: bool) -> SearchLimits:
        qubits = min(features, MAX_DENSE_QUBITS)
        qubits = self.chip.largest_patch(qubits) if self.chip else qubits
        if qubits < features:
            if qubits < max(1, forced):
                raise QsiftError(
                    f"selection.include: {self.name} takes {qubits} features at most. Include fewer, or name a "
                    "larger backend.device."
                )
            self.monitor.say(f"{self.name} takes {qubits} features at most, so the search stops there.")
        self.check(qubits, 3 if projected else min(self.config.bases, 3**qubits), test_rows)
        if self.config.search == "exact":
            return SearchLimits(qubits)
        train_rows, validation_rows = self.config.search_train_rows, self.config.search_validation_rows
        self.monitor.say(
            f"Searching on {self.name}, with up to {train_rows:,} training and {validation_rows:,} validation rows "
            "for each candidate."
        )
        return SearchLimits(qubits, (train_rows, validation_rows), self.evaluator(projected))
