"""The encoder circuits, each defined once, in Qibo.

An ansatz is a function ``(n_qubits, layers, trash_qubits) -> Circuit`` that uses RX, RY, RZ, CNOT and CZ.
Every rotation is trained; the angles it is built with are ignored.
"""

from collections.abc import Callable
from functools import lru_cache

from qibo import Circuit, gates

from qsift.autoencoder.circuit import Gate, GateList
from qsift.errors import QsiftError, did_you_mean

Ansatz = Callable[[int, int, int], Circuit]
ANSATZES: dict[str, Ansatz] = {}
_XYZ = (gates.RX, gates.RY, gates.RZ)


def register(ansatz: Ansatz) -> Ansatz:
    """Make an ansatz available under its function's name."""
    ANSATZES[ansatz.__name__] = ansatz
    return ansatz


@register
def ring(n_qubits: int, layers: int, trash_qubits: int) -> Circuit:
    """The Qibo tutorial's circuit: RX, RY, RZ on each qubit, then CNOT(j, j + 1 mod n) for each j."""
    pairs = [(qubit, (qubit + 1) % n_qubits) for qubit in range(n_qubits)]
    return _layered(n_qubits, layers, trash_qubits, _XYZ, pairs)


@register
def line(n_qubits: int, layers: int, trash_qubits: int) -> Circuit:
    """RX, RY, RZ on each qubit, then CNOTs between neighbours in two parallel rounds. A chip needs no swaps."""
    return _layered(n_qubits, layers, trash_qubits, _XYZ, _neighbours(n_qubits))


@register
def real(n_qubits: int, layers: int, trash_qubits: int) -> Circuit:
    """RY on each qubit, then the CNOTs of ``line``. Amplitudes stay real, with a third of the angles."""
    return _layered(n_qubits, layers, trash_qubits, (gates.RY,), _neighbours(n_qubits))


def _neighbours(n_qubits: int) -> list[tuple[int, int]]:
    return [(qubit, qubit + 1) for first in (0, 1) for qubit in range(first, n_qubits - 1, 2)]


def _layered(
    n_qubits: int, layers: int, trash_qubits: int, rotations: tuple[type, ...], pairs: list[tuple[int, int]]
) -> Circuit:
    circuit = Circuit(n_qubits)
    for _ in range(layers):
        circuit.add(rotation(qubit, 0.0) for qubit in range(n_qubits) for rotation in rotations)
        circuit.add(gates.CNOT(*pair) for pair in pairs)
    circuit.add(rotation(qubit, 0.0) for qubit in range(trash_qubits) for rotation in rotations)
    return circuit


def gate_list(ansatz: str | Ansatz, n_qubits: int, layers: int, trash_qubits: int) -> GateList:
    """Build an ansatz, given by name or as a function, and read off its gates."""
    if isinstance(ansatz, str):
        if ansatz not in ANSATZES:
            hint = did_you_mean(ansatz, ANSATZES)
            raise QsiftError(f'ansatz: "{ansatz}" is unknown. Choose from {", ".join(ANSATZES)}.{hint}')
        ansatz = ANSATZES[ansatz]
    return _read(ansatz, n_qubits, layers, trash_qubits)


@lru_cache(maxsize=16)
def _read(ansatz: Ansatz, n_qubits: int, layers: int, trash_qubits: int) -> GateList:
    GateList(n_qubits, trash_qubits, ())  # refuses impossible counts before Qibo is asked
    queue = ansatz(n_qubits, layers, trash_qubits).queue
    circuit = GateList(n_qubits, trash_qubits, tuple(Gate(gate.name, tuple(gate.qubits)) for gate in queue))
    if not circuit.n_parameters:
        raise QsiftError("ansatz: its circuit has nothing to train. Add RX, RY or RZ gates.")
    return circuit
