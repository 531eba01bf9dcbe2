"""Feature maps to and from Qiskit circuits."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector
from qiskit.circuit.library import pauli_feature_map, z_feature_map, zz_feature_map
from qiskit.exceptions import QiskitError

from qsift import plugins
from qsift.errors import QsiftError
from qsift.kernels.maps.angles import FUNCTIONS, evaluate
from qsift.kernels.maps.feature_maps import FeatureMap, PhaseMap
from qsift.kernels.maps.gates import BASIS, GateMap
from qsift.kernels.maps.templates import Template

#: Where the training of a free parameter starts. At 0 a factor would hide its feature, and a turn often has no slope.
_FREE_START = 1.0


def to_qiskit(feature_map: FeatureMap) -> QuantumCircuit:
    """Return the feature map as a circuit whose parameter ``x[j]`` is feature j."""
    if isinstance(feature_map, PhaseMap):
        if not feature_map.pairs:
            return z_feature_map(feature_map.qubits, reps=feature_map.reps)
        terms = {1: [(qubit,) for qubit in range(feature_map.qubits)], 2: list(feature_map.pairs)}
        return zz_feature_map(feature_map.qubits, reps=feature_map.reps, entanglement=terms)
    circuit, features = QuantumCircuit(feature_map.qubits), ParameterVector("x", feature_map.features)
    for name, qubits, angle in feature_map.gates:
        getattr(circuit, name)(*([] if angle is None else [evaluate(angle, features)]), *qubits)
    return circuit


def general_circuit(
    feature_map: str | Callable[[int], Any], qubits: int, reps: int, entanglement: str, paulis: Sequence[str]
) -> QuantumCircuit:
    """Build a Pauli map, or call the function that is given or named as ``module:function``."""
    if feature_map == "pauli":
        if isinstance(paulis, str) or not paulis or any(set(p) - set("IXYZ") or not p.strip("I") for p in paulis):
            raise QsiftError(f"paulis: {paulis!r} is not a list of Pauli strings. Write, say, [Z, YY].")
        fitting = [pauli for pauli in paulis if len(pauli) <= qubits]
        if not fitting:
            raise QsiftError(f"paulis: none of {list(paulis)} fits on {qubits} qubit(s). Add a shorter one.")
        return pauli_feature_map(qubits, reps=reps, entanglement=entanglement, paulis=fitting)
    is_named = isinstance(feature_map, str) and ":" in feature_map
    function = plugins.load(str(feature_map), "feature_map") if is_named else feature_map
    if not callable(function):
        shown = feature_map if isinstance(feature_map, str) else type(feature_map).__name__
        raise QsiftError(
            f'feature_map: "{shown}" is unknown. Use z, zz, pauli, or a function (module:function) '
            "that returns a circuit for a number of features."
        )
    circuit = plugins.call(function, "feature_map", n_features=qubits)
    if not isinstance(circuit, QuantumCircuit):
        raise QsiftError(f"feature_map: the function must return a QuantumCircuit, not {type(circuit).__name__}.")
    return circuit


def free_parameters(circuit: QuantumCircuit, features: int) -> list[Parameter]:
    """Return the parameters that are no features: none, or all but those of the vector ``x``."""
    if circuit.num_parameters == features:
        return []
    free = [parameter for parameter in circuit.parameters if not parameter.name.startswith("x[")]
    if circuit.num_parameters - len(free) != features:
        raise QsiftError(
            f"feature_map: for {features} features the circuit has {circuit.num_parameters} parameters. Give it one "
            'for each feature or, if it has others to train, take the features from ParameterVector("x").'
        )
    return free


def template_from_qiskit(circuit: QuantumCircuit, free: Mapping[Parameter, float | None]) -> Template:
    """Translate a circuit with these free parameters, each with its value if it has one. The others are features."""
    features = [parameter for parameter in circuit.parameters if parameter not in free]
    start = tuple(_FREE_START if value is None else float(value) for value in free.values())
    return Template(circuit.num_qubits, from_qiskit(circuit, [*features, *free]).gates, len(features), start)


def from_qiskit(circuit: QuantumCircuit, inputs: Sequence[Parameter] | None = None) -> GateMap:
    """Translate a unitary circuit. Feature j is ``inputs[j]``, or else ``circuit.parameters[j]``."""
    features = {parameter.name: j for j, parameter in enumerate(inputs or circuit.parameters)}

    def translate(term: Any) -> Any:
        if term.is_number:
            return float(term)
        if term.is_Symbol:
            return ["x", features[term.name]]
        name, operands = type(term).__name__.lower(), [translate(operand) for operand in term.args]
        if name not in FUNCTIONS:
            raise QsiftError(f'feature_map: an angle uses "{name}". Use only {", ".join(FUNCTIONS)}.')
        return reduce(lambda a, b: [name, a, b], operands) if len(operands) > 1 else [name, *operands]

    try:
        plain = transpile(circuit, basis_gates=list(BASIS), optimization_level=0, qubits_initially_zero=False)
    except QiskitError as error:
        raise QsiftError(f"feature_map: the circuit does not reduce to standard gates: {error}") from error
    gates = []
    for gate in plain.data:
        if gate.name == "barrier":
            continue
        if gate.name not in BASIS:
            raise QsiftError(f'feature_map: the circuit holds a "{gate.name}". Use unitary gates only.')
        angle = None
        for value in gate.params:
            angle = translate(value.sympify()) if isinstance(value, ParameterExpression) else float(value)
        gates.append([gate.name, [plain.find_bit(qubit).index for qubit in gate.qubits], angle])
    return GateMap(circuit.num_qubits, gates, len(features))
