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
#: Adam's batches grow beyond this many steps in an epoch. Ten such epochs end within about 0.1% of the loss floor.
_MAX_ADAM_STEPS = 1000


def rows_in_a_step(batch_size: int | str, optimizer: str, rows: int) -> int:
    """Return the batch size. The steps that Adam needs depend on the circuit, so further rows make each one steadier.

    Plain gradient descent still gains from every further step, so its batches do not grow.
    """
    if batch_size != "auto":
        return int(batch_size)
    return max(_USUAL_BATCH, ceil(rows / _MAX_ADAM_STEPS)) if optimizer == "adam" else _USUAL_BATCH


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
