"""A gate's angle as an expression that JSON can hold.

An angle is a number, ``["x", j]`` for feature j, or ``[function, angle, ...]`` with a name in `FUNCTIONS`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

#: Each function's name in the array API standard.
FUNCTIONS = {"mul": "multiply"} | {
    name: name for name in ("add", "pow", "abs", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan")
}


def evaluate(angle: Any, features: Sequence[Any] | np.ndarray, xp: Any = np) -> Any:
    """Return an angle's value, given the features as arrays of ``xp`` or as Qiskit parameters."""
    if not isinstance(angle, list):
        return angle
    if angle[0] == "x":
        return features[angle[1]]
    return getattr(xp, FUNCTIONS[angle[0]])(*[evaluate(operand, features, xp) for operand in angle[1:]])
