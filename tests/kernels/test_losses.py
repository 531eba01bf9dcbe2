from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from qsift import QuantumKernelSVC
from qsift.kernels.maps.build import build_map
from qsift.kernels.observable import expectations, fidelities
from qsift.kernels.smooth import SOLVERS, most_evident
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.least_squares import coordinates, fit_on_states
from qsift.kernels.solvers.sets import pack_angles
from qsift.kernels.solvers.smooth_sets import decide_smooth_sets

REFERENCES = {
    "least_squares": lambda C: Ridge(alpha=1 / C),
    "logistic": lambda C: LogisticRegression(C=C, tol=1e-10, max_iter=9999),
}


def table(rows, columns):
    rng = np.random.default_rng(0)
    angles = np.pi + rng.uniform(-0.4, 0.4, (rows, columns))
    return angles, angles[:, 0] - angles[:, 1] + rng.normal(0, 0.2, rows) > 0.2, rng.uniform(0.5, 2, rows)


def reference_scores(loss, C, states, positive, weights):
    """scikit-learn's linear model on the density matrices, whose dot products are the fidelities."""
    features = coordinates(states.T[None])[0].T
    np.testing.assert_allclose(features @ features.T, fidelities(states, states), atol=1e-12)
    model = REFERENCES[loss](C).fit(features, np.where(positive, 1, -1), sample_weight=weights)
    return features @ model.coef_.ravel() + model.intercept_


@pytest.mark.parametrize("loss", SOLVERS)
@pytest.mark.parametrize(("rows", "qubits", "error"), [(100, 5, 1e-3), (700, 3, 1e-3), (700, 5, 0.05)])
def test_the_classifier_matches_scikit_learn(loss, rows, qubits, error):
    angles, positive, weights = table(rows, qubits)
    model = QuantumKernelSVC(loss=loss, bandwidth=None, C=4).fit(angles, positive, weights)
    states = model.scorer_.feature_map.states(angles)
    expected = reference_scores(loss, 4, states, positive, weights)
    assert np.abs(model.decision_function(angles) - expected).mean() < error
    dual = fidelities(states, states[model.support_]) @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(dual, model.decision_function(angles), atol=1e-6)


@pytest.mark.parametrize("loss", SOLVERS)
@pytest.mark.parametrize(("name", "qubits"), [("zz", 1), ("zz", 3), ("zz", 5), ("pauli", 2), ("pauli", 4)])
def test_compiled_candidates_match_the_plain_ones_and_scikit_learn(loss, name, qubits):
    angles, positive, weights = table(90, 6)
    feature_map = build_map(name, qubits, 2, "full", ["Z", "YY"])
    sets = np.array([np.arange(qubits), np.arange(qubits) + 1])
    solve, packed = partial(SOLVERS[loss], positive=positive, weights=weights), pack_angles(angles, feature_map)
    keep_machine_code()
    fast = decide_smooth_sets(packed, positive, packed, sets, feature_map, solve, [1.0, 5.0])[:, :90].reshape(2, 2, -1)
    for columns, scores in zip(sets, fast, strict=True):
        states = feature_map.states(angles[:, columns])
        observables, intercepts = fit_on_states(states.T[None], positive, solve, [1.0, 5.0])
        plain = expectations(observables[0, 1], [states]) + intercepts[0, 1]
        np.testing.assert_allclose(scores[1], plain, atol=5e-3 if loss == "least_squares" else 0.1)
        np.testing.assert_allclose(plain, reference_scores(loss, 5, states, positive, weights), atol=0.05)


def test_the_evidence_prefers_a_flexible_model_only_where_the_labels_need_one():
    rng = np.random.default_rng(0)
    unit, feature_map = rng.uniform(-0.5, 0.5, (600, 2)), build_map("zz", 2, 2, "full", [])

    def chosen(labels):
        states_at = lambda bandwidth: feature_map.states(np.pi + bandwidth * unit)  # noqa: E731
        return most_evident(fidelities, states_at, (1.0, 0.3, 2.0), (1, 10, 100), labels, np.ones(600))

    assert chosen(np.sin(8 * unit[:, 0]) > 0) == (2.0, 100)
    assert chosen(rng.random(600) < 0.5)[1] == 1
