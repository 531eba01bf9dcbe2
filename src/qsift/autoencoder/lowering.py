"""Any unitary Qiskit circuit as a gate list: RX, RY, RZ, CNOT and CZ, with the same matrix up to a global phase."""

from collections.abc import Iterator
from math import pi
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit import Operation, Parameter, ParameterExpression
from qiskit.exceptions import QiskitError

from qsift.autoencoder.circuit import ENTANGLERS, ROTATIONS, Gate, GateList
from qsift.autoencoder.ties import Ties
from qsift.errors import QsiftError

#: Qiskit would write H, P and U with more rotations than `_steps` does.
_BASIS = (*ROTATIONS, *ENTANGLERS, "h", "p", "u")
_WITHOUT_EFFECT = ("barrier", "delay", "id")


def lower(circuit: QuantumCircuit, trash_qubits: int) -> GateList:
    """Return the gate list that trains ``circuit.parameters``, in that order. Qiskit's last qubits are the trash."""
    n, numbers = circuit.num_qubits, {parameter: number for number, parameter in enumerate(circuit.parameters)}
    for instruction in circuit.data:
        _check_unitary(instruction.operation)
    try:
        plain = transpile(circuit, basis_gates=list(_BASIS), optimization_level=0, qubits_initially_zero=False)
    except QiskitError as error:
        raise QsiftError(f"ansatz: its circuit does not reduce to standard gates: {error}") from error

    gates: list[Gate] = []
    offsets: list[float] = []
    terms: list[tuple[int, int, float]] = []
    for instruction in plain.data:
        qubits = tuple(n - 1 - plain.find_bit(qubit).index for qubit in instruction.qubits)
        for name, angle in _steps(instruction.name, instruction.params):
            if name in ROTATIONS:
                offset, weights = _linear_form(angle)
                if not offset and not weights:
                    continue
                terms += sorted((len(offsets), numbers[parameter], weight) for parameter, weight in weights.items())
                offsets.append(offset)
            gates.append(Gate(name, qubits))
    if not terms:
        raise QsiftError(
            "ansatz: its circuit has nothing to train. Give it trainable gates, or in Qiskit leave parameters unbound."
        )
    return GateList(n, trash_qubits, tuple(gates), Ties(len(numbers), tuple(offsets), tuple(terms)))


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


def _steps(name: str, angles: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yield a basis gate as the gate list's gates, each with its angle or None."""
    if name == "h":
        yield from (("rz", pi), ("ry", pi / 2))
    elif name == "u":
        theta, phi, lam = angles
        yield from (("rz", lam), ("ry", theta), ("rz", phi))
    elif name not in _WITHOUT_EFFECT:
        yield "rz" if name == "p" else name, angles[0] if angles else None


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
