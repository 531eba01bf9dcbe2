"""A Qibo circuit as a Qiskit circuit with the same matrix, whose free parameters are what Qibo would train.

Each angle of a trainable gate is one parameter, numbered in the order of the gates. Gates share a parameter if they
are the same object, or were given the same ``qibo.parameter.Parameter`` or the same SymPy symbol.
"""

from collections.abc import Callable, Hashable, Iterator
from copy import deepcopy
from math import pi
from typing import Any

import numpy as np
import sympy
from qibo import Circuit, gates
from qibo.backends import NumpyBackend
from qibo.parameter import Parameter
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, ParameterVector
from qiskit.circuit import library as standard
from qiskit.exceptions import QiskitError

from qsift.errors import QsiftError

#: Qiskit gates, each with the places of its qubits among a Qibo gate's targets.
Steps = list[tuple[Gate, list[int]]]
_WITHOUT_EFFECT = (gates.I, gates.Align, gates.Barrier)


def _euler(theta: Any, phi: Any, lam: Any) -> Steps:
    return [(standard.RZGate(lam), [0]), (standard.RYGate(theta), [0]), (standard.RZGate(phi), [0])]


def _phased(gate: Gate, *phases: Any) -> Steps:
    """Return a gate whose axis on each qubit is turned about Z by that qubit's phase."""
    before = [(standard.RZGate(-phase), [place]) for place, phase in enumerate(phases)]
    after = [(standard.RZGate(phase), [place]) for place, phase in enumerate(phases)]
    return [*before, (gate, list(range(len(phases)))), *after]


def _exchange(theta: Any) -> Steps:
    return [(standard.RXXGate(theta), [0, 1]), (standard.RYYGate(theta), [0, 1])]


def _givens(theta: Any) -> Steps:
    return [(standard.CXGate(), [0, 1]), (standard.CRYGate(2 * theta), [1, 0]), (standard.CXGate(), [0, 1])]


def _same(kind: type[Gate]) -> Callable[..., Steps]:
    def steps(*angles: Any) -> Steps:
        gate = kind(*angles)
        return [(gate, list(range(gate.num_qubits)))]

    return steps


#: By Qibo's class name, what a gate does to its targets, with Qibo's global phase, since a control would show it.
_STEPS: dict[str, Callable[..., Steps]] = {
    **{name: _same(getattr(standard, f"{name}Gate")) for name in ("RX", "RY", "RZ", "RXX", "RYY", "RZZ", "RZX")},
    **{name: _same(getattr(standard, f"{name}Gate")) for name in ("H", "X", "Y", "Z", "S", "T")},
    "CNOT": _same(standard.XGate),
    "TOFFOLI": _same(standard.XGate),
    "SWAP": _same(standard.SwapGate),
    "U1": _same(standard.PhaseGate),
    "U2": lambda phi, lam: _euler(pi / 2, phi, lam),
    "U3": _euler,
    "U1q": lambda theta, phi: _phased(standard.RXGate(theta), phi),
    "PRX": lambda theta, phi: _phased(standard.RXGate(theta), phi),
    "GPI": lambda phi: _phased(standard.XGate(), phi),
    "GPI2": lambda phi: _phased(standard.RXGate(pi / 2), phi),
    "MS": lambda phi0, phi1, theta: _phased(standard.RXXGate(theta), phi0, phi1),
    "RXXYY": lambda theta: _exchange(theta / 2),
    "fSim": lambda theta, phi: [*_exchange(theta), (standard.CPhaseGate(-phi), [0, 1])],
    "GIVENS": _givens,
    "RBS": lambda theta: _givens(-theta),
}


def to_qiskit(circuit: Circuit) -> QuantumCircuit:
    """Translate the circuit. Qibo's qubit j becomes Qiskit's n - 1 - j."""
    n = circuit.nqubits
    translated, vector = QuantumCircuit(n), ParameterVector("angle")

    def parameter(number: int) -> Any:
        if number == len(vector):
            vector.resize(number + 1)
        return vector[number]

    for gate, angles in _with_angles(circuit, parameter):
        try:
            for operation, qubits in _operations(gate, angles):
                translated.append(operation, [n - 1 - qubit for qubit in qubits])
        except QiskitError as error:
            raise QsiftError(f"ansatz: {_named(gate)} does not reduce to standard gates: {error}") from error
    return translated


def with_parameters(circuit: Circuit, parameters: np.ndarray) -> Circuit:
    """Return the circuit in its own gates, with these values of the parameters that `to_qiskit` leaves free."""
    bound = Circuit(circuit.nqubits)
    for gate, angles in _with_angles(circuit, lambda number: float(parameters[number])):
        copy = deepcopy(gate)
        if angles:
            copy.symbolic_parameters = {}
            copy.parameters = tuple(angles)
        bound.add(copy)
    return bound


def _with_angles(circuit: Circuit, parameter: Callable[[int], Any]) -> Iterator[tuple[gates.Gate, list[Any]]]:
    """Yield each gate that has an effect, with its angles in terms of ``parameter(number)`` if it is trained."""
    numbers: dict[Hashable, int] = {}

    def shared(key: Hashable) -> Any:
        return parameter(numbers.setdefault(key, len(numbers)))

    for gate in circuit.queue:
        if isinstance(gate, _WITHOUT_EFFECT):
            continue
        if isinstance(gate, gates.M | gates.Channel | gates.SpecialGate):
            raise QsiftError(
                f"ansatz: {_named(gate)} is not a plain unitary gate. Remove it: qsift itself measures the trash, "
                "and backend.noise adds noise. Give the circuit before it is fused."
            )
        if not isinstance(gate, gates.ParametrizedGate) or not gate.trainable:
            yield gate, []
        elif _kind(gate) not in _STEPS:
            raise QsiftError(
                f"ansatz: {_named(gate)} cannot be trained. Pass it trainable=False, or build it from rotations."
            )
        else:
            yield gate, [_angle(gate, place, shared) for place in range(len(gate.parameters))]


def _angle(gate: gates.Gate, place: int, shared: Callable[[Hashable], Any]) -> Any:
    """Return one angle of a trainable gate, in terms of the parameters that it has alone or shares."""
    value, given = gate.parameters[place], getattr(gate, "initparams", None)
    if isinstance(given, Parameter):
        symbols = sympy.symbols(f"p:{len(given.trainable)}")
        value = sympy.sympify(given.lambdaf(*given.features, *symbols))
        keys = {symbol: (id(given), symbol) for symbol in symbols if symbol in value.free_symbols}
    elif isinstance(value, sympy.Expr) and value.free_symbols:
        keys = {symbol: symbol for symbol in sorted(value.free_symbols, key=str)}
    elif hasattr(value, "parameters"):
        raise QsiftError(f"ansatz: {_named(gate)} has a Qiskit parameter. In Qibo, share angles by a SymPy symbol.")
    else:
        return shared((id(gate), place))
    if any(value.diff(symbol).free_symbols for symbol in keys):
        raise QsiftError(
            f'ansatz: the angle "{value}" of {_named(gate)} is not linear in its parameters. '
            "Write angles such as 2*a - b + 0.5."
        )
    offset = float(value.subs(dict.fromkeys(keys, 0)))
    return sum((float(value.diff(symbol)) * shared(key) for symbol, key in keys.items()), offset)


def _operations(gate: gates.Gate, angles: list[Any]) -> Iterator[tuple[Gate, list[int]]]:
    """Yield Qiskit's gates with Qibo's qubits, in the order that Qiskit takes them."""
    if any(isinstance(value, sympy.Expr) and value.free_symbols for value in gate.parameters) and not angles:
        raise QsiftError(f"ansatz: {_named(gate)} is not trainable, so its angle must be a number and not a symbol.")
    controls, targets = list(gate.control_qubits), gate.target_qubits
    if _kind(gate) in _STEPS:
        for step, places in _STEPS[_kind(gate)](*(angles or map(float, gate.parameters))):
            controlled = step.control(len(controls), annotated=False) if controls else step
            yield controlled, controls + [targets[place] for place in places]
        return
    alone = Circuit(len(gate.qubits))
    alone.add(gate.on_qubits({qubit: place for place, qubit in enumerate(gate.qubits)}))
    try:
        unitary = standard.UnitaryGate(alone.unitary(NumpyBackend()))
    except ValueError as error:
        raise QsiftError(f"ansatz: the matrix of {_named(gate)} is not unitary. Correct it.") from error
    yield unitary, list(reversed(gate.qubits))


def _kind(gate: gates.Gate) -> str:
    """Return the name of a gate's class without its controls: RY for CRY."""
    name = type(gate).__name__
    return name if name in _STEPS else name.lstrip("C")


def _named(gate: gates.Gate) -> str:
    return f"the gate {type(gate).__name__} on qubits {list(gate.qubits)}"
