"""One step of Adam or of plain gradient descent. The same code runs on NumPy's arrays and inside a compiled program."""

from typing import Any, NamedTuple

import numpy as np

#: Keras' Adam, which the tutorial uses.
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7
# For each row of `Position.sums`: the factors of its old value, of the gradient, and of the gradient's square.
_OF_OLD = np.array([[_BETA_1], [_BETA_2], [1]])
_OF_GRADIENT = np.array([[1 - _BETA_1], [0], [0]])
_OF_SQUARE = np.array([[0], [1 - _BETA_2], [1]])


class Position(NamedTuple):
    """Where a descent stands, in arrays or in tensors."""

    angles: Any
    #: Three rows: Adam's running means of the gradient and of its square, and the plain sum of this epoch's squares.
    sums: Any

    @classmethod
    def start(cls, angles: np.ndarray) -> "Position":
        return cls(angles, np.zeros((len(_OF_OLD), len(angles))))

    def after_step(self, gradient: Any, rate: Any, adam: bool) -> "Position":
        """For Adam, ``rate`` comes from `unbiased_rates`."""
        sums = self.sums * _OF_OLD + (gradient * _OF_SQUARE + _OF_GRADIENT) * gradient
        direction = sums[0] / (sums[1] ** 0.5 + _EPSILON) if adam else gradient
        return Position(self.angles - rate * direction, sums)

    def end_epoch(self, steps: int) -> tuple["Position", float]:
        """Return the position for the next epoch, and the root mean square of this one's gradient norms."""
        *means, squares = self.sums
        return Position(self.angles, np.array([*means, np.zeros_like(squares)])), float(squares.sum() / steps) ** 0.5


def unbiased_rates(rates: np.ndarray, done: int) -> np.ndarray:
    """Return Adam's rates for the steps after ``done`` earlier ones. They make up for means that start at 0."""
    taken = done + 1 + np.arange(len(rates))
    return rates * np.sqrt(1 - _BETA_2**taken) / (1 - _BETA_1**taken)
