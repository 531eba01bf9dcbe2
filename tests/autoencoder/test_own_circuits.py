"""A user's own ansatz against Qibo's and Qiskit's simulators."""

import inspect
import sys

import numpy as np
import pytest
import sympy
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from qibo import Circuit, gates
from qibo.parameter import Parameter
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, get_standard_gate_name_mapping
from qiskit.quantum_info import Operator, random_unitary

from qsift import QsiftError, QuantumAutoencoder
from qsift.autoencoder import export
from qsift.autoencoder.ansatz import gate_list
from qsift.autoencoder.backprop import CompiledCircuit
from qsift.autoencoder.scorer import AutoencoderScorer

N, TRASH, SHARED = 4, 2, 3
QIBO_GATES = [
    "H",
    "X",
    "Y",
    "Z",
    "S",
    "SDG",
    "T",
    "SX",
    "RX",
    "RY",
    "RZ",
    "U1",
    "U2",
    "U3",
    "U1q",
    "PRX",
    "GPI",
    "GPI2",
    "CNOT",
    "CY",
    "CZ",
    "CSX",
    "SWAP",
    "iSWAP",
    "FSWAP",
    "ECR",
    "SYC",
    "TOFFOLI",
    "CCZ",
    "CRX",
    "CRY",
    "CRZ",
    "CU1",
    "CU2",
    "CU3",
    "RXX",
    "RYY",
    "RZZ",
    "RZX",
    "RXXYY",
    "fSim",
    "GIVENS",
    "RBS",
    "MS",
]
QISKIT_GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if name not in ("measure", "reset", "delay", "global_phase")
}


def draws(names):
    """Gates as (name, qubits, for each angle a constant and the factors of the shared parameters, controlled)."""
    angle = st.tuples(st.floats(0.1, 0.7), st.lists(st.sampled_from([0, 0, 1, -0.5]), min_size=SHARED, max_size=SHARED))
    gate = st.tuples(names, st.permutations(range(N)), st.lists(angle, min_size=4, max_size=4), st.booleans())
    return st.lists(gate, min_size=3, max_size=8)


def values(angles, x):
    return [
        offset + sum(factor * each for factor, each in zip(factors, x, strict=True) if factor)
        for offset, factors in angles
    ]


def in_qibo(drawn, x):
    circuit = Circuit(N)
    circuit.add(gates.RY(qubit, each) for qubit, each in enumerate(x))
    for name, qubits, angles, controlled in drawn:
        kind = getattr(gates, name)
        arguments = [key for key in inspect.signature(kind).parameters if key != "trainable"]
        width = sum(key.startswith("q") for key in arguments)
        own = values(angles[: len(arguments) - width], x)
        if name == "MS":  # Qibo takes only a number from 0 to pi / 2 for its last angle.
            gate = kind(*qubits[:2], *(offset for offset, _ in angles[:3]), trainable=False)
        elif own:  # In a trainable gate, a number would be a parameter too.
            symbolic = [any(factors) for _, factors in angles[: len(own)]]
            own = own if all(symbolic) else [offset for offset, _ in angles[: len(own)]]
            gate = kind(*qubits[:width], *own, trainable=all(symbolic))
        else:
            gate = kind(*qubits[:width])
        controlled &= not gate.control_qubits and name != "U1q"  # which Qibo cannot control
        circuit.add(gate.controlled_by(qubits[-1]) if controlled else gate)
    return circuit


def in_qiskit(drawn, x):
    circuit = QuantumCircuit(N)
    for qubit, each in enumerate(x):
        circuit.ry(each, qubit)
    for name, qubits, angles, _ in drawn:
        gate = QISKIT_GATES[name]
        circuit.append(gate.base_class(*values(angles[: len(gate.params)], x)), qubits[: gate.num_qubits])
    return circuit


LIBRARIES = {
    "qibo": (QIBO_GATES, in_qibo, sympy.symbols(f"x:{SHARED}"), lambda circuit: circuit.unitary()),
    "qiskit": (list(QISKIT_GATES), in_qiskit, ParameterVector("x", SHARED), lambda circuit: Operator(circuit).data),
}


def assert_same_unitary(circuit, parameters, expected):
    ours = circuit.apply(parameters, np.eye(len(expected))).T
    assert abs(np.vdot(ours, expected)) == pytest.approx(len(expected), abs=1e-7)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_gate_has_its_librarys_matrix(library):
    names, build, free, unitary = LIBRARIES[library]
    x = np.array([0.3, -1.1, 2.0])
    trained = [(0.1, [1, 0, 0]), (0.2, [0, -0.5, 0]), (0.3, [1, 0, 1]), (0.4, [0, 1, 0])]
    for controlled in (False, True):
        drawn = [(name, [2, 0, 3, 1], trained, controlled) for name in names]
        assert_same_unitary(gate_list(build(drawn, free), N, 1, TRASH), x, unitary(build(drawn, x)))


@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=3, phases=[Phase.generate])  # Each example compiles, so shrinking would take minutes.
@given(data=st.data())
def test_loss_and_gradient_of_random_circuits_match_their_library(library, data):
    names, build, free, unitary = LIBRARIES[library]
    drawn, rng = data.draw(draws(st.sampled_from(names))), np.random.default_rng(0)
    circuit = gate_list(build(drawn, free), N, 1, TRASH)
    x, state = rng.normal(size=SHARED), rng.normal(size=2**N) + 1j * rng.normal(size=2**N)

    def loss(x):
        return np.abs(unitary(build(drawn, x)) @ state) ** 2 @ circuit.trash_observable

    program = CompiledCircuit(circuit, np.float64, complex_states=True)
    value, gradient = program.loss_and_gradient(x, np.r_[state.real, state.imag][:, None])
    assert value == pytest.approx(loss(x), abs=1e-6)
    np.testing.assert_allclose(gradient, [(loss(x + h) - loss(x - h)) / 2e-5 for h in 1e-5 * np.eye(SHARED)], atol=1e-5)


def test_qibos_ways_to_freeze_and_to_share():
    def build(first, twice, own, tied):
        circuit, reused = Circuit(3), gates.RY(1, twice)
        circuit.add([gates.RX(0, 0.7, trainable=False), gates.RY(0, first), reused, gates.CNOT(1, 0), reused])
        circuit.add(gates.U3(2, *own))
        circuit.add(gates.RZ(2, tied))
        circuit.add(gates.RY(qubit, tied) for qubit in range(3))
        circuit.add(gates.Unitary(random_unitary(4, seed=0).data, 2, 0, trainable=False))
        circuit.add(gates.RY(2, 0.4, trainable=False).controlled_by(0, 1))
        return circuit

    tied = Parameter(lambda feature, p: feature * p + 1, trainable=[0.0], features=[2.0])
    circuit = gate_list(build(0.0, 0.0, [0.0] * 3, tied), 3, 1, 1)
    x = np.arange(1, 7) / 5
    assert circuit.n_parameters == len(x)
    assert_same_unitary(circuit, x, build(x[0], x[1], x[2:5], 2 * x[5] + 1).unitary())


def test_a_trained_qiskit_circuit_exports_and_is_stored_without_its_source(table):
    original = efficient_su2(4, reps=1)
    original.h(0)
    original.rzz(2 * original.parameters[0], 0, 3)
    model = QuantumAutoencoder(ansatz=original, epochs=2, prototypes=0, random_state=0).fit(table[:300])
    assert model.parameters_.shape == (16,)
    assert model.history_[-1].train_loss <= model.history_[0].train_loss
    stored = AutoencoderScorer.from_state(model.scorer_.to_state())
    np.testing.assert_array_equal(stored.scores(table[:9]), model.anomaly_scores(table[:9]))
    expected = Operator(original.assign_parameters(model.parameters_))
    for exported in (export.to_qiskit(stored), qasm2.loads(export.to_qasm(stored)), export.to_qibo(stored).unitary()):
        assert expected.equiv(Operator(exported))


def qibo_with(gate):
    circuit = Circuit(2)
    circuit.add(gate)
    return circuit


def qiskit_with(step):
    circuit = QuantumCircuit(2, 1)
    step(circuit, ParameterVector("x", 2))
    return circuit


@pytest.mark.parametrize(
    ("ansatz", "message"),
    [
        (qibo_with(gates.M(0)), "gate M on qubits"),
        (qibo_with(gates.DepolarizingChannel((0,), 0.1)), "DepolarizingChannel"),
        (qibo_with(gates.Unitary(np.eye(2), 0)), "Unitary .* trainable=False"),
        (qibo_with(gates.Unitary(np.ones((2, 2)), 0, trainable=False)), "not unitary"),
        (qibo_with(gates.RX(0, sympy.Symbol("a") ** 2)), r"a\*\*2.* not linear"),
        (qibo_with(gates.RX(0, 1.0, trainable=False)), "nothing to train"),
        (qiskit_with(lambda c, x: c.measure(0, 0)), '"measure"'),
        (qiskit_with(lambda c, x: c.reset(0)), '"reset"'),
        (qiskit_with(lambda c, x: c.rx(x[0] * x[1], 0)), "not linear"),
        (qiskit_with(lambda c, x: c.rx(x[0].abs(), 0)), "not linear"),
        (QuantumCircuit(3), "has 3 qubits, and the encoded rows take 2"),
        (lambda n: None, r"takes \(n_qubits, layers, trash_qubits\)"),
        (lambda n, layers, trash: None, "gives a NoneType"),
        (lambda n, layers, trash: 1 / 0, r"ZeroDivisionError: division by zero \(.*test_own_circuits.py, line"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(ansatz, message):
    with pytest.raises(QsiftError, match=message):
        gate_list(ansatz, 2, 1, 1)


def test_a_function_is_found_in_the_working_directory_and_its_import_error_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lab_sound.py").write_text("from qsift.autoencoder.ansatz import line as mine\n")
    (tmp_path / "lab_broken.py").write_text("import absent_library\n")
    assert gate_list("lab_sound:mine", 3, 2, 1) == gate_list("line", 3, 2, 1)
    for name, message in {
        "lab_broken:mine": r"No module named 'absent_library' \(.*lab_broken.py, line 1",
        "lab_absent:mine": "No module named 'lab_absent'. Put its file in",
        "lab_sound:mien": 'Did you mean "mine"',
        "lab/sound.py:mine": "not of the form module:function",
    }.items():
        with pytest.raises(QsiftError, match=message):
            gate_list(name, 3, 2, 1)
