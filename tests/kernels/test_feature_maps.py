import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import pauli_feature_map, z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

from qsift.errors import QsiftError
from qsift.kernels.maps.build import build_map
from qsift.kernels.maps.conversion import to_qiskit
from qsift.kernels.maps.feature_maps import map_from_state
from qsift.kernels.observable import fidelities


def assert_same_states(feature_map, circuit):
    """Compare amplitudes up to a global phase, which also checks the qubit order."""
    angles = np.random.default_rng(0).uniform(0.1, 3, (4, feature_map.qubits))
    restored = map_from_state(json.loads(json.dumps(feature_map.to_state())))
    for source in (circuit, to_qiskit(restored)):
        expected = np.array([Statevector(source.assign_parameters(row)).data for row in angles])
        np.testing.assert_allclose(np.diag(fidelities(restored.states(angles), expected)), 1, atol=1e-12)


@pytest.mark.parametrize("entanglement", ["full", "linear", "circular"])
@pytest.mark.parametrize(("qubits", "reps"), [(2, 2), (3, 1), (4, 3), (7, 2)])
def test_zz_map_matches_qiskit(qubits, reps, entanglement):
    circuit = zz_feature_map(qubits, reps=reps, entanglement=entanglement)
    feature_map = build_map("zz", qubits, reps, entanglement, ())
    assert_same_states(feature_map, circuit)
    angles = np.random.default_rng(1).uniform(-3, 3, (8, qubits))
    expected = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False).evaluate(angles)
    states = feature_map.states(angles)
    np.testing.assert_allclose(fidelities(states, states), expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize(("name", "qubits", "reps"), [("z", 1, 1), ("z", 3, 2), ("z", 4, 3), ("zz", 1, 2)])
def test_maps_without_pairs_are_the_z_map(name, qubits, reps):
    assert_same_states(build_map(name, qubits, reps, "full", ()), z_feature_map(qubits, reps=reps))


@pytest.mark.parametrize("paulis", [["Z", "YY"], ["X", "ZY", "XYZ"], ["Y", "ZIX"]])
def test_pauli_maps_match_qiskit(paulis):
    circuit = pauli_feature_map(4, reps=2, entanglement="linear", paulis=paulis)
    assert_same_states(build_map("pauli", 4, 2, "linear", paulis), circuit)


def test_terms_wider_than_the_set_are_left_out():
    assert_same_states(build_map("pauli", 1, 2, "full", ["Y", "ZZ"]), pauli_feature_map(1, paulis=["Y"]))


def unusual(qubits):
    x, circuit = ParameterVector("feature", qubits), QuantumCircuit(qubits)
    for j in range(qubits):
        circuit.u(x[j].sin() / 3, 0.123456789012345 * x[j] ** 2, 1 / (1 + x[j].exp()), j)
    circuit.barrier()
    circuit.swap(0, qubits - 1)
    circuit.crx(x[0] - x[1].arctan(), 1, 0)
    circuit.ccx(2, 0, 1)
    circuit.ry(-x[2], 1)
    return circuit


@pytest.mark.parametrize("qubits", [3, 11])
def test_any_circuit_is_a_feature_map(qubits):
    assert_same_states(build_map(unusual, qubits, 1, "full", ()), unusual(qubits))


def test_a_function_can_be_named():
    assert_same_states(build_map("qiskit.circuit.library:z_feature_map", 2, 1, "full", ()), z_feature_map(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("zx", 3, 2, "full", ()), '"zx" is unknown'),
        (("zz", 21, 2, "full", ()), "limit is 20"),
        (("pauli", 3, 2, "full", ["Q"]), "Pauli strings"),
        (("pauli", 1, 2, "full", ["ZZ"]), "fits on 1"),
        ((QuantumCircuit, 3, 2, "full", ()), "has 0 parameters"),
        ((lambda n: z_feature_map(n).measure_all(inplace=False), 3, 2, "full", ()), "unitary gates only"),
    ],
)
def test_unusable_maps_are_refused(arguments, message):
    with pytest.raises(QsiftError, match=message):
        build_map(*arguments)
