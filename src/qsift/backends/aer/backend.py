"""``backend=aer``."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from qsift.backends.aer.own_noise import NoisyQubits
from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip
from qsift.backends.device import Device
from qsift.backends.readings import Readings
from qsift.circuits.programs import DeviceProgram
from qsift.config.backend import AerConfig
from qsift.config.jobs import PredictConfig, RunConfig
from qsift.monitor import Monitor
from qsift.selection.evaluators import EvaluatorFactory


class AerBackend(Device):
    """Simulated shots and noise."""

    config: AerConfig
    boundary_rows = 64

    def __init__(self, job: RunConfig | PredictConfig, monitor: Monitor) -> None:
        assert isinstance(job.backend, AerConfig)
        self.config = config = job.backend
        self.monitor = monitor
        self.chip = fake_chip(config.device) if config.device else None
        self.name = f"simulated {config.device}" if config.device else "an ideal simulator"
        own = NoisyQubits.of(config.noise) if config.noise.given else None
        if own:
            self.name = f"a simulator with own noise ({own.name})"
        self._simulator = Simulator(
            self.chip or own,
            config.shots,
            config.optimization_level,
            config.resilience_level > 0,
            job.seed,
            partial(monitor.progress, "Sampling"),
        )

    @property
    def noisy(self) -> bool:
        return self._simulator.noisy

    def meter(self, program: DeviceProgram, calls: Sequence[int]) -> Callable[[np.ndarray], np.ndarray]:
        return self._simulator.meter(program, calls)

    def check(self, qubits: int, bases: int, test_rows: int) -> None:
        self._simulator.check(qubits)

    def test_rows(self, program: DeviceProgram, available: int) -> int:
        return min(self.config.rows, available)

    def read(self, program: DeviceProgram, inputs: np.ndarray, *, compare: bool) -> Readings:
        return self._simulator.read(program, inputs)

    def evaluator(self, projected: bool) -> EvaluatorFactory:
        return self._simulator.search(projected)
