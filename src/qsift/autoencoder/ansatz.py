"""The built-in encoder circuits, each defined once in Qibo, and the reading of any other.

An ansatz is a unitary Qibo or Qiskit circuit, or a function ``(n_qubits, layers, trash_qubits)`` that returns one.
Qibo's trainable gates and Qiskit's free parameters are trained; the values that they were built with are ignored.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from qibo import Circuit, gates

from qsift import plugins
from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.gates import Gate
from qsift.errors import QsiftError, did_you_mean

#: A name, ``module:function``, a function, or a circuit of either library.
Ansatz = Any
Builder = Callable[[int, int, int], Any]
ANSATZES: dict[str, Builder] = {}
_XYZ = (gates.RX, gates.RY, gates.RZ)


def register(ansatz: Builder) -> Builder:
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


def gate_list(ansatz: Ansatz, n_qubits: int, layers: int, trash_qubits: int) -> GateList:
    """Build an ansatz, and read off its gates."""
    if isinstance(ansatz, str) and ansatz in ANSATZES:
        return _registered(ANSATZES[ansatz], n_qubits, layers, trash_qubits)
    return _read(build(ansatz, n_qubits, layers, trash_qubits), trash_qubits)


def build(ansatz: Ansatz, n_qubits: int, layers: int, trash_qubits: int) -> Any:
    """Return the ansatz as its author wrote it, in Qibo or in Qiskit."""
    GateList(n_qubits, trash_qubits, ())  # refuses impossible counts before a function is asked
    if isinstance(ansatz, str):
        ansatz = _by_name(ansatz)
    if callable(ansatz) and not isinstance(ansatz, Circuit):
        ansatz = plugins.call(ansatz, "ansatz", n_qubits=n_qubits, layers=layers, trash_qubits=trash_qubits)
    if not isinstance(ansatz, Circuit):
        from qiskit import QuantumCircuit

        if not isinstance(ansatz, QuantumCircuit):
            raise QsiftError(f"ansatz: it gives a {type(ansatz).__name__}. Return a Qibo or a Qiskit circuit.")
    width = ansatz.nqubits if isinstance(ansatz, Circuit) else ansatz.num_qubits
    if width != n_qubits:
        raise QsiftError(
            f"ansatz: its circuit has {width} qubits, and the encoded rows take {n_qubits}. Build it on {n_qubits}, "
            "or give a function of (n_qubits, layers, trash_qubits)."
        )
    return ansatz


def _by_name(name: str) -> Any:
    if name in ANSATZES:
        return ANSATZES[name]
    if ":" in name:
        return plugins.load(name, "ansatz")
    raise QsiftError(
        f'ansatz: "{name}" is unknown. Choose from {", ".join(ANSATZES)}, or name your own as module:function.'
        + did_you_mean(name, ANSATZES)
    )


@lru_cache(maxsize=16)
def _registered(ansatz: Builder, n_qubits: int, layers: int, trash_qubits: int) -> GateList:
    return _read(build(ansatz, n_qubits, layers, trash_qubits), trash_qubits)


def _read(circuit: Any, trash_qubits: int) -> GateList:
    if isinstance(circuit, Circuit) and _is_plain(circuit):
        listed = tuple(Gate(gate.name, tuple(gate.qubits)) for gate in circuit.queue)
        return GateList(circuit.nqubits, trash_qubits, listed)

    from qsift.autoencoder.lowering import lower  # These load Qiskit.
    from qsift.autoencoder.qibo_circuits import to_qiskit

    return lower(to_qiskit(circuit) if isinstance(circuit, Circuit) else circuit, trash_qubits)


def _is_plain(circuit: Circuit) -> bool:
    """Whether it holds only CNOTs, CZs and rotations that each train an angle of their own."""
    rotations = [gate for gate in circuit.queue if type(gate) not in (gates.CNOT, gates.CZ)]
    if not rotations or len(set(map(id, rotations))) < len(rotations):
        return False
    return all(
        type(gate) in _XYZ and gate.trainable and not gate.control_qubits and isinstance(gate.initparams, float | int)
        for gate in rotations
    )
