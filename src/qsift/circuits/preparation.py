"""One circuit that prepares any state, so that it is transpiled once for all rows.

For real amplitudes, qubit n - 1, the most significant, is turned first. Each lower qubit is then turned by an
angle that depends on all the qubits above it (Mottonen et al. 2005, arXiv:quant-ph/0407010). A multiplexer with k
controls is 2^k RY gates with CNOTs between them in Gray-code order. Its closing CNOT is left out, and the angles make
up for that: 2^n - 1 angles and 2^n - n - 1 CNOTs in all, half of them between neighbours.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qsift.circuits.paulis import walsh


def preparation_circuit(n_qubits: int) -> QuantumCircuit:
    """Return the circuit whose parameters are the columns of `preparation_angles`."""
    circuit, angles = QuantumCircuit(n_qubits), iter(ParameterVector("a", 2**n_qubits - 1))
    for target in reversed(range(n_qubits)):
        for step in range(2 ** (n_qubits - 1 - target)):
            if step:
                circuit.cx(target + (step & -step).bit_length(), target)
            circuit.ry(next(angles), target)
    return circuit


def preparation_angles(states: np.ndarray) -> np.ndarray:
    """Return rows x (2^n - 1) angles for rows x 2^n real amplitudes of unit length."""
    levels: list[np.ndarray] = []
    while states.shape[1] > 1:
        zero, one = states[:, 0::2], states[:, 1::2]
        turns, states = 2 * np.arctan2(one, zero), np.hypot(zero, one)
        steps = np.arange(turns.shape[1])
        flipped = steps >= max(1, len(steps) // 2)  # by the missing CNOT, where the highest control is 1
        turns[:, flipped] = np.pi - turns[:, flipped]
        levels.insert(0, walsh(turns)[:, steps ^ (steps >> 1)] / len(steps))
    return np.hstack(levels)


def complex_preparation_circuit(n_qubits: int) -> QuantumCircuit:
    """Return the circuit whose parameters are the columns of `complex_preparation_angles`.

    It prepares the amplitudes' sizes, and then gives them their phases by multiplexers of RZ gates.
    """
    circuit, angles = preparation_circuit(n_qubits), iter(ParameterVector("b", 2**n_qubits - 1))
    for target in reversed(range(n_qubits)):
        controls = n_qubits - 1 - target
        for step in range(1, 2**controls + 1):
            circuit.rz(next(angles), target)
            if controls:
                circuit.cx(target + min((step & -step).bit_length(), controls), target)
    return circuit


def complex_preparation_angles(states: np.ndarray) -> np.ndarray:
    """Return rows x 2 (2^n - 1) angles for rows x 2^n complex amplitudes. The global phase is lost."""
    phases, levels = np.angle(states), list[np.ndarray]()
    while phases.shape[1] > 1:
        zero, one = phases[:, 0::2], phases[:, 1::2]
        turns, phases = one - zero, (zero + one) / 2
        steps = np.arange(turns.shape[1])
        levels.insert(0, walsh(turns)[:, steps ^ (steps >> 1)] / len(steps))
    return np.hstack([preparation_angles(np.abs(states)), *levels])
