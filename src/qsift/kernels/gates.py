"""Any feature map as a list of gates that JSON can hold and NumPy can run on all rows at once.

A gate is ``[name, qubits, angle]``: ``h``, ``rx``, ``ry``, ``rz`` or ``cx`` (control first), as in Qiskit.
An angle is a number, ``["x", j]`` for feature j, or ``[function, angle, ...]`` with a name in `FUNCTIONS`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

BASIS = ("h", "rx", "ry", "rz", "cx")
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
    name, *operands = angle
    if name == "x":
        return features[operands[0]]
    return FUNCTIONS[name](*(evaluate(operand, features) for operand in operands))


@dataclass(frozen=True)
class GateMap:
    """A feature map given gate by gate."""

    qubits: int
    gates: list[list[Any]]

    def states(self, angles: np.ndarray) -> np.ndarray:
        """Return rows x 2^qubits complex amplitudes for rows x qubits angles."""
        index, features = np.arange(1 << self.qubits), np.ascontiguousarray(angles.T)
        state = np.zeros((len(index), len(angles)), complex)
        state[0] = 1
        turns: dict[str, Any] = {}  # Repetitions share their angles.
        for name, qubits, angle in self.gates:
            if name == "cx":
                state = state[index ^ ((index >> qubits[0] & 1) << qubits[1])]
                continue
            zero, one = state.reshape(-1, 2, 1 << qubits[0], len(angles)).swapaxes(0, 1)
            if name == "h":
                zero[:], one[:] = (zero + one) * 0.5**0.5, (zero - one) * 0.5**0.5
                continue
            if (key := repr(angle)) not in turns:
                turns[key] = np.exp(0.5j * evaluate(angle, features))
            turn = turns[key]
            if name == "rz":
                one *= turn * turn
            else:
                above, below = (-1j * turn.imag,) * 2 if name == "rx" else (-turn.imag, turn.imag)
                zero[:], one[:] = turn.real * zero + above * one, below * zero + turn.real * one
        return np.ascontiguousarray(state.T)

    def to_state(self) -> dict[str, Any]:
        return {"kind": "gates", "qubits": self.qubits, "gates": self.gates}
