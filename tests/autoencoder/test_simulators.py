"""The NumPy simulator and the TensorFlow program against Qibo."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from qsift import QsiftError
from qsift.autoencoder.ansatz import ANSATZES, gate_list
from qsift.autoencoder.backprop import CompiledCircuit
from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.export import to_qibo
from qsift.autoencoder.gates import Gate
from qsift.autoencoder.moments import loss_floor, principal_states, watched_states
from qsift.autoencoder.optimizers import Descent, Schedule
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.autoencoder.trainer import rows_in_a_step


def draw(circuit, count, seed=0):
    rng = np.random.default_rng(seed)
    states = rng.normal(size=(count, 2**circuit.n_qubits))
    return rng.normal(size=circuit.n_parameters), states / np.linalg.norm(states, axis=1, keepdims=True)


def in_qibo(circuit, angles):
    return to_qibo(AutoencoderScorer(circuit, angles, Encoding(2**circuit.n_qubits), "test", 1))


def shifted_gradient(loss, angles):
    return np.array([loss(angles + shift) - loss(angles - shift) for shift in np.eye(len(angles)) * np.pi / 2]) / 2


@st.composite
def circuits(draw):
    n = draw(st.integers(2, 7))
    rotation = st.builds(Gate, st.sampled_from(["rx", "ry", "rz"]), st.tuples(st.integers(0, n - 1)))
    pair = st.permutations(range(n)).map(lambda qubits: tuple(qubits[:2]))
    gates = draw(st.lists(rotation | st.builds(Gate, st.sampled_from(["cx", "cz"]), pair), min_size=8, max_size=40))
    return GateList(n, draw(st.integers(1, n)), tuple(gates))


@given(circuits())
def test_any_gate_list_gives_qibos_states(qibo_run, circuit):
    angles, states = draw(circuit, 2)
    expected, losses = qibo_run(in_qibo(circuit, angles), states, circuit.trash_qubits)
    np.testing.assert_allclose(circuit.apply(angles, states), expected, atol=1e-12)
    np.testing.assert_allclose(circuit.losses(angles, states), losses, atol=1e-12)
    np.testing.assert_allclose(circuit.apply(angles, expected, inverse=True), states, atol=1e-12)


@pytest.mark.parametrize("name", ANSATZES)
@pytest.mark.parametrize("n", [2, 3, 6, 7, 9, 11, 12])
def test_each_ansatz_gives_qibos_states(qibo_run, name, n):
    circuit = gate_list(name, n, 2, n // 2)
    angles, states = draw(circuit, 2)
    original = ANSATZES[name](n, 2, n // 2)
    original.set_parameters(angles)
    np.testing.assert_allclose(circuit.apply(angles, states), qibo_run(original, states, 1)[0], atol=1e-12)


IRREGULAR = "cz 3 0, rz 4, ry 4, rx 4, ry 4, rx 0, cx 4 1, cz 1 2, ry 3, ry 1, rx 2, rz 0, cx 2 0, ry 0, cz 0 4, cx 0 1"


@pytest.mark.parametrize(
    "circuit",
    [
        gate_list("ring", 6, 1, 3),
        gate_list("line", 2, 2, 1),
        gate_list("real", 7, 2, 5),
        GateList(5, 2, tuple(Gate(name, tuple(map(int, q))) for name, *q in map(str.split, IRREGULAR.split(",")))),
    ],
    ids=["ring", "line", "real", "irregular"],
)
def test_loss_and_gradient_match_qibo(qibo_run, circuit):
    angles, states = draw(circuit, 2)

    def loss(angles):
        return qibo_run(in_qibo(circuit, angles), states, circuit.trash_qubits)[1].sum()

    value, gradient = CompiledCircuit(circuit, np.float64).loss_and_gradient(angles, states.T)
    assert value == pytest.approx(loss(angles), abs=1e-12)
    np.testing.assert_allclose(gradient, shifted_gradient(loss, angles), atol=1e-12)


@pytest.mark.parametrize("name", ["Adam", "SGD"])
def test_descent_takes_keras_steps_and_uses_a_short_last_batch(name):
    circuit = gate_list("ring", 2, 2, 1)
    angles, states = draw(circuit, 11)
    variable, reference = tf.Variable(angles, dtype="float32"), getattr(tf.keras.optimizers, name)()
    for rate in (0.1, 0.02):
        reference.learning_rate, squares = rate, []
        for batch in np.split(states, [4, 8]):
            gradient = shifted_gradient(lambda a, batch=batch: circuit.losses(a, batch).mean(), variable.numpy())
            squares.append(gradient @ gradient)
            reference.apply_gradients([(tf.constant(gradient, "float32"), variable)])

    seen = []
    descent = Descent(states, name == "Adam", 4, False, Schedule(2, 0.1, "piecewise", (1, 0.2)))
    descent.run(circuit, angles, np.random.default_rng(0), lambda reached: not seen.append(reached))
    # Rotations that cannot change the loss are left out: Adam magnifies their rounding errors.
    matters = np.abs(gradient) > 1e-6
    np.testing.assert_allclose(seen[-1].parameters[matters], variable.numpy()[matters], atol=2e-4)
    assert seen[-1].gradient_norm == pytest.approx(np.mean(squares) ** 0.5, rel=1e-3)


@pytest.mark.parametrize("phase", [1, 1j], ids=["real", "complex"])
def test_a_large_batch_takes_the_step_of_its_own_rows(phase):
    circuit = gate_list("ring", 2, 2, 1)
    angles, states = draw(circuit, 11)
    states = states * [1, phase, 1, 0]  # its second moments are singular
    expected = angles
    for batch in np.split(states, [9]):
        expected = expected - 0.1 * shifted_gradient(lambda a, batch=batch: circuit.losses(a, batch).mean(), expected)
    seen = []
    descent = Descent(states, False, 9, False, Schedule(1, 0.1, "constant", ()))
    descent.run(circuit, angles, np.random.default_rng(0), seen.append)
    np.testing.assert_allclose(seen[0].parameters, expected, atol=1e-6)


def test_threads_take_the_steps_of_the_compiled_loop(monkeypatch):
    circuit = gate_list("ring", 2, 2, 1)
    angles, states = draw(circuit, 11)
    seen = []
    with ThreadPoolExecutor(2) as pool:
        for threaded_work in (np.inf, 0):
            monkeypatch.setattr("qsift.autoencoder.backprop._THREADED_WORK", threaded_work)
            descent = Descent(states, False, 3, False, Schedule(1, 0.1, "cosine", ()), pool)
            descent.run(circuit, angles, np.random.default_rng(0), seen.append)
    np.testing.assert_allclose(seen[1].parameters, seen[0].parameters, atol=1e-6)
    assert seen[1].gradient_norm == pytest.approx(seen[0].gradient_norm, rel=1e-5)


def test_automatic_batches_grow_only_on_many_rows():
    assert [rows_in_a_step("auto", "adam", rows) for rows in (10, 64_000, 1_000_000)] == [64, 64, 1000]
    assert rows_in_a_step(20, "adam", 1_000_000) == 20
    assert rows_in_a_step("auto", "sgd", 1_000_000) == 64


def test_schedules():
    def rates(schedule):
        course = Schedule(4, 2.0, schedule, (1, 0.1))
        return np.concatenate([course.rates(epoch, 2) for epoch in range(4)])

    np.testing.assert_allclose(rates("constant"), [2] * 8)
    np.testing.assert_allclose(rates("piecewise"), [2] * 4 + [0.2] * 4)
    np.testing.assert_allclose(rates("cosine"), 1 + np.cos(np.arange(8) / 8 * np.pi))


@given(st.integers(1, 40), st.integers(1, 16), st.integers(0, 99))
def test_principal_states_carry_the_mean_loss_which_the_floor_bounds(count, width, seed):
    encoding = Encoding(width)
    circuit = gate_list("ring", encoding.n_qubits, 2, 2)
    rows = np.random.default_rng(seed).exponential(size=(count, width))
    angles = draw(circuit, 1, seed)[0]
    mean = AutoencoderScorer(circuit, angles, encoding, "ring", 2).scores(rows).mean()
    principal = principal_states(rows, encoding)
    assert len(principal) <= min(count, width)
    assert circuit.losses(angles, principal).sum() == pytest.approx(mean, abs=1e-10)
    assert 0 <= loss_floor(circuit, principal) <= mean


def test_the_floor_of_known_weights():
    principal = principal_states(np.repeat(np.eye(4), [1, 4, 2, 3], axis=0), Encoding(4))
    assert loss_floor(gate_list("ring", 2, 1, 2), principal) == pytest.approx(0.4 * 0 + 0.3 + 0.2 + 0.1 * 2)


def test_wide_losses_are_measured_within_a_percent():
    circuit = gate_list("ring", 11, 1, 9)
    angles, states = draw(circuit, 500)
    principal = principal_states(states, Encoding(2048))
    assert len(watched := watched_states(principal)) < len(principal)
    assert circuit.losses(angles, watched).sum() == pytest.approx(circuit.losses(angles, states).mean(), rel=0.01)


def test_line_and_real_couple_only_neighbours():
    for name in ("line", "real"):
        pairs = {gate.qubits for gate in gate_list(name, 5, 1, 2).gates if gate.name == "cx"}
        assert pairs == {(0, 1), (1, 2), (2, 3), (3, 4)}


@pytest.mark.parametrize("gate", [Gate("h", (0,)), Gate("rx", (0, 1)), Gate("rx", (2,)), Gate("cx", (1, 1))])
def test_a_gate_that_cannot_be_simulated_is_refused(gate):
    with pytest.raises(QsiftError, match="cannot be simulated"):
        GateList(2, 1, (gate,))
