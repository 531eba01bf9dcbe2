"""The two kinds of device, behind what the jobs ask of them."""

from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qsift.config.backend import AerConfig, IbmConfig
from qsift.devices.chips import Chip, fake_chip
from qsift.devices.ledger import Ledger
from qsift.devices.programs import MAX_DENSE_QUBITS, Program
from qsift.devices.readings import Readings
from qsift.devices.simulator import Simulator
from qsift.errors import QsiftError
from qsift.jobs.protocol import Monitor
from qsift.kernels.feature_maps import build_map
from qsift.selection.events import Plan
from qsift.selection.executors import ThreadExecutor

if TYPE_CHECKING:
    from qsift.selection.estimator import QuantumFeatureSelector

#: The fewest and the most test rows that ``backend.rows=auto`` takes.
_AUTO_ROWS = (20, 200)
_CHEAPER = "Lower backend.shots, backend.bases or backend.resilience_level"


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


class AerDevice(Device):
    """Simulated shots and noise."""

    config: AerConfig
    boundary_rows = 64

    def __init__(self, config: AerConfig, seed: int, monitor: Monitor) -> None:
        self.config, self.monitor = config, monitor
        self.chip = fake_chip(config.device) if config.device else None
        self.name = f"simulated {config.device}" if config.device else "an ideal simulator"
        self._simulator = Simulator(
            self.chip,
            config.shots,
            config.optimization_level,
            config.resilience_level > 0,
            seed,
            partial(monitor.progress, "Sampling"),
        )

    def check(self, qubits: int, bases: int, test_rows: int) -> None:
        self._simulator.check(qubits)

    def test_rows(self, program: Program, available: int) -> int:
        return min(self.config.rows, available)

    def read(self, program: Program, inputs: np.ndarray, *, compare: bool) -> Readings:
        return self._simulator.read(program, inputs)

    def _searching(self) -> dict[str, Any]:
        return {"evaluator": self._simulator.search()}


class IbmDevice(Device):
    """IBM Runtime. Only a device that the user names as fake runs locally."""

    config: IbmConfig
    chip: Chip
    boundary_rows = 8

    def __init__(self, config: IbmConfig, monitor: Monitor, ledger: Ledger) -> None:
        from qsift.devices.account import Account
        from qsift.devices.dispatch import Dispatcher
        from qsift.devices.hardware import Hardware

        self.config, self.monitor = config, monitor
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

    def test_rows(self, program: Program, available: int) -> int:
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

    def read(self, program: Program, inputs: np.ndarray, *, compare: bool) -> Readings:
        return self._hardware.read(program, inputs, compare=compare, remedy=f"{_CHEAPER}, score fewer rows")

    def _searching(self) -> dict[str, Any]:
        from qsift.devices.search import hardware_search

        # Jobs go out from this thread, and the ledger takes the journal's place.
        return {"evaluator": hardware_search(self._hardware), "executor": ThreadExecutor(1), "journal": None}

    def approve(self, plan: Plan, selector: "QuantumFeatureSelector") -> None:
        from qsift.devices.search import fit_cost

        if self.config.search == "exact":
            return
        qubits = min(selector.max_features, plan.features)
        widest = build_map(selector.feature_map, qubits, selector.reps, selector.entanglement, selector.paulis)
        cost = fit_cost(self._hardware, widest, selector.train_rows, selector.validation_rows) * (
            plan.candidates * plan.folds
        )
        paid = self._hardware.sampled_seconds()
        self.monitor.say(
            f"The search sends to {self.chip.name} at most {cost}." + f" {paid:,.0f} s are paid." * (paid > 0)
        )
        self.dispatcher.check_budget(
            replace(cost + self._least, seconds=cost.seconds + self._least.seconds - paid),
            "the search and its winner's scoring",
            "Use backend.search=exact, or lower the features, backend.search_train_rows or backend.shots",
        )

    def rest(self) -> None:
        self.dispatcher.close()

    def jobs(self) -> pd.DataFrame:
        columns = ["id", "status", "rows", "calibrated", "estimated_seconds", "used_seconds"]
        entries = (asdict(entry) | {"rows": len(entry.rows)} for entry in self.dispatcher.ledger.entries if entry.id)
        return pd.DataFrame(entries, columns=columns)

    def forget(self) -> None:
        self.dispatcher.ledger.path.unlink(missing_ok=True)
