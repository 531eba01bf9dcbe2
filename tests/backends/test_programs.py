import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator

from qsift.backends.chips import fake_chip, gate_counts
from qsift.backends.report import sample_rows
from qsift.backends.threshold import boundary_inputs, device_threshold
from qsift.circuits.preparation import preparation_angles, preparation_circuit
from qsift.errors import QsiftError


def expectations(program, inputs):
    states = (Statevector(program.circuit.assign_parameters(values)) for values in program.values(inputs))
    total = sum(program.observable.operators())
    return np.array([state.expectation_value(total).real for state in states]) + program.observable.constant


@given(st.integers(1, 5), st.integers(0, 2**32 - 1), st.floats(0, 0.9))
def test_one_circuit_prepares_any_real_state(n, seed, sparsity):
    rng = np.random.default_rng(seed)
    state = rng.normal(size=2**n) * (rng.random(2**n) >= sparsity)
    state[rng.integers(2**n)] = -1
    state /= np.linalg.norm(state)
    circuit = preparation_circuit(n)
    assert Statevector(circuit.assign_parameters(preparation_angles(state[None])[0])).data == pytest.approx(state)
    assert circuit.count_ops().get("cx", 0) == 2**n - n - 1


def test_programs_compute_the_exact_scores(autoencoder, classifier):
    for scorer, rows in (
        autoencoder,
        classifier(1),
        classifier(3),
        classifier(2, feature_map="pauli", paulis=["Y", "XZ"]),
    ):
        program = scorer.device_program(27)
        inputs = program.inputs(rows[:6])
        assert program.observable.whole
        assert expectations(program, inputs) == pytest.approx(scorer.scores(rows[:6]), abs=1e-6)
        assert program.exact(inputs) == pytest.approx(scorer.scores(rows[:6]))


def test_a_truncated_classifier_nears_the_exact_one_with_more_bases(classifier):
    scorer, rows = classifier(5)
    errors = []
    for bases in (3, 27, 242):
        program = scorer.device_program(bases)
        assert len(program.observable.bases) <= bases and not program.observable.whole
        errors.append(np.std(expectations(program, program.inputs(rows[:12])) - scorer.scores(rows[:12])))
    assert errors == sorted(errors, reverse=True)
    assert errors[1] < 0.15 * scorer.scores(rows).std()


def test_a_digest_tells_models_apart_but_not_two_builds_of_one(classifier):
    first, again, other = (classifier(2, C=C)[0].device_program(9).digest() for C in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("side", ["both", "below", "above"])
def test_boundary_rows_score_the_threshold(autoencoder, classifier, side):
    for scorer, rows in (autoencoder, classifier(3)):
        program, scores = scorer.device_program(27), scorer.scores(rows)
        threshold = np.median(scores)
        kept = {"both": scores == scores, "below": scores < threshold, "above": scores > threshold}[side]
        boundary = boundary_inputs(program, program.inputs(rows[kept]), threshold, 4, 0)
        assert expectations(program, boundary) == pytest.approx([threshold] * 4, abs=1e-5)
        assert not len(boundary_inputs(program, program.inputs(rows), 1e6, 4, 0))


def test_the_threshold_rises_for_noise_but_not_for_a_normal_row_that_the_exact_model_flags_too():
    boundary, normal = np.array([0.4, 0.6]), np.array([0.1, 0.2, 0.3, 2.8])
    assert device_threshold(boundary, normal, exact_flags=1) == 0.5
    assert device_threshold(boundary, normal + 0.5, exact_flags=1) == 0.8
    assert device_threshold(boundary, normal, exact_flags=4) == 0.5


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.integers(1, 70), st.integers(0, 99))
def test_samples_are_balanced_and_nested(labels, count, seed):
    labels = np.array(labels)
    chosen = sample_rows(labels, count, seed)
    assert len(set(chosen)) == min(count, len(labels))
    assert set(chosen) <= set(sample_rows(labels, count + 1, seed))
    for kind in (False, True):
        assert (labels[chosen] == kind).sum() >= min(count // 2, (labels == kind).sum())


@pytest.mark.parametrize(("name", "size"), [("fake_lima", 5), ("fake_fez", 7), ("fake_sherbrooke", 6)])
def test_a_patch_is_connected_and_leaves_out_broken_gates(name, size):
    chip = fake_chip(name)
    patch = chip.patch(size)
    circuit = patch.transpiler(2).run(preparation_circuit(size))
    assert gate_counts(circuit)["qubits"] == len(set(patch.qubits)) == size
    for gate in circuit:
        on = tuple(patch.qubits[circuit.find_bit(qubit).index] for qubit in gate.qubits)
        assert (chip.backend.target[gate.name][on].error or 0) < 0.5


def test_a_circuit_too_deep_for_its_device_gets_a_warning(manila):
    patch = manila.patch(5)
    circuit = patch.transpiler(2).run(preparation_circuit(5))
    assert patch.noise_warning(circuit) is None
    assert "experiment=hardware" in patch.noise_warning(circuit.repeat(6).decompose())


def test_an_earlier_patch_is_kept_while_it_is_connected(manila):
    assert manila.patch(2, (0, 1)).qubits == (0, 1)
    assert manila.patch(2, (0, 2)).qubits == manila.patch(2).qubits == (3, 4)


def test_unusable_devices_are_refused_with_a_remedy(manila):
    with pytest.raises(QsiftError, match=r"needs 6 connected qubits, and fake_manila has 5\. Name a larger"):
        manila.patch(6)
    with pytest.raises(QsiftError, match='Did you mean "fake_fez"'):
        fake_chip("ibm_fez")
    with pytest.raises(QsiftError, match="retired"):
        fake_chip("fake_almaden").patch(2)


def test_a_programs_states_are_those_of_its_circuit_on_aer(autoencoder, classifier):
    for scorer, rows in (autoencoder, classifier(3), classifier(3, feature_map="pauli")):
        program = scorer.device_program(27)
        inputs = program.inputs(rows[:8]).reshape(2, 4, -1).mean(axis=0)
        saving = program.circuit.copy()
        saving.save_statevector()
        result = AerSimulator().run([saving.assign_parameters(row) for row in program.values(inputs)]).result()
        expected = np.array([result.get_statevector(row) for row in range(4)])
        assert np.abs(np.vecdot(expected, program.states(inputs))) == pytest.approx(1, abs=1e-10)
