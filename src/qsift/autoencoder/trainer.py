"""From the estimator's training settings to trained angles: which optimizer runs, and on which states."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from qsift.autoencoder.choice import Candidate
from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.measured import MeasuredDescent
from qsift.autoencoder.moments import encoded_states, principal_states, watched_states
from qsift.autoencoder.optimizers import Descent, Lbfgs, Optimizer, Schedule
from qsift.autoencoder.training import Epoch, Training
from qsift.config.autoencoder import MEASURING_OPTIMIZERS

if TYPE_CHECKING:
    from qsift.circuits.programs import TrainingDevice

#: The learning rates where ``lr`` is None, as in ``conf/optimizer``.
_RATES = {"adam": 0.02, "sgd": 0.5, "spsa": 0.03, "parameter_shift": 0.1}
#: The rows in a step where ``batch_size`` is ``"auto"``.
_USUAL_BATCH = 64
#: The steps in an epoch beyond which such batches grow. Ten epochs of them end within a few percent of the loss floor.
_MAX_STEPS = {"adam": 250, "sgd": 1000}


def rows_in_a_step(batch_size: int | str, optimizer: str, rows: int) -> int:
    """The steps that training needs depend on the circuit, not on the rows, so further rows make each step steadier."""
    if batch_size != "auto":
        return int(batch_size)
    if optimizer in MEASURING_OPTIMIZERS:  # their epochs are no passes over the rows
        return _USUAL_BATCH
    return max(_USUAL_BATCH, ceil(rows / _MAX_STEPS[optimizer]))


@dataclass(frozen=True, eq=False)
class Trainer:
    """`QuantumAutoencoder` describes these settings."""

    optimizer: str
    epochs: int
    iterations: int
    perturbation: float
    batch_size: int | str
    shuffle: bool
    lr: float | None
    schedule: str
    decay: Sequence[float]
    patience: int | None
    restarts: int
    keep_best: bool
    initial_parameters: np.ndarray | None

    def train(
        self,
        circuit: GateList,
        chosen: Candidate,
        train: np.ndarray,
        held_out: np.ndarray,
        *,
        callback: Callable[[Epoch], object] | None,
        device: "TrainingDevice | None",
        rng: np.random.Generator,
        pool: Executor,
    ) -> tuple[Epoch, list[Epoch]]:
        """Return the epoch to keep, and all epochs."""
        initial = None
        if self.initial_parameters is not None:
            initial = np.array(self.initial_parameters, float).ravel()
            circuit.check_angles(initial, "initial_parameters")
        training = Training(
            circuit=circuit,
            optimizer=self._optimizer(circuit, chosen, train, held_out, device, pool),
            epochs=self.epochs,
            train=watched_states(chosen.principal),
            validation=watched_states(principal_states(held_out, chosen.encoding)),
            patience=self.patience,
            restarts=self.restarts,
            keep_best=self.keep_best,
            callback=callback,
            pool=pool,
        )
        return training.run(initial, rng), training.history

    def _optimizer(
        self,
        circuit: GateList,
        chosen: Candidate,
        train: np.ndarray,
        held_out: np.ndarray,
        device: "TrainingDevice | None",
        pool: Executor,
    ) -> Optimizer:
        if self.optimizer == "lbfgs":
            return Lbfgs(chosen.principal, self.epochs, self.iterations, pool)
        schedule = Schedule(self.epochs, self.lr or _RATES[self.optimizer], self.schedule, self.decay)
        batch_size = rows_in_a_step(self.batch_size, self.optimizer, len(train))
        if self.optimizer not in MEASURING_OPTIMIZERS:
            states = encoded_states(train, chosen.encoding, pool)
            return Descent(states, self.optimizer == "adam", batch_size, self.shuffle, schedule, pool)
        return MeasuredDescent(
            circuit=circuit,
            encoding=chosen.encoding,
            train=train,
            held_out=held_out,
            perturbation=self.perturbation if self.optimizer == "spsa" else None,
            iterations=self.iterations,
            batch_size=batch_size,
            schedule=schedule,
            starts=self.restarts + 1,
            device=device,
        )
