"""A gate's angle as an expression that JSON can hold.

An angle is a number, ``["x", j]`` for feature j, or ``[function, angle, ...]`` with a name in `FUNCTIONS`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

FUNCTIONS: dict[str, Any] = {
    "add": np.add,
    "mul": np.multiply,
    "pow": np.power,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
}


def evaluate(angle: Any, features: Sequence[Any] | np.ndarray) -> Any:
    """Return an angle's value, given the features as arrays or as Qiskit parameters."""
    if not isinstance(angle, list):
        return angle
    if angle[0] == "x":
        return features[angle[1]]
    return FUNCTIONS[angle[0]](*[evaluate(operand, features) for operand in angle[1:]])
