import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import pauli_feature_map, zz_feature_map
from qiskit.quantum_info import Operator, Statevector
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from qsift import QsiftError, QuantumKernelSVC
from qsift.kernels.export import to_qiskit
from qsift.kernels.scaling import Scaling
from qsift.kernels.scorer import KernelScorer
from qsift.kernels.solvers import solver


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 3))
    return X, np.where(X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.5, 90) > 1.5, "fraud", "fine")


@parametrize_with_checks(
    [QuantumKernelSVC(), QuantumKernelSVC(loss="logistic", C=10)],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": "It needs 30 qubits."},
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("arguments", "circuit"),
    [
        ({}, zz_feature_map(3)),
        ({"feature_map": "pauli", "paulis": ["Z", "YY"]}, pauli_feature_map(3, paulis=["Z", "YY"])),
    ],
)
@pytest.mark.parametrize("class_weight", [None, "balanced", {"fraud": 5}])
def test_decision_values_match_qsvc(data, arguments, circuit, class_weight):
    X, y = 0.2 * data[0], data[1]
    kernel = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False)
    expected = QSVC(quantum_kernel=kernel, C=2, class_weight=class_weight, tol=1e-5).fit(X[:60], y[:60])
    model = QuantumKernelSVC(bandwidth=None, C=2, class_weight=class_weight, tol=1e-5, **arguments).fit(X[:60], y[:60])
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-4)
    assert model.predict(X).tolist() == expected.predict(X).tolist()


@pytest.mark.parametrize("loss", ["hinge", "least_squares", "logistic"])
def test_a_weight_counts_as_that_many_rows(data, loss):
    X, y = data
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    model = QuantumKernelSVC(loss=loss, class_weight="balanced")
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    np.testing.assert_allclose(model.fit(X, y, counts).decision_function(X), repeated, atol=1e-7)


def test_the_observable_is_in_qiskits_order(data):
    scorer = QuantumKernelSVC(entanglement="linear").fit(*data).scorer_
    rows, circuit = data[0][:5], to_qiskit(scorer)
    states = [Statevector(circuit.assign_parameters(angles)) for angles in scorer.angles(rows)]
    values = [state.expectation_value(Operator(scorer.observable)) + scorer.intercept for state in states]
    np.testing.assert_allclose(scorer.scores(rows), values, atol=1e-8)


@pytest.mark.parametrize("arguments", [{}, {"bandwidth": None}, {"feature_map": "pauli", "paulis": ["Y", "XZ"]}])
def test_state_restores_the_scores(data, arguments):
    scorer = QuantumKernelSVC(**arguments).fit(*data).scorer_
    restored = KernelScorer.from_state(scorer.to_state())
    np.testing.assert_allclose(restored.scores(data[0]), scorer.scores(data[0]), atol=2e-8, rtol=0)
    assert scorer.to_state()["observable"].shape == (8, 8)


def test_units_and_heavy_tails_do_not_matter(data):
    X, y = data
    expected = QuantumKernelSVC().fit(X, y).decision_function(X)
    moved = X * [1e-9, 1, 1e12] + [0, 1e6, 0]
    np.testing.assert_allclose(QuantumKernelSVC().fit(moved, y).decision_function(moved), expected, atol=0.01)
    wild = X.copy()
    wild[np.flatnonzero(y == "fine")[0], :2] = 1e12
    assert QuantumKernelSVC().fit(wild, y).score(X, y) >= QuantumKernelSVC().fit(X, y).score(X, y) - 0.05


@pytest.mark.filterwarnings("error")
def test_the_largest_floats_can_be_scaled():
    X = np.random.default_rng(0).choice([-1.7e308, 0, 1.7e308], (40, 5))
    unit = Scaling.fit(X, np.arange(40) < 10).unit(X)
    assert (unit.min(axis=0) == 0).all() and (unit.max(axis=0) == 1).all()


def test_extreme_values_do_not_wrap_round(data):
    model = QuantumKernelSVC().fit(*data)
    scores = model.decision_function([[value, 0, 0] for value in (1e2, 1e6, 1e12, 1e308)])
    assert np.ptp(scores) == 0 and scores[0] > model.decision_function([[0, 0, 0]])[0]


def test_a_value_without_an_angle_is_refused(data):
    with pytest.raises(QsiftError, match=r"X\[0, 1\] is nan"):
        QuantumKernelSVC().fit(*data).scorer_.scores(np.array([[0, np.nan, 0]]))


def test_column_names_are_kept(data):
    frame = pd.DataFrame(data[0], columns=["a", "b", "c"])
    model = QuantumKernelSVC().fit(frame, data[1])
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])


def test_an_unconverged_fit_gives_no_model(data, monkeypatch):
    monkeypatch.setattr(solver, "step_limit", lambda rows: 0)
    with pytest.raises(QsiftError, match="did not converge"):
        QuantumKernelSVC().fit(*data)


@pytest.mark.parametrize(
    "arguments",
    [
        {"C": 0},
        {"loss": "auto"},
        {"scaling": "ranks"},
        {"C": np.nan},
        {"reps": 1.5},
        {"entanglement": "ring"},
        {"bandwidth": -1},
        {"class_weight": "even"},
        {"class_weight": {"fine": 0}},
    ],
)
def test_bad_arguments_are_named(data, arguments):
    with pytest.raises(QsiftError, match=f"^{next(iter(arguments))}: "):
        QuantumKernelSVC(**arguments).fit(*data)
