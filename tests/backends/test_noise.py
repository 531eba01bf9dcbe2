import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2

from qsift import QuantumFeatureSelector
from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip
from qsift.backends.kernel import IdealKernel, MeasuredEvaluator, NoisyKernel, overlap_circuit, repair, sampled
from qsift.backends.readings import readout_inverses
from qsift.errors import QsiftError
from qsift.kernels.maps.build import build_map
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem


def pairs(left, right):
    return np.array([[*x, *z] for x in left for z in right])


def test_the_kernel_agrees_with_the_whole_device_on_aer_pair_by_pair(manila):
    patch, shots = manila.patch(3), 4096
    overlap = overlap_circuit(build_map("zz", 3, 2, "full", ()), patch, 2)
    angles = np.pi + np.random.default_rng(0).uniform(-0.6, 0.6, (7, 3))
    expected = NoisyKernel.of(overlap, patch)(angles, angles).ravel()
    sampler = SamplerV2.from_backend(AerSimulator.from_backend(manila.backend), default_shots=shots, seed=1)
    bits = (
        sampler.run([(QuantumCircuit(5, 3).compose(overlap, patch.qubits), pairs(angles, angles))]).result()[0].data.c
    )
    errors = ((bits.array[..., 0] == 0).mean(axis=1) - expected) / np.sqrt(expected * (1 - expected) / shots)
    assert np.abs(errors).max() < 4 and abs(errors.mean()) < 0.45 and errors.std() < 1.3
    assert expected.max() < 0.8  # Not even a state's overlap with itself is 1.


@pytest.mark.parametrize(
    ("device", "kind", "size", "level"),
    [
        ("fake_lima", "zz", 4, 1),
        ("fake_fez", "pauli", 3, 3),
        ("fake_sherbrooke", "zz", 3, 0),
        ("fake_manila", "z", 1, 2),
    ],
)
def test_the_kernel_equals_aers_density_matrices(device, kind, size, level):
    patch = fake_chip(device).patch(size)
    overlap = overlap_circuit(build_map(kind, size, 2, "full", ("Z", "YY")), patch, level)
    left, right = np.pi + np.random.default_rng(1).uniform(-0.5, 0.5, (2, 2, size))
    saving = overlap.remove_final_measurements(inplace=False)
    saving.save_probabilities()
    result = patch.simulator().run([saving.assign_parameters(pair) for pair in pairs(left, right)]).result()
    flips = np.array([patch.target["measure"][(qubit,)].error for qubit in range(size)])
    reads_zero = np.where(np.arange(2**size)[:, None] >> np.arange(size) & 1, flips, 1 - flips).prod(axis=1)
    expected = [result.data(at)["probabilities"] @ reads_zero for at in range(4)]
    assert NoisyKernel.of(overlap, patch)(left, right).ravel() == pytest.approx(expected, abs=1e-5)


def test_shots_are_independent_between_circuits():
    errors = sampled(np.full((100, 100), 0.3), 100, np.random.default_rng(0)) - 0.3
    assert errors.std() == pytest.approx(np.sqrt(0.21 / 100), rel=0.03)
    assert abs(np.corrcoef(errors[:, :-1].ravel(), errors[:, 1:].ravel())[0, 1]) < 0.04


@given(st.integers(0, 2**32 - 1), st.integers(2, 30))
def test_repair_leaves_a_valid_kernel_alone_and_brings_a_noisy_one_nearer(seed, rows):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 3, (rows, 2))
    true = 0.66 * IdealKernel(build_map("zz", 2, 2, "full", ()))(angles, angles)
    assert repair(true)[0] == pytest.approx(true, abs=1e-10)
    noisy = sampled(true, 16, rng)
    repaired, _ = repair(noisy)
    assert repaired == pytest.approx(repaired.T) and np.linalg.eigvalsh(repaired).min() > -1e-10
    assert np.linalg.norm(repaired - true) <= np.linalg.norm((noisy + noisy.T) / 2 - true) + 1e-10


def test_one_draw_for_a_decision_has_the_spread_of_its_pairs_shots():
    rng, feature_map = np.random.default_rng(0), build_map("zz", 2, 2, "full", ())
    train = np.pi + rng.uniform(-0.5, 0.5, (40, 2))
    validation = np.repeat(train[:1] + 0.1, 4000, axis=0)
    fold = Fold(train, train[:, 0] > np.pi, np.ones(40), validation, 1)
    problem, ideal = Problem((fold,), {2: feature_map}, Criteria("roc_auc", 0.5, 0.01), 1, 1), IdealKernel(feature_map)
    drawn = MeasuredEvaluator(problem, {2: ideal}, 10**6).decide(fold, train, validation)
    counted = MeasuredEvaluator(problem, {2: lambda *rows: sampled(ideal(*rows), 10**6, rng)}).decide(
        fold, train, validation
    )
    assert drawn.std() == pytest.approx(counted.std(), rel=0.1)
    assert drawn.mean() == pytest.approx(counted.mean(), abs=0.02)


def test_a_noisy_search_finds_the_signal_whatever_the_workers(manila):
    rng = np.random.default_rng(0)
    labels, rows = np.arange(800) % 2, rng.normal(size=(800, 4))
    rows[:, [1, 3]] += 1.5 * labels[:, None]

    def search(device, seed, workers):
        factory = Simulator(device, 256, 2, True, seed).search()
        portable = type(factory)(factory.key, lambda problem: pickle.loads(pickle.dumps(factory.build(problem))))
        arguments = {
            "start_size": 2,
            "max_features": 2,
            "bandwidth": 1.0,
            "C": 1.0,
            "train_rows": 100,
            "random_state": 0,
        }
        return QuantumFeatureSelector(**arguments, evaluator=portable, n_jobs=workers).fit(rows, labels)

    first, again, other, ideal = search(manila, 0, 1), search(manila, 0, 2), search(manila, 1, 1), search(None, 0, 1)
    assert list(first.selected_) == list(ideal.selected_) == [1, 3]
    assert first.candidates_.equals(again.candidates_)
    assert not first.candidates_.equals(other.candidates_) and not first.candidates_.equals(ideal.candidates_)


def test_ideal_shots_are_seeded_unbiased_and_independent(autoencoder, classifier):
    scorer, rows = autoencoder
    program, exact = scorer.device_program(1), scorer.scores(rows[:1])[0]
    inputs = np.repeat(program.inputs(rows[:1]), 300, axis=0)
    first, again, other = (
        Simulator(None, 100, 2, True, seed).read(program, inputs).scores["noisy"] for seed in (0, 0, 1)
    )
    assert (first == again).all() and (first != other).any()
    assert first.std() == pytest.approx(np.sqrt(exact * (1 - exact) / 100), rel=0.15)
    assert first.mean() == pytest.approx(exact, abs=0.01)
    scorer, rows = classifier(3)
    program = scorer.device_program(27)
    scores = Simulator(None, 10**9, 2, True, 0).read(program, program.inputs(rows[:9])).scores["noisy"]
    assert scores == pytest.approx(scorer.scores(rows[:9]), abs=1e-3)


def test_noisy_scores_equal_aers_and_mitigation_removes_the_readout_error(autoencoder, manila):
    scorer, rows = autoencoder
    program, patch = scorer.device_program(1), manila.patch(3)
    readings = Simulator(manila, 10**9, 2, True, 0).read(program, program.inputs(rows[:5]))
    trash = readings.circuit.layout.final_index_layout()[2]
    saving = readings.circuit.copy()
    saving.save_probabilities([trash])
    result = (
        patch.simulator().run([saving.assign_parameters(v) for v in program.values(program.inputs(rows[:5]))]).result()
    )
    zero, flip = (
        np.array([result.data(at)["probabilities"][0] for at in range(5)]),
        patch.target["measure"][(trash,)].error,
    )
    assert readings.scores["noisy"] == pytest.approx(zero * (1 - flip) + (1 - zero) * flip, abs=1e-4)
    assert readings.scores["mitigated"] == pytest.approx(zero, abs=5e-3)


def test_readout_correction_handles_uneven_errors_and_refuses_a_dead_qubit():
    (inverse,) = readout_inverses(np.array([0.02]), np.array([0.85]))
    assert inverse @ [0.7 * 0.98 + 0.3 * 0.15, 0.7 * 0.02 + 0.3 * 0.85] == pytest.approx([0.7, 0.3])
    with pytest.raises(QsiftError, match="almost alike"):
        readout_inverses(np.array([0.5]), np.array([0.52]))
