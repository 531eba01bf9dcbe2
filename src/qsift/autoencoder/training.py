"""The training loop that all optimizers share: true losses, the best epoch, early stopping and restarts."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from math import ceil

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.optimizers import Optimizer, Reached

#: The amplitudes that one thread simulates at a time.
_PART_AMPLITUDES = 2**16


@dataclass(frozen=True, eq=False)
class Epoch:
    """The end of an epoch. ``train_loss`` and ``val_loss`` are exact means over all rows, at these angles."""

    #: Counted from 1, and on across restarts.
    epoch: int
    #: How many there will be at most; training ends sooner if it converges or runs out of patience.
    total: int
    #: 0 for the first start.
    restart: int
    train_loss: float
    val_loss: float
    parameters: np.ndarray = field(repr=False)
    #: Of L-BFGS, at these angles. Of the other optimizers, the root mean square over the epoch's steps.
    gradient_norm: float
    #: The circuits that SPSA or the parameter-shift rule has run so far.
    circuits: int = 0
    #: In training on a device: its mean loss over the epoch's steps, and on some held-out rows at these angles.
    device_loss: float | None = None
    device_val_loss: float | None = None

    def figures(self) -> dict[str, float]:
        """Return, by name, the figures that this kind of training has."""
        names = ["train_loss", "val_loss", "gradient_norm"]
        if self.circuits:
            names.append("circuits")
        if self.device_loss is not None:
            names += ["device_loss", "device_val_loss"]
        return {name: getattr(self, name) for name in names}


@dataclass
class Training:
    """One fit. ``train`` and ``validation`` are the principal states of those rows."""

    circuit: GateList
    optimizer: Optimizer
    epochs: int
    train: np.ndarray
    validation: np.ndarray
    patience: int | None
    restarts: int
    keep_best: bool
    callback: Callable[[Epoch], object] | None
    pool: Executor
    history: list[Epoch] = field(default_factory=list)

    def run(self, initial: np.ndarray | None, rng: np.random.Generator) -> Epoch:
        """Train from ``initial`` or from angles drawn from N(0, 1), then from new draws; return the epoch to keep."""
        for restart in range(self.restarts + 1):
            drawn = rng.normal(size=self.circuit.n_parameters)
            angles = drawn if initial is None or restart else initial
            self.optimizer.run(self.circuit, angles, rng, partial(self._end_epoch, restart))
        ends = {epoch.restart: epoch for epoch in self.history}.values()
        return min(self.history if self.keep_best else ends, key=self._deciding_loss)

    def _deciding_loss(self, epoch: Epoch) -> float:
        """Without ``keep_best`` the validation rows decide nothing, not even when to stop."""
        if epoch.device_loss is not None and epoch.device_val_loss is not None:
            return epoch.device_val_loss if self.keep_best else epoch.device_loss
        return epoch.val_loss if self.keep_best else epoch.train_loss

    def _loss(self, angles: np.ndarray, states: np.ndarray) -> float:
        parts = np.array_split(states, ceil(states.size / _PART_AMPLITUDES))
        return float(np.concatenate(list(self.pool.map(partial(self.circuit.losses, angles), parts))).sum(dtype=float))

    def _end_epoch(self, restart: int, reached: Reached) -> bool:
        angles = reached.parameters.copy()
        train_loss, val_loss = (self._loss(angles, states) for states in (self.train, self.validation))
        earlier_circuits = self.history[-1].circuits if self.history else 0
        reached = reached._replace(parameters=angles, circuits=earlier_circuits + reached.circuits)
        total = self.epochs * (self.restarts + 1)
        epoch = Epoch(len(self.history) + 1, total, restart, train_loss, val_loss, *reached)
        self.history.append(epoch)
        if self.callback is not None:
            self.callback(epoch)
        if self.patience is None:
            return True
        best = min((earlier for earlier in self.history if earlier.restart == restart), key=self._deciding_loss)
        return epoch.epoch - best.epoch < self.patience
