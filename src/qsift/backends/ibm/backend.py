"""``backend=ibm``: what a run sends, and whether its budget allows that."""

import hashlib
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsift.backends.chips import Chip, fake_chip
from qsift.backends.device import Device
from qsift.backends.ibm.account import Account
from qsift.backends.ibm.dispatch import Dispatcher
from qsift.backends.ibm.hardware import Hardware
from qsift.backends.ibm.ledger import Ledger
from qsift.backends.ibm.search import fit_cost, hardware_search
from qsift.backends.readings import Readings
from qsift.circuits.programs import DeviceProgram
from qsift.config.backend import IbmConfig
from qsift.config.jobs import PredictConfig, RunConfig
from qsift.files import cache_dir
from qsift.kernels.maps.build import build_map
from qsift.monitor import Monitor
from qsift.selection.evaluators import EvaluatorFactory
from qsift.selection.events import Plan

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector

#: The fewest and the most test rows that ``backend.rows=auto`` takes.
_AUTO_ROWS = (20, 200)
_CHEAPER = "Lower backend.shots, backend.bases or backend.resilience_level"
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
        command = hashlib.sha256(job.model_dump_json(exclude=_INCIDENTAL).encode()).hexdigest()[:24]
        with ExitStack() as stack:
            self._connect(stack.enter_context(closing(Ledger(cache_dir("ledgers") / f"{command}.json"))))
            stack.callback(self.dispatcher.close)
            self._open = stack.pop_all()

    def close(self) -> None:
        self._open.close()

    def _connect(self, ledger: Ledger) -> None:
        config, monitor = self.config, self.monitor
        if config.device and config.device.startswith("fake_"):
            account, self.chip = None, fake_chip(config.device)
            self.name = f"{config.device} in Runtime's local mode"
        else:
            account = Account(config.account)
            self.chip = account.chip(config.device or ledger.device)
            self.name = self.chip.name
        self.dispatcher = Dispatcher(
            account,
            self.chip,
            ledger,
            config.mode,
            config.budget,
            monitor.say,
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

    def check(self, qubits: int, bases: int, test_rows: int) -> None:
        self._hardware.patch(qubits)
        rows = min(test_rows, _AUTO_ROWS[0] if self.config.rows == "auto" else self.config.rows)
        self._least = self._hardware.scoring_cost(self._with_calibration(rows), bases, compare=True)
        if not self.dispatcher.ledger.entries:  # Otherwise some of it may be paid for already.
            remedy = _CHEAPER.replace("Lower", "Lower backend.rows,") if self.config.rows != "auto" else _CHEAPER
            self.dispatcher.check_budget(self._least, f"scoring {rows:,} test rows on {self.chip.name}", remedy)

    def test_rows(self, program: DeviceProgram, available: int) -> int:
        if self.config.rows != "auto":
            return min(self.config.rows, available)
        # The whole search counts, whichever attempt paid for it, so that a repeat takes the same rows.
        left, bases = self.config.budget - self._hardware.sampled_seconds(), len(program.observable.bases)
        rows = min(_AUTO_ROWS[1], available)
        while rows > _AUTO_ROWS[0]:
            if self._hardware.scoring_cost(self._with_calibration(rows), bases, program, compare=True).seconds <= left:
                break
            rows -= 1
        return rows

    def _with_calibration(self, test_rows: int) -> int:
        return test_rows + test_rows // 2 + self.boundary_rows

    def read(self, program: DeviceProgram, inputs: np.ndarray, *, compare: bool) -> Readings:
        return self._hardware.read(program, inputs, compare=compare, remedy=f"{_CHEAPER}, score fewer rows")

    def evaluator(self) -> EvaluatorFactory:
        return hardware_search(self._hardware)

    def approve(self, plan: Plan, selector: "QuantumFeatureSelector") -> None:
        if self.config.search == "exact":
            return
        qubits = min(selector.max_features, plan.features)
        widest = build_map(selector.feature_map, qubits, selector.reps, selector.entanglement, selector.paulis)
        cost = fit_cost(self._hardware, widest, selector.train_rows, selector.validation_rows) * (
            plan.candidates * plan.folds
        )
        paid = self._hardware.sampled_seconds()
        already = f" {paid:,.0f} s are paid." if paid else ""
        self.monitor.say(f"The search sends to {self.chip.name} at most {cost}.{already}")
        self.dispatcher.check_budget(
            replace(cost + self._least, seconds=cost.seconds + self._least.seconds - paid),
            "the search and its winner's scoring",
            "Use backend.search=exact, or lower the features, backend.search_train_rows or backend.shots",
        )

    def release(self) -> None:
        self.dispatcher.close()

    def jobs(self) -> pd.DataFrame:
        columns = ["id", "status", "rows", "calibrated", "estimated_seconds", "used_seconds"]
        entries = (asdict(entry) | {"rows": len(entry.rows)} for entry in self.dispatcher.ledger.entries if entry.id)
        return pd.DataFrame(entries, columns=columns)

    def forget(self) -> None:
        self.dispatcher.ledger.path.unlink(missing_ok=True)
