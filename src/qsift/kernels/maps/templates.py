"""A feature map whose scales and free parameters are still to be chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsift.kernels.maps.angles import evaluate
from qsift.kernels.maps.gates import GateMap


@dataclass(frozen=True)
class Template:
    """Gates as in `qsift.kernels.maps.gates`, whose inputs are the features and then the free parameters."""

    qubits: int
    gates: list[list[Any]]
    features: int
    #: The free parameters' values before training.
    start: tuple[float, ...] = ()

    def bound(
        self, parameters: Sequence[float] | np.ndarray, scales: np.ndarray | None = None, centre: float = 0.0
    ) -> GateMap:
        """Return the plain map with these free parameters, and with each feature stretched about ``centre``."""
        inputs: list[Any] = [["x", j] for j in range(self.features)]
        if scales is not None:
            inputs = [
                ["add", centre * (1 - scale), ["mul", scale, feature]]
                for scale, feature in zip(scales.tolist(), inputs, strict=True)
            ]
        inputs += map(float, parameters)
        gates = [[name, list(on), _substituted(angle, inputs)] for name, on, angle in self.gates]
        return GateMap(self.qubits, gates, self.features)


def _substituted(angle: Any, inputs: list[Any]) -> Any:
    """Put an expression or a number in each input's place, and work out whatever has become constant."""
    if not isinstance(angle, list):
        return angle
    if angle[0] == "x":
        return inputs[angle[1]]
    term = [angle[0], *(_substituted(operand, inputs) for operand in angle[1:])]
    return term if any(isinstance(operand, list) for operand in term) else float(evaluate(term, []))
