"""Any unitary Qiskit circuit as a gate list: RX, RY, RZ, CNOT and CZ, with the same matrix up to a global phase."""

from math import pi
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit import Operation, Parameter, ParameterExpression
from qiskit.exceptions import QiskitError

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.gates import ENTANGLERS, ROTATIONS, Gate
from qsift.autoencoder.ties import Ties
from qsift.errors import QsiftError

#: For a controlled rotation: its rotation, and the gate between two of which that turns the other way.
_CONTROLLED = {"crx": ("rx", "cz"), "cry": ("ry", "cx"), "crz": ("rz", "cx")}
_WITHOUT_EFFECT = ("barrier", "delay", "id")
#: What `_Writer` takes. Qiskit would write some of these with more rotations, and each costs time in training.
_BASIS = (*ROTATIONS, *ENTANGLERS, *_CONTROLLED, "h", "p", "u", "rzz")


def lower(circuit: QuantumCircuit, trash_qubits: int) -> GateList:
    """Return the gate list that trains ``circuit.parameters``, in that order. Qiskit's last qubits are the trash."""
    n, numbers = circuit.num_qubits, {parameter: number for number, parameter in enumerate(circuit.parameters)}
    writer, plain = _Writer(), _in_basis(circuit)
    for instruction in plain.data:
        qubits = tuple(n - 1 - plain.find_bit(qubit).index for qubit in instruction.qubits)
        writer.add(instruction.name, qubits, instruction.params)

    gates: list[Gate] = []
    offsets: list[float] = []
    terms: list[tuple[int, int, float]] = []
    for gate, angle in zip(writer.gates, writer.angles, strict=True):
        if gate.name in ROTATIONS:
            offset, weights = _linear_form(angle)
            if not offset and not weights:
                continue
            terms += sorted((len(offsets), numbers[parameter], weight) for parameter, weight in weights.items())
            offsets.append(offset)
        gates.append(gate)
    if not terms:
        raise QsiftError(
            "ansatz: its circuit has nothing to train. Give it trainable gates, or in Qiskit leave parameters unbound."
        )
    return GateList(n, trash_qubits, tuple(gates), Ties(len(numbers), tuple(offsets), tuple(terms)))


class _Writer:
    """Collects a gate list's gates and their angles. Rotations in a row about one axis become one."""

    def __init__(self) -> None:
        self.gates: list[Gate] = []
        self.angles: list[Any] = []
        #: The position of each qubit's last gate, while that is a rotation.
        self._open: dict[int, int] = {}

    def add(self, name: str, qubits: tuple[int, ...], angles: list[Any]) -> None:
        target = qubits[-1]
        if name in ENTANGLERS:
            self._entangle(name, qubits)
        elif name == "h":
            self._rotate("rz", target, pi)
            self._rotate("ry", target, pi / 2)
        elif name == "u":
            theta, phi, lam = angles
            for axis, angle in (("rz", lam), ("ry", theta), ("rz", phi)):
                self._rotate(axis, target, angle)
        elif name == "rzz":
            self._rotate_between("cx", "rz", qubits, angles[0])
        elif name in _CONTROLLED:
            # The two halves commute, so the plain one goes to the side where it is likely to join other rotations.
            (axis, entangler), half, joins_earlier = _CONTROLLED[name], angles[0] / 2, target in self._open
            if joins_earlier:
                self._rotate(axis, target, half)
            self._rotate_between(entangler, axis, qubits, -half)
            if not joins_earlier:
                self._rotate(axis, target, half)
        elif name not in _WITHOUT_EFFECT:
            self._rotate("rz" if name == "p" else name, target, angles[0])

    def _rotate_between(self, entangler: str, axis: str, qubits: tuple[int, ...], angle: Any) -> None:
        self._entangle(entangler, qubits)
        self._rotate(axis, qubits[-1], angle)
        self._entangle(entangler, qubits)

    def _rotate(self, axis: str, qubit: int, angle: Any) -> None:
        if qubit in self._open and self.gates[self._open[qubit]].name == axis:
            self.angles[self._open[qubit]] += angle
            return
        self._open[qubit] = len(self.gates)
        self.gates.append(Gate(axis, (qubit,)))
        self.angles.append(angle)

    def _entangle(self, name: str, qubits: tuple[int, ...]) -> None:
        for qubit in qubits:
            self._open.pop(qubit, None)
        self.gates.append(Gate(name, qubits))
        self.angles.append(None)


def _in_basis(circuit: QuantumCircuit) -> QuantumCircuit:
    for instruction in circuit.data:
        _check_unitary(instruction.operation)
    if all(instruction.is_standard_gate() and instruction.name in _BASIS for instruction in circuit.data):
        return circuit
    try:
        return transpile(circuit, basis_gates=list(_BASIS), optimization_level=0, qubits_initially_zero=False)
    except QiskitError as error:
        raise QsiftError(f"ansatz: its circuit does not reduce to standard gates: {error}") from error


def _check_unitary(operation: Operation) -> None:
    if isinstance(operation, QiskitGate) or operation.name in _WITHOUT_EFFECT:
        return
    if operation.num_clbits or operation.name in ("reset", "initialize", "kraus", "quantum_channel"):
        raise QsiftError(
            f'ansatz: its circuit holds a "{operation.name}", which is not a unitary gate. Remove it: qsift itself '
            "prepares the state and measures the trash, and backend.noise adds noise."
        )
    for instruction in getattr(operation, "definition", None) or ():
        _check_unitary(instruction.operation)


def _linear_form(angle: Any) -> tuple[float, dict[Parameter, float]]:
    """Return an angle's constant, and the factor of each parameter in it."""
    if not isinstance(angle, ParameterExpression):
        return float(angle), {}
    try:
        weights = {parameter: float(angle.gradient(parameter)) for parameter in angle.parameters}
    except (TypeError, RuntimeError) as error:
        raise QsiftError(
            f'ansatz: the angle "{angle}" is not linear in its parameters. Write angles such as 2*a - b + 0.5.'
        ) from error
    offset = float(angle.bind(dict.fromkeys(angle.parameters, 0.0)))
    return offset, {parameter: weight for parameter, weight in weights.items() if weight}
