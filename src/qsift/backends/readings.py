"""What a device hands back, and the correction of its readout errors."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit

from qsift.errors import QsiftError

NOISY, MITIGATED = "noisy", "mitigated"
#: A correction divides by the gap between the readings of 0 and 1, so below this it multiplies shot noise tenfold.
_LEAST_CONTRAST = 0.1


@dataclass(frozen=True, eq=False)
class Readings:
    """``scores`` holds the noisy scores, the mitigated ones, or both in that order."""

    scores: dict[str, np.ndarray]
    #: The circuit as transpiled, and the device's qubits that it ran on (none without a device).
    circuit: QuantumCircuit
    qubits: tuple[int, ...]
    warning: str | None = None


def readout_inverses(ones_from_zero: np.ndarray, ones_from_one: np.ndarray) -> list[np.ndarray]:
    """Return, for each qubit, the matrix that turns the shares that were read into those of the state.

    The arguments are each qubit's share of ones after preparing 0, and after preparing 1.
    """
    if np.any(ones_from_one - ones_from_zero < _LEAST_CONTRAST):
        raise QsiftError(
            "backend.device: one of its qubits reads 0 and 1 almost alike, which no correction can undo. "
            "Name another device."
        )
    return [np.linalg.inv([[1 - a, 1 - b], [a, b]]) for a, b in zip(ones_from_zero, ones_from_one, strict=True)]
