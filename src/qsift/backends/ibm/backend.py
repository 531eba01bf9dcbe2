"""``backend=ibm``: what a run sends, and whether its budget allows that."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsift.backends.chips import Chip
from qsift.backends.device import Device
from qsift.backends.ibm.budget import needed_for
from qsift.backends.ibm.connection import Connection
from qsift.backends.ibm.cost import Cost
from qsift.backends.ibm.dispatch import Dispatcher
from qsift.backends.ibm.hardware import SAMPLER, Hardware
from qsift.backends.ibm.ledger import Ledger, ledger_path
from qsift.backends.ibm.search import fit_cost, hardware_search, projected_fit_cost
from qsift.backends.readings import Readings
from qsift.circuits.programs import DeviceProgram
from qsift.config.backend import IbmConfig
from qsift.config.jobs import PredictConfig, RunConfig
from qsift.errors import QsiftError
from qsift.kernels.maps.build import build_map
from qsift.monitor import Monitor
from qsift.rules import MAX_QUBITS
from qsift.selection.evaluators import EvaluatorFactory
from qsift.selection.events import Plan

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector

#: The fewest and the most test rows that ``backend.rows=auto`` takes.
_FEWEST_ROWS, _MOST_ROWS = 20, 200
_CHEAPER = "Lower backend.shots, backend.bases or backend.resilience_level"
_FEWER_ROWS = "Lower backend.rows, backend.shots, backend.bases or backend.resilience_level"
_SHORTER_TRAINING = "Lower optimizer.epochs, optimizer.iterations, optimizer.batch_size or backend.shots"
_SMALLER_SEARCH = "Use backend.search=exact, or lower the features, backend.search_train_rows or backend.shots"
#: Settings that change no result. A command that differs only in these goes on from an earlier one's paid jobs.
_INCIDENTAL: dict = dict.fromkeys(
    ["compute", "tracking", "baselines", "model_name", "alias", "promote", "output", "keep", "explain"], True
) | {"backend": {"budget", "mode", "rows"}}


class IbmBackend(Device):
    """IBM Runtime. Only a device that the user names as fake runs locally."""

    config: IbmConfig
    chip: Chip
    boundary_rows = 8

    def __init__(self, job: RunConfig | PredictConfig, monitor: Monitor) -> None:
        assert isinstance(job.backend, IbmConfig)
        self.config, self.monitor = job.backend, monitor
        with ExitStack() as stack:
            self._ledger = stack.enter_context(closing(Ledger(ledger_path(job.model_dump_json(exclude=_INCIDENTAL)))))
            self._connect()
            stack.callback(self.dispatcher.close)
            self._open = stack.pop_all()

    def close(self) -> None:
        self._open.close()

    def _connect(self) -> None:
        config, monitor = self.config, self.monitor
        self._connection = Connection(config.device, config.account, self._ledger, monitor.say)
        self.dispatcher = Dispatcher(
            self._connection,
            config.mode,
            config.budget,
            lambda number, job: monitor.tag(f"device.job.{number + 1}", job),
        )
        self._hardware = Hardware(
            self.dispatcher,
            config.shots,
            config.optimization_level,
            config.resilience_level,
            config.dynamical_decoupling,
            config.twirling,
        )
        self._note_device()

    def _note_device(self) -> None:
        """Taking over another ledger's jobs moves the run to their device."""
        self.chip = self._connection.chip
        self.name = f"{self.chip.name} in Runtime's local mode" if self._connection.rehearsing else self.chip.name

    def check(self, qubits: int, bases: int, test_rows: int) -> None:
        self._hardware.patch(qubits)
        rows = min(test_rows, _FEWEST_ROWS if self.config.rows == "auto" else self.config.rows)
        self._least_scoring = self._hardware.least_scoring_cost(self._with_calibration(rows), bases)
        may_be_paid = self._ledger.entries or any(self._connection.other_ledgers())
        if not may_be_paid:
            remedy = _CHEAPER if self.config.rows == "auto" else _FEWER_ROWS
            self.dispatcher.check(self._least_scoring, f"scoring {rows:,} test rows on {self.chip.name}", remedy)

    def test_rows(self, program: DeviceProgram, available: int) -> int:
        if self.config.rows != "auto":
            return min(self.config.rows, available)
        most = min(_MOST_ROWS, available)
        if self._ledger.test_rows is None:
            self._ledger.test_rows = self._rows_paid_for(program, most) or self._rows_affordable(program, most)
        return min(self._ledger.test_rows, available)

    def _rows_paid_for(self, program: DeviceProgram, most: int) -> int:
        """Return the size of the sample for which another ledger has jobs, or 0."""
        keys = self._hardware.scoring_keys(program, compare=True)
        paid = max((len(other.rows(key)) for other in self._connection.other_ledgers() for key in keys), default=0)
        sizes = range(min(_FEWEST_ROWS, most), most + 1)
        return max((rows for rows in sizes if self._with_calibration(rows) <= paid), default=0)

    def _rows_affordable(self, program: DeviceProgram, most: int) -> int:
        loads, seconds = self._hardware.scoring_loads(program, compare=True), self.dispatcher.seconds_available()
        for rows in range(most, _FEWEST_ROWS, -1):
            cost = sum((load.cost(self._with_calibration(rows)) for load in loads), Cost())
            if needed_for(cost) <= seconds:
                return rows
        return min(_FEWEST_ROWS, most)

    def _with_calibration(self, test_rows: int) -> int:
        return test_rows + test_rows // 2 + self.boundary_rows

    def read(self, program: DeviceProgram, inputs: np.ndarray, *, compare: bool) -> Readings:
        readings = self._hardware.read(program, inputs, compare=compare, remedy=f"{_CHEAPER}, score fewer rows")
        self._note_device()
        return readings

    def meter(self, program: DeviceProgram, calls: Sequence[int]) -> Callable[[np.ndarray], np.ndarray]:
        """A repeat replays the same steps, so it finds those that were paid for in the ledger."""
        loads = self._hardware.scoring_loads(program, compare=False)
        cost = sum((load.cost(rows) for load in loads for rows in calls), Cost())
        self.monitor.say(f"Training sends to {self.chip.name} at most {cost}.")
        keys = tuple(self._hardware.scoring_keys(program, compare=False))
        self._check_with_scoring(cost, keys, "training and then scoring", _SHORTER_TRAINING)
        steps = count()

        def measure(inputs: np.ndarray) -> np.ndarray:
            scores = self._hardware.read_step(program, inputs, _SHORTER_TRAINING, first=next(steps) == 0)
            self._note_device()
            return scores

        return measure

    def evaluator(self, projected: bool) -> EvaluatorFactory:
        return hardware_search(self._hardware)

    def approve(self, plan: Plan, selector: "QuantumFeatureSelector") -> None:
        if self.config.search == "exact":
            return
        qubits = min(selector.max_features or MAX_QUBITS, plan.features)
        shape = (selector.reps, selector.entanglement, selector.paulis, selector.trainable)
        widest = build_map(selector.feature_map, qubits, *shape)
        fit = (self._hardware, widest, selector.train_rows, selector.validation_rows)
        fits = plan.candidates * plan.folds
        cost, saving, paid_as = fit_cost(*fit) * fits, "", SAMPLER
        if selector.kernel == "projected":
            saving = f" The fidelity kernel would take {cost}."
            cost, paid_as = projected_fit_cost(*fit) * fits, ""
        self.monitor.say(f"The search sends to {self.chip.name} at most {cost}.{saving}")
        self._check_with_scoring(cost, paid_as, "the search and its winner's scoring", _SMALLER_SEARCH)

    def _check_with_scoring(self, cost: Cost, keys: str | tuple[str, ...], what: str, remedy: str) -> None:
        """Raise unless the budget covers some work, whose tasks' keys start with ``keys``, and the scoring after it."""
        if self._ledger.entries:  # An earlier attempt was approved, and what is missing is checked as it is sent.
            return
        # Only the first job will show whether another ledger's jobs are this command's.
        maybe_paid = max((_paid_seconds(other, keys) for other in self._connection.other_ledgers()), default=0)
        unpaid = replace(cost, seconds=max(cost.seconds - maybe_paid, 0))
        self.dispatcher.check(unpaid + self._least_scoring, what, remedy)

    def release(self) -> None:
        self.dispatcher.close()

    def jobs(self) -> pd.DataFrame:
        """A bill that is not final is missing, as is every bill of a rehearsal."""
        try:
            self._connection.service.fetch_bills()
        except QsiftError as error:  # It must not cost the results.
            self.monitor.say(str(error))
        lines: list[tuple] = []
        for job in self._ledger.entries:
            estimate = 0 if job.status == "duplicate" else job.estimated_seconds
            bill = 0 if job.in_session else job.used_seconds
            if job.id:
                lines.append((job.id, job.status, len(job.rows), job.calibrated, estimate, job.limit_seconds, bill))
        lines += [
            (each.id, "session", 0, "", 0, each.limit_seconds, each.used_seconds) for each in self._ledger.sessions
        ]
        columns = ["id", "status", "rows", "calibrated", "estimated_seconds", "limit_seconds", "used_seconds"]
        table = pd.DataFrame(lines, columns=columns).astype({"used_seconds": float})
        return table.assign(used_seconds=np.nan) if self._connection.rehearsing else table

    def forget(self) -> None:
        self._ledger.path.unlink(missing_ok=True)


def _paid_seconds(ledger: Ledger, keys: str | tuple[str, ...]) -> float:
    """Return the estimated time of the jobs whose keys start like this, and that need not be sent again."""
    return sum(entry.estimated_seconds for entry in ledger.entries if entry.useful and entry.task.startswith(keys))
