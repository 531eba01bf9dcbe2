"""Training from losses alone, as a device must: SPSA or the parameter-shift rule gives Adam its gradients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.optimizers import Reached, Report, Schedule
from qsift.autoencoder.steps import Position, unbiased_rates

if TYPE_CHECKING:
    from qsift.circuits.programs import TrainingDevice

#: Takes sets of the rotations' angles, and rows. Returns the rows' mean loss for each set.
Losses = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: Each epoch ends by measuring this many batches of held-out rows, always the same ones.
_HELD_OUT_BATCHES = 4


def spsa_gradient(
    losses: Losses, circuit: GateList, parameters: np.ndarray, rows: np.ndarray, direction: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the loss and its gradient as two circuits a row estimate them, a step along ``direction`` and back."""
    ends = [circuit.rotation_angles(parameters + direction), circuit.rotation_angles(parameters - direction)]
    ahead, behind = losses(np.array(ends), rows)
    return (ahead + behind) / 2, (ahead - behind) / (2 * direction)


def shift_gradient(
    losses: Losses, circuit: GateList, parameters: np.ndarray, rows: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the loss and its gradient, which is exact but for shots.

    Each rotation is shifted alone, so the rule holds for shared parameters and for decomposed gates too.
    """
    angles, trained = circuit.rotation_angles(parameters), circuit.trained_rotations
    shifts = np.pi / 2 * np.eye(len(angles))[trained]
    measured = losses(np.vstack([angles, angles + shifts, angles - shifts]), rows)
    ahead, behind = np.split(measured[1:], 2)
    by_rotation = np.zeros(len(angles))
    by_rotation[trained] = (ahead - behind) / 2
    return measured[0], circuit.ties.by_parameter.of(by_rotation) if circuit.ties else by_rotation


@dataclass(frozen=True, eq=False)
class MeasuredDescent:
    """An epoch is ``iterations`` steps, each on a random batch. Without a device the losses are exact."""

    circuit: GateList
    encoding: Encoding
    train: np.ndarray
    held_out: np.ndarray
    #: How far SPSA moves each parameter either way; None takes the parameter-shift rule instead.
    perturbation: float | None
    iterations: int
    batch_size: int
    schedule: Schedule
    #: How many times `run` will be called, which a device must know for its budget.
    starts: int
    device: "TrainingDevice | None"

    def run(self, circuit: GateList, angles: np.ndarray, rng: np.random.Generator, report: Report) -> None:
        position = Position.start(angles)
        for epoch in range(self.schedule.epochs):
            losses = []
            for rate in unbiased_rates(self.schedule.rates(epoch, self.iterations), epoch * self.iterations):
                loss, gradient = self._estimate(position.angles, rng)
                losses.append(loss)
                position = position.after_step(gradient, rate, adam=True)
            position, gradient_norm = position.end_epoch(self.iterations)
            reached = Reached(position.angles, gradient_norm, sum(self._circuits_in_an_epoch))
            if self.device:
                (held_out,) = self._losses(circuit.rotation_angles(position.angles)[None], self._watched)
                reached = reached._replace(device_loss=float(np.mean(losses)), device_val_loss=float(held_out))
            if not report(reached):
                return

    def _estimate(self, parameters: np.ndarray, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        rows = self.train[rng.choice(len(self.train), self._batch, replace=False)]
        if self.perturbation is None:
            return shift_gradient(self._losses, self.circuit, parameters, rows)
        direction = self.perturbation * rng.choice([-1.0, 1.0], len(parameters))
        return spsa_gradient(self._losses, self.circuit, parameters, rows, direction)

    @property
    def _batch(self) -> int:
        return min(self.batch_size, len(self.train))

    @cached_property
    def _watched(self) -> np.ndarray:
        count = min(_HELD_OUT_BATCHES * self.batch_size, len(self.held_out))
        return self.held_out[np.linspace(0, len(self.held_out) - 1, count).astype(int)]

    @cached_property
    def _circuits_in_an_epoch(self) -> list[int]:
        """The circuits of each call of `_losses`."""
        for_a_row = 2 * len(self.circuit.trained_rotations) + 1 if self.perturbation is None else 2
        steps = [for_a_row * self._batch] * self.iterations
        return [*steps, len(self._watched)] if self.device else steps

    @cached_property
    def _losses(self) -> Losses:
        if self.device is None:
            return exact_losses(self.circuit, self.encoding)
        calls = self._circuits_in_an_epoch * (self.schedule.epochs * self.starts)
        return device_losses(self.circuit, self.encoding, self.device, calls)


def exact_losses(circuit: GateList, encoding: Encoding) -> Losses:
    untied = replace(circuit, ties=None)

    def losses(angle_sets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        states = encoding.states(rows)
        return np.array([untied.losses(angles, states).mean() for angles in angle_sets])

    return losses


def device_losses(circuit: GateList, encoding: Encoding, device: "TrainingDevice", calls: list[int]) -> Losses:
    """Return the losses that a device measures. ``calls`` has the number of circuits in each call to come."""
    from qsift.autoencoder.programs import training_program

    program = training_program(circuit, encoding)
    measure = device.meter(program, calls)

    def losses(angle_sets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        of_rows = np.tile(program.inputs(rows), (len(angle_sets), 1))
        of_encoder = np.repeat(angle_sets[:, circuit.trained_rotations], len(rows), axis=0)
        return measure(np.hstack([of_rows, of_encoder])).reshape(len(angle_sets), -1).mean(axis=1)

    return losses
