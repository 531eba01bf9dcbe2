import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector
from sklearn.svm import SVC

from qsift import QsiftError, QuantumFeatureSelector, QuantumKernelSVC
from qsift.kernels.maps.build import build_map
from qsift.kernels.maps.conversion import to_qiskit
from qsift.kernels.maps.gates import BASIS, GateMap
from qsift.kernels.observable import fidelities
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.sets import decide_sets, pack_angles

keep_machine_code()


@st.composite
def gate_maps(draw):
    """Any gates in any order. Quarter turns make fixed gates cancel often."""
    qubits = draw(st.integers(2, 5))
    feature = st.integers(0, qubits - 1).map(lambda j: ["x", j])
    fixed = st.sampled_from([np.pi / 2, -np.pi / 2, np.pi, 0.3, 1e-4])
    angles = feature | fixed | st.tuples(feature, feature).map(lambda pair: ["add", 4000.5, ["mul", *pair]])
    gates = [["rz", [j], ["x", j]] for j in range(qubits)]  # so that Qiskit has every parameter
    for name in draw(st.lists(st.sampled_from(BASIS), max_size=40)):
        on = draw(st.permutations(range(qubits)))[: 1 + (name == "cx")]
        gates.append([name, on, draw(angles) if name.startswith("r") else None])
    return GateMap(qubits, gates)


@settings(max_examples=100)
@given(gate_maps())
def test_any_gates_give_qiskits_states_and_libsvms_classifier(feature_map):
    rng, circuit = np.random.default_rng(0), to_qiskit(feature_map)
    angles, labels = rng.uniform(0, 2, (20, feature_map.qubits)), np.arange(20) % 2 * 2 - 1.0
    expected = np.array([Statevector(circuit.assign_parameters(row)).data for row in angles])
    np.testing.assert_allclose(np.diag(fidelities(feature_map.states(angles), expected)), 1, atol=1e-11)

    gram = fidelities(expected, expected)
    reference = SVC(kernel="precomputed", tol=1e-5).fit(gram[:14, :14], labels[:14]).decision_function(gram[:, :14])
    train, everything = (pack_angles(rows, feature_map) for rows in (angles[:14], angles))
    (found,) = decide_sets(train, labels[:14], everything, np.arange(feature_map.qubits)[None], feature_map)
    assert np.ptp(found[:20] - reference) < 0.02  # The intercept need not be unique.


@pytest.mark.parametrize(("name", "layers"), [("z", 3), ("zz", 3), ("pauli", 7)])
def test_the_layers_do_not_grow_with_the_pairs(name, layers):
    assert len(build_map(name, 6, 3, "full", ["Z", "YY"]).layers.sources) == layers


def test_no_rows_give_no_states():
    assert build_map("pauli", 3, 2, "full", ["Z", "YY"]).states(np.empty((0, 3))).shape == (0, 8)


@pytest.mark.parametrize("estimator", [QuantumKernelSVC, QuantumFeatureSelector])
def test_a_map_that_is_undefined_on_some_rows_says_so(estimator):
    def logarithms(qubits):
        circuit = QuantumCircuit(qubits)
        for qubit, x in enumerate(ParameterVector("x", qubits)):
            circuit.ry((x - 2.7).log(), qubit)
        return circuit

    X = np.random.default_rng(0).normal(size=(100, 3))
    with pytest.raises(QsiftError, match=r"feature_map: .* undefined at x = \[.*2\.6"):
        estimator(feature_map=logarithms, bandwidth=1.0).fit(X, X[:, 0] > 0)
