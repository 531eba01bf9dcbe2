"""Projected, wide, trained and other libraries' kernels, and scikit-learn's conventions."""

import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import pauli_feature_map, zz_feature_map
from qiskit.quantum_info import Pauli, Statevector
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel, TrainableFidelityStatevectorKernel
from qiskit_machine_learning.utils import algorithm_globals
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from qsift import QsiftError, QuantumKernelSVC
from qsift.kernels import cost, fits, pairwise
from qsift.kernels.diagnostics import alignment, diagnose, same_class
from qsift.kernels.export import to_qiskit
from qsift.kernels.maps.build import build_template
from qsift.kernels.pairwise import FidelityKernel, ProjectedKernel
from qsift.kernels.scorer import KernelScorer
from qsift.kernels.training import Alignment


def table(rows, features, seed=0):
    """Angles near pi, of which the first two decide the label, with noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-0.5, 0.5, (rows, features))
    return np.pi + X, X[:, 0] + 3 * X[:, 1] ** 2 + rng.normal(0, 0.1, rows) > 0.3


def states(circuit, X):
    return [Statevector(circuit.assign_parameters(row)) for row in X]


def bloch(circuit, X):
    qubits = range(circuit.num_qubits)
    return np.real([[s.expectation_value(Pauli(p), [j]) for p in "XYZ" for j in qubits] for s in states(circuit, X)])


def packed(features):
    """Two features on each qubit, and a free angle for each."""
    circuit = QuantumCircuit((features + 1) // 2)
    for qubit, angle in enumerate(ParameterVector("theta", circuit.num_qubits)):
        circuit.ry(angle, qubit)
    for j, feature in enumerate(ParameterVector("x", features)):
        (circuit.rx if j % 2 else circuit.rz)(2 * feature, j // 2)
    for qubit in range(circuit.num_qubits - 1):
        circuit.cz(qubit, qubit + 1)
    return circuit


def test_the_kernel_matrix_is_qiskits_on_the_scaled_rows():
    X, y = table(30, 3)
    model, peer = QuantumKernelSVC().fit(X, y), FidelityStatevectorKernel(feature_map=zz_feature_map(3))
    angles = model.scorer_.angles(X)
    np.testing.assert_allclose(model.kernel_matrix(X), peer.evaluate(angles), atol=1e-9)
    np.testing.assert_allclose(model.kernel_matrix(X[:4], X), peer.evaluate(angles[:4], angles), atol=1e-9)
    np.testing.assert_allclose(QuantumKernelSVC(bandwidth=None).kernel_matrix(X), peer.evaluate(X), atol=1e-9)


def test_three_classes_are_decided_as_by_qsvc():
    X = table(90, 3)[0]
    y, weights = np.array(list("abc"))[np.digitize(X[:, 0] - np.pi, [-0.2, 0.2])], 1 + np.arange(90) % 3
    peer = QSVC(quantum_kernel=FidelityStatevectorKernel(feature_map=zz_feature_map(3)), tol=1e-6).fit(X, y, weights)
    model = QuantumKernelSVC(bandwidth=None, tol=1e-6).fit(X, y, weights)
    np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-4)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    with pytest.raises(QsiftError, match=r"^class_weight: "):
        QuantumKernelSVC(class_weight=2).fit(X, y)


@pytest.mark.parametrize("loss", ["hinge", "least_squares", "logistic"])
def test_probabilities_come_close_to_the_true_ones(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    true = 1 / (1 + np.exp(1 - 2 * X[:, 0]))
    y = rng.random(4000) < true
    found = QuantumKernelSVC(loss=loss, C=10).fit(X[:900], y[:900]).predict_proba(X[900:])
    assert log_loss(y[900:], found) < log_loss(y[900:], true[900:]) + 0.04


@pytest.mark.parametrize("gram_rows", [0, 100])
@pytest.mark.parametrize(
    ("name", "circuit"), [("zz", zz_feature_map(3)), ("pauli", pauli_feature_map(3, paulis=["Z", "YY"]))]
)
def test_a_projected_kernel_is_an_rbf_kernel_of_qiskits_expectations(name, circuit, gram_rows, monkeypatch):
    monkeypatch.setattr(fits, "_GRAM_ROWS", gram_rows)
    X, y = table(50, 3)
    vectors = bloch(circuit, X)
    model = QuantumKernelSVC(kernel="projected", gamma=1, feature_map=name, bandwidth=None, tol=1e-6).fit(X, y)
    np.testing.assert_allclose(model.scorer_.kernel.points(X), vectors, atol=1e-10)
    np.testing.assert_allclose(model.kernel_matrix(X), rbf_kernel(vectors, gamma=1), atol=2e-5)
    expected = SVC(gamma=1, tol=1e-6).fit(vectors, y).decision_function(vectors)
    np.testing.assert_allclose([model.decision_function(X), model.scorer_.scores(X)], [expected] * 2, atol=2e-4)


def test_a_wide_kernel_is_qiskits_however_little_is_held(monkeypatch):
    X, y = table(7, 13)
    amplitudes = np.array(states(zz_feature_map(13, entanglement="linear"), X))
    expected = np.abs(amplitudes.conj() @ amplitudes.T) ** 2
    model = QuantumKernelSVC(bandwidth=None, entanglement="linear", tol=1e-6)
    for held in (2**30, 3 * 8 << 13):
        monkeypatch.setattr(pairwise, "HELD_BYTES", held)
        np.testing.assert_allclose(model.kernel_matrix(X), expected, atol=1e-4)
        np.testing.assert_allclose(model.kernel_matrix(X[:4], X), expected[:4], atol=1e-4)
    decisions = SVC(kernel="precomputed", tol=1e-6).fit(expected, y).decision_function(expected)
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), decisions, atol=1e-3)
    assert len(pickle.dumps(model.scorer_.expansion.centres)) < 2000 and model.scorer_.observable is None


def test_a_wide_kernel_is_costed_first(monkeypatch):
    small, large = (QuantumKernelSVC().estimate(rows, 13) for rows in (10, 100_000))
    assert 0 < small.seconds < large.seconds and small.bytes < 1e8 < 8e10 < large.bytes
    monkeypatch.setattr(cost, "_WORKING_BYTES", 2**50)
    with pytest.raises(QsiftError, match=r"13 qubits need .* GB are free"):
        QuantumKernelSVC().fit(*table(20, 13))
    with pytest.raises(QsiftError, match="the limit is 20"):
        QuantumKernelSVC().fit(*table(20, 21))


@pytest.mark.parametrize(
    ("features", "arguments"),
    [
        (3, {"kernel": "projected"}),
        (3, {"kernel": "projected", "loss": "logistic", "C": 30}),
        (13, {"feature_map": "z", "loss": "least_squares"}),
    ],
)
def test_prototypes_do_as_well_as_rows_and_store_none(features, arguments):
    (X, y), (fresh, labels) = table(150, features), table(200, features, 1)
    exact, model = (QuantumKernelSVC(prototypes=flag, **arguments).fit(X, y).scorer_ for flag in (False, True))
    with pytest.raises(QsiftError, match="holds training rows"):
        exact.to_state()
    scores = KernelScorer.from_state(model.to_state()).scores(fresh)
    np.testing.assert_allclose(scores, model.scores(fresh), atol=1e-7)
    assert roc_auc_score(labels, scores) > roc_auc_score(labels, exact.scores(fresh)) - 0.03
    points = model.kernel.points(model.angles(X))
    assert np.abs(points[:, None] - model.expansion.centres).max(axis=2).min() > 1e-3


def test_an_exact_qiskit_kernel_is_simulated_and_one_with_shots_is_called():
    X, y = table(24, 2)
    kernel = FidelityStatevectorKernel(feature_map=pauli_feature_map(2, paulis=["Y", "XZ"]))
    model = QuantumKernelSVC(kernel=kernel, bandwidth=None, tol=1e-6).fit(X, y)
    expected = QSVC(quantum_kernel=kernel, tol=1e-6).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.scorer_.scores(X), expected, atol=1e-4)

    algorithm_globals.random_seed = 0
    sampled = FidelityStatevectorKernel(feature_map=kernel.feature_map, shots=10**4)
    model = QuantumKernelSVC(kernel=sampled, bandwidth=None).fit(X, y)
    assert model.scorer_ is None and 1e-4 < np.abs(model.decision_function(X) - expected).max() < 0.3
    with pytest.raises(QsiftError, match="takes 2 features, and X has 3"):
        model.fit(*table(24, 3))


def test_a_trained_kernel_is_qiskits_at_the_trained_values():
    (X, y), circuit = table(40, 4), packed(4)
    peer = TrainableFidelityStatevectorKernel(feature_map=circuit, training_parameters=circuit.parameters[:2])
    with pytest.raises(QsiftError, match="no values"):
        QuantumKernelSVC(kernel=peer).fit(X, y)
    with pytest.raises(QsiftError, match="2 free parameters"):
        QuantumKernelSVC(feature_map=packed).fit(X, y)
    model = QuantumKernelSVC(kernel=peer, trainable=True, bandwidth=None).fit(X, y)
    peer.assign_training_parameters(model.parameters_)
    expected = peer.evaluate(X * model.scales_)
    np.testing.assert_allclose(model.kernel_matrix(X), expected, atol=1e-8)
    assert model.alignment_[0] < model.alignment_[1] == pytest.approx(alignment(expected, same_class(y)))
    assert QuantumKernelSVC(kernel=peer).fit(X, y).scorer_.feature_map.qubits == 2


@pytest.mark.parametrize("kind", [FidelityKernel, ProjectedKernel])
def test_the_alignments_gradient_is_its_slope(kind):
    (X, y), template = table(30, 4), build_template(packed, 4, 1, "full", ())
    objective = Alignment(kind(template.bound(template.start)), template, X, y, np.pi)
    theta = np.random.default_rng(0).uniform(0.5, 1.5, 6)
    np.testing.assert_allclose(objective(theta)[1], approx_fprime(theta, lambda at: objective(at)[0]), atol=1e-5)


@pytest.mark.parametrize("feature_map", ["zz", packed])
def test_training_shrinks_useless_features_and_leaves_a_plain_model(feature_map):
    X, y = table(200, 4)
    model = QuantumKernelSVC(feature_map=feature_map, trainable=True).fit(X, y)
    assert model.scales_[2] < model.scales_[0] / 2 and model.alignment_[0] < model.alignment_[1]
    restored = KernelScorer.from_state(model.scorer_.to_state())
    values = [
        s.expectation_value(restored.observable).real for s in states(to_qiskit(restored), restored.angles(X[:3]))
    ]
    np.testing.assert_allclose(np.add(values, restored.intercept), model.decision_function(X[:3]), atol=1e-6)


def test_diagnostics_tell_a_classical_kernel_from_havliceks():
    X, y = table(100, 3)
    classical = diagnose(rbf_kernel(X, gamma=1 / (2 * X.var(axis=0, ddof=1).sum())), X, y)
    assert classical.rbf_alignment == pytest.approx(1) and classical.geometric_difference <= 1
    wide = 2 * np.pi * X
    quantum = diagnose(QuantumKernelSVC(bandwidth=None).kernel_matrix(wide), wide, y)
    assert quantum.rbf_alignment < 0.8 and 2 < quantum.geometric_difference <= 10
    assert quantum.mean == pytest.approx(1 / 8, abs=0.04) and quantum.variance < classical.variance
    assert diagnose(same_class(y), X, y).label_alignment == pytest.approx(1)
