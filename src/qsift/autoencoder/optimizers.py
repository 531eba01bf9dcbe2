"""The optimizers. Each runs from given angles and reports the angles at the end of every epoch."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize

if TYPE_CHECKING:
    from qsift.autoencoder.backprop import CompiledCircuit

#: Told an epoch's angles; answers whether to go on.
Report = Callable[[np.ndarray], bool]
#: L-BFGS trains on this many amplitudes in all, but on no fewer states. Up to 7 qubits that is every principal state.
#: Beyond, it is the leading ones: a few hundred angles cannot place more.
_TRAINED_AMPLITUDES, _MIN_TRAINED_STATES = 2**14, 16
#: Wide states go to the threads in parts of this many amplitudes, and in no more parts.
_PART_AMPLITUDES, _MAX_PARTS = 2**13, 4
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

    def run(self, program: "CompiledCircuit", angles: np.ndarray, rng: np.random.Generator, report: Report) -> None:
        size = self.principal.shape[1]
        states = np.zeros((size, min(size, max(_MIN_TRAINED_STATES, _TRAINED_AMPLITUDES // size))), program.dtype)
        leading = self.principal[: states.shape[1]]
        states[:, : len(leading)] = leading.T
        # The number of parts is fixed, so the threads cannot change a result.
        parts = [part.copy() for part in np.hsplit(states, np.clip(states.size // _PART_AMPLITUDES, 1, _MAX_PARTS))]
        each = self.pool.map if len(parts) > 1 else map
        taken, unreported = count(1), True

        def loss_and_gradient(angles: np.ndarray) -> tuple[float, np.ndarray]:
            losses, gradients = zip(*each(partial(program.loss_and_gradient, angles), parts), strict=True)
            return sum(losses), np.sum(gradients, axis=0)

        def after_step(angles: np.ndarray) -> None:
            nonlocal unreported
            unreported = next(taken) % self.iterations > 0
            if not unreported and not report(angles):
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
            report(result.x)


@dataclass(frozen=True)
class Descent:
    """Adam or plain gradient descent on batches of states. An epoch is one pass over the rows."""

    states: np.ndarray
    adam: bool
    epochs: int
    batch_size: int
    shuffle: bool
    lr: float
    schedule: str
    decay: Sequence[float]

    def rates(self, epoch: int, steps: int) -> np.ndarray:
        """Return the learning rate of each step of an epoch, counted from 0."""
        if self.schedule == "cosine":
            return self.lr * (1 + np.cos(np.pi * (epoch + np.arange(steps) / steps) / self.epochs)) / 2
        factor = self.decay[epoch * len(self.decay) // self.epochs] if self.schedule == "piecewise" else 1.0
        return np.full(steps, self.lr * factor)

    def run(self, program: "CompiledCircuit", angles: np.ndarray, rng: np.random.Generator, report: Report) -> None:
        rows, batch = len(self.states), min(self.batch_size, len(self.states))
        steps = ceil(rows / batch)
        # Batches go to the program in groups of a fixed shape, so the number of rows compiles nothing anew.
        group = int(np.clip(_GROUP_AMPLITUDES // (batch * program.size), 1, _MAX_GROUP))
        batches, rates = np.zeros((group, program.size, batch), program.dtype), np.zeros(group)
        # States are weighted so that a batch's summed loss is its mean. The last batch may be short.
        weights = np.full(steps * batch, batch**-0.5, program.dtype)
        weights[-batch:] = (rows - (steps - 1) * batch) ** -0.5
        weights[rows:] = 0
        memory = np.pad(angles[None], [(0, 2), (0, 0)])
        for epoch in range(self.epochs):
            order = np.resize(rng.permutation(rows) if self.shuffle else np.arange(rows), len(weights))
            schedule = self.rates(epoch, steps)
            for start in range(0, steps, group):
                length, part = min(group, steps - start), slice(start * batch, (start + group) * batch)
                states = (self.states[order[part]] * weights[part, None]).reshape(length, batch, -1)
                batches[:length, : states.shape[2]] = states.transpose(0, 2, 1)
                rates[:length] = schedule[start : start + group]
                memory = program.descend(memory, batches, rates, epoch * steps + start, length, adam=self.adam)
            if not report(memory[0].astype(float)):
                return
