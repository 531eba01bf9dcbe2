"""The optimizers. Each runs from given angles and reports the angles at the end of every epoch."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize
from sklearn.utils import gen_batches

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.moments import equivalent_states, real_form
from qsift.autoencoder.steps import Position, unbiased_rates


class Reached(NamedTuple):
    """Where an optimizer stands at the end of an epoch. `training.Epoch` describes the fields."""

    parameters: np.ndarray
    gradient_norm: float
    #: In this epoch alone.
    circuits: int = 0
    device_loss: float | None = None
    device_val_loss: float | None = None


#: Told of an epoch's end; answers whether to go on.
Report = Callable[[Reached], bool]


class Optimizer(Protocol):
    def run(self, circuit: GateList, angles: np.ndarray, rng: np.random.Generator, report: Report) -> None:
        """Train from these angles, until the epochs are over or ``report`` says to stop."""


#: L-BFGS trains on this many amplitudes in all, but on no fewer states. Up to 7 qubits that is every principal state.
#: Beyond, it is the leading ones: a few hundred angles cannot place more.
_TRAINED_AMPLITUDES, _MIN_TRAINED_STATES = 2**14, 16
#: Enough that the steps run out before the line search's evaluations do.
_EVALUATIONS_PER_STEP = 25
#: A smaller gradient than this is rounding error in single precision.
_CONVERGED = 1e-7
#: Adam and SGD get their batches in groups of about this many amplitudes, and of no more batches.
_GROUP_AMPLITUDES, _MAX_GROUP = 2**20, 256


@dataclass(frozen=True)
class Lbfgs:
    """Full-batch L-BFGS on the principal states of the data. An epoch is ``iterations`` steps."""

    principal: np.ndarray
    epochs: int
    iterations: int
    pool: Executor

    def run(self, circuit: GateList, angles: np.ndarray, rng: np.random.Generator, report: Report) -> None:
        from qsift.autoencoder.backprop import compiled

        program = compiled(circuit, np.iscomplexobj(self.principal))
        size = program.size
        trained = min(size, max(_MIN_TRAINED_STATES, _TRAINED_AMPLITUDES // size))
        states, leading = np.zeros((program.height, trained), program.dtype), self.principal[:trained]
        states[:, : len(leading)] = real_form(leading).T
        taken, unreported, latest_norm = count(1), True, 0.0

        def loss_and_gradient(angles: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal latest_norm
            loss, gradient = program.loss_and_gradient(angles, states, self.pool)
            latest_norm = float(np.linalg.norm(gradient))
            return loss, gradient

        def after_step(angles: np.ndarray) -> None:
            nonlocal unreported
            unreported = next(taken) % self.iterations > 0
            if not unreported and not report(Reached(angles, latest_norm)):
                raise StopIteration

        steps = self.epochs * self.iterations
        result = minimize(
            loss_and_gradient,
            angles,
            jac=True,
            method="L-BFGS-B",
            callback=after_step,
            options={"maxiter": steps, "maxfun": _EVALUATIONS_PER_STEP * steps, "ftol": 0, "gtol": _CONVERGED},
        )
        if unreported:  # it converged within an epoch
            report(Reached(result.x, float(np.linalg.norm(result.jac))))


@dataclass(frozen=True)
class Schedule:
    """The course of the learning rate over the epochs."""

    epochs: int
    lr: float
    kind: str
    decay: Sequence[float]

    def rates(self, epoch: int, steps: int) -> np.ndarray:
        """Return the learning rate of each step of an epoch, counted from 0."""
        if self.kind == "cosine":
            return self.lr * (1 + np.cos(np.pi * (epoch + np.arange(steps) / steps) / self.epochs)) / 2
        factor = self.decay[epoch * len(self.decay) // self.epochs] if self.kind == "piecewise" else 1.0
        return np.full(steps, self.lr * factor)


@dataclass(frozen=True)
class Descent:
    """Adam or plain gradient descent on batches of states. An epoch is one pass over the rows.

    A batch with more rows than a state has amplitudes is replaced by that many states with the same loss and gradient.
    """

    #: Complex states have all 2^n amplitudes; real ones may leave out the padding.
    states: np.ndarray
    adam: bool
    batch_size: int
    shuffle: bool
    schedule: Schedule
    pool: Executor | None = None

    def run(self, circuit: GateList, angles: np.ndarray, rng: np.random.Generator, report: Report) -> None:
        from qsift.autoencoder.backprop import compiled

        program = compiled(circuit, np.iscomplexobj(self.states))
        rows, width = self.states.shape
        batch_size = min(self.batch_size, rows)
        steps = ceil(rows / batch_size)
        # Batches go to the program in groups of a fixed shape, so the number of rows compiles nothing anew.
        group = int(np.clip(_GROUP_AMPLITUDES // (batch_size * program.size), 1, _MAX_GROUP))
        batches = np.zeros((group, program.height, min(batch_size, width)), program.dtype)
        # States are weighted so that a batch's summed loss is its mean. The last batch may be short.
        weights = np.full((steps, batch_size, 1), batch_size**-0.5, program.dtype)
        in_last_batch = rows - (steps - 1) * batch_size
        weights[-1, :in_last_batch], weights[-1, in_last_batch:] = in_last_batch**-0.5, 0
        position = Position.start(angles)
        for epoch in range(self.schedule.epochs):
            order = np.resize(rng.permutation(rows) if self.shuffle else np.arange(rows), (steps, batch_size))
            rates = self.schedule.rates(epoch, steps)
            if self.adam:
                rates = unbiased_rates(rates, epoch * steps)
            for part in gen_batches(steps, group):
                states = self.states.take(order[part], axis=0) * weights[part]
                columns = real_form(equivalent_states(states) if batch_size > width else states).mT
                batches[: len(columns), : columns.shape[1]] = columns
                position = program.descend(position, batches, rates[part], adam=self.adam, pool=self.pool)
            position, gradient_norm = position.end_epoch(steps)
            if not report(Reached(position.angles.astype(float), gradient_norm)):
                return
