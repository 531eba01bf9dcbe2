"""Any feature map as a list of gates that JSON can hold.

A gate is ``[name, qubits, angle]``: ``h``, ``rx``, ``ry``, ``rz`` or ``cx`` (control first), as in Qiskit.
Its angle is None, or as in `qsift.kernels.maps.angles`.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qsift.kernels.maps.layers import Layers

BASIS = ("h", "rx", "ry", "rz", "cx")


@dataclass(frozen=True)
class GateMap:
    """A feature map given gate by gate."""

    qubits: int
    gates: list[list[Any]]
    #: How many features it takes, if not one for each qubit. The gates show it too, so journals' keys leave it out.
    inputs: int | None = field(default=None, repr=False, compare=False)

    @property
    def features(self) -> int:
        return self.inputs or self.qubits

    @cached_property
    def layers(self) -> Layers:
        return Layers.of(self.qubits, self.gates)

    def states(self, angles: np.ndarray) -> np.ndarray:
        """Return rows x 2^qubits complex amplitudes for rows x features of angles."""
        return self.layers.states(angles)

    def to_state(self) -> dict[str, Any]:
        return {"kind": "gates", "qubits": self.qubits, "gates": self.gates, "features": self.features}
