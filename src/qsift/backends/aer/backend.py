"""``backend=aer``."""

from functools import partial
from typing import Any

import numpy as np

from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip
from qsift.backends.device import Device
from qsift.backends.programs import Program
from qsift.backends.readings import Readings
from qsift.config.backend import AerConfig
from qsift.jobs.protocol import Monitor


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
