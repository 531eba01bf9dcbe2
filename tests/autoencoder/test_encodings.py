"""Angle, phase and user-defined encodings, complex states, and the diagnostics."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector

from qsift import QsiftError, QuantumAutoencoder
from qsift.autoencoder.diagnostics import library_scores
from qsift.autoencoder.scorer import AutoencoderScorer


def two_on_a_qubit(n_features):
    circuit, x = QuantumCircuit(n_features // 2), ParameterVector("x", n_features)
    for qubit in range(n_features // 2):
        circuit.u(x[2 * qubit], x[2 * qubit + 1], 0, qubit)
    circuit.rzz(x[0] * x[3], 0, 1)
    return circuit


def in_a_plane(count, rng):
    """Complex states of three qubits that span two dimensions, which one kept qubit can hold."""
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 2, 2)) @ [1, 1j])[0].T
    return rng.normal(size=(count, 2, 2)) @ [1, 1j] @ plane


@pytest.fixture(scope="module")
def state_model():
    model = QuantumAutoencoder(encoding="state", layers=8, trash_qubits=2, epochs=4, random_state=0)
    return model.fit(in_a_plane(100, np.random.default_rng(1)))


def test_complex_states_are_compressed_and_their_conjugates_flagged(state_model):
    states = in_a_plane(50, np.random.default_rng(2))
    assert state_model.loss_floor_ == pytest.approx(0, abs=1e-9)
    assert state_model.anomaly_scores(states).max() < 0.01
    assert (state_model.predict(states.conj()) == -1).all()
    np.testing.assert_allclose(state_model.reconstruct(states), states, atol=0.2)
    _, expected = library_scores(state_model.scorer_, "ring", states.conj().view(float)[:3])
    np.testing.assert_allclose(state_model.anomaly_scores(states.conj()[:3]), expected, atol=1e-10)
    with pytest.raises(QsiftError, match='encoding="state"'):
        QuantumAutoencoder().fit(states)


def test_the_public_gradient_is_that_of_the_mean_score(state_model):
    rng = np.random.default_rng(3)
    states, at = rng.normal(size=(20, 8, 2)) @ [1, 1j], rng.normal(size=state_model.parameters_.size)
    direction = rng.normal(size=len(at))
    assert state_model.loss_and_gradient(states)[0] == pytest.approx(state_model.anomaly_scores(states).mean())
    ahead, behind = (state_model.loss_and_gradient(states, at + step * direction)[0] for step in (1e-5, -1e-5))
    assert state_model.loss_and_gradient(states, at)[1] @ direction == pytest.approx((ahead - behind) / 2e-5, abs=1e-6)


def test_the_gradient_variance_of_one_rotation():
    circuit = QuantumCircuit(2)
    circuit.ry(ParameterVector("a", 1)[0], 1)
    model = QuantumAutoencoder.from_parameters([0.0], 2, 1, 1, ansatz=circuit).set_params(random_state=0)
    # The loss is (1 + cos a) / 2, so its slope has a variance of 1 / 8.
    assert model.gradient_variance(np.eye(4)[:1], starts=400) == pytest.approx([1 / 8], abs=0.02)


@pytest.mark.parametrize("encoding", ["angle", "phase", two_on_a_qubit, "state"])
def test_an_encoding_gives_qiskits_states_is_stored_whole_and_runs_on_a_device(table, encoding):
    rows = table[:60, :4] if encoding != "state" else np.random.default_rng(0).normal(size=(60, 14))
    model = QuantumAutoencoder(encoding=encoding, layers=1, optimizer="spsa", epochs=1, iterations=2).fit(rows)
    scorer = AutoencoderScorer.from_state(model.scorer_.to_state())
    np.testing.assert_array_equal(scorer.scores(rows), model.anomaly_scores(rows))
    np.testing.assert_allclose(model.contributions(rows).sum(axis=1), 1)

    program = scorer.device_program(1)
    inputs = program.inputs(rows[:3])
    final = [Statevector(program.circuit.assign_parameters(values)) for values in program.values(inputs)]
    scores = [state.probabilities() @ scorer.circuit.trash_observable for state in final]
    np.testing.assert_allclose([scores, program.exact(inputs)], [scorer.scores(rows[:3])] * 2, atol=1e-10)
    if encoding is two_on_a_qubit:
        assert Statevector(two_on_a_qubit(4).assign_parameters(inputs[0])).equiv(scorer.states(rows[:1])[0])


@pytest.mark.parametrize("encoding", ["angle", "phase"])
def test_no_feature_hides_on_a_kept_qubit(encoding):
    model = QuantumAutoencoder(encoding=encoding, layers=4, epochs=4, random_state=0)
    model.fit(np.random.default_rng(0).normal(size=(300, 3)))
    scores = model.anomaly_scores(np.vstack([np.zeros(3), 20 * np.eye(3)]))
    assert (scores[1:] > scores[0] + 0.2).all()


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("angle", "each of the 13 features"), ("state", "two columns"), (QuantumCircuit, "13 free parameters")],
)
def test_rows_that_an_encoding_cannot_take_are_refused(encoding, message):
    with pytest.raises(QsiftError, match=message):
        QuantumAutoencoder(encoding=encoding).fit(np.random.default_rng(0).normal(size=(9, 13)))
