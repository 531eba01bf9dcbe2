"""Searches with projected, wide and trained kernels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qsift import QsiftError, QuantumFeatureSelector
from qsift.kernels.maps.build import build_map
from qsift.kernels.scorer import KernelScorer
from qsift.selection import landmarks
from qsift.selection.evaluators import CompiledEvaluator, ExactEvaluator
from qsift.selection.gpu import check_kernel
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem

QUICK = {"resamples": 0, "folds": 1, "random_state": 0, "n_jobs": 1, "start_size": 2, "max_features": 2}


def planted(features, rows=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, X[:, 1] * X[:, 3] + rng.normal(0, 0.1, rows) > 0


def one_qubit(features):
    circuit = QuantumCircuit(1)
    circuit.ry(ParameterVector("theta", 1)[0], 0)
    for j, feature in enumerate(ParameterVector("x", features)):
        (circuit.rx if j % 2 else circuit.rz)(2 * feature, 0)
    return circuit


def problem_of(size, loss, name="zz"):
    unit = np.random.default_rng(0).random((200, size))
    fold = Fold(unit[:120], unit[:120, 0] > 0.5, np.ones(120), unit[120:], 40)
    maps = {size: build_map(name, size, 2, "linear", ["Z", "YY"], trainable=True)}
    return Problem((fold,), maps, Criteria("roc_auc", 0.5, 0.01), 0.7, 3.0, loss)


@pytest.mark.parametrize(
    "arguments",
    [
        {"kernel": "projected"},
        {"kernel": "projected", "loss": "hinge", "bandwidth": 1, "C": 10},
        {"kernel": "projected", "trainable": True, "bandwidth": 1},
        {"feature_map": one_qubit, "trainable": True},
    ],
)
def test_a_planted_pair_is_found_and_its_model_can_be_stored(arguments):
    X, y = planted(5)
    selector = QuantumFeatureSelector(**QUICK, **arguments).fit(X, y)
    assert selector.selected_.tolist() == [1, 3]
    restored = KernelScorer.from_state(selector.scorer_.to_state())
    np.testing.assert_allclose(restored.scores(X[:, [1, 3]]), selector.score_rows(X), atol=1e-6)
    assert restored.kernel.name == arguments.get("kernel", "fidelity")


@pytest.mark.parametrize(("loss", "name"), [("least_squares", "zz"), ("least_squares", "pauli"), ("hinge", "zz")])
def test_wide_candidates_score_as_through_an_observable(loss, name, monkeypatch):
    problem, sets = problem_of(5, loss, name), np.arange(5)[None]
    expected = ExactEvaluator(problem).decide_all(0, sets)
    monkeypatch.setattr(landmarks, "_LANDMARK_QUBITS", 5)
    monkeypatch.setattr(landmarks, "MAX_QUBITS", 4)
    assert landmarks.is_wide(problem, 5)
    for evaluator in (ExactEvaluator, CompiledEvaluator):
        np.testing.assert_allclose(evaluator(problem).decide_all(0, sets), expected, atol=5e-3)


def test_a_search_goes_beyond_twelve_qubits_and_says_its_memory():
    X, y = planted(13, 80)
    selector, events = QuantumFeatureSelector(**QUICK, bandwidth=0.5, C=3, feature_map="z", reps=1), []
    selector.set_params(start_size=13, max_features=13, min_features=None).fit(X, y, callback=events.append)
    assert events[0].wide_bytes > 2**13 * 8 * 60 and events[0].seconds > 0
    assert selector.scorer_.to_state()["observable"] is None


def test_a_gpu_refuses_what_it_does_not_cover():
    projected = replace(problem_of(2, "least_squares"), gamma=1.0)
    for problem in (projected, problem_of(13, "least_squares"), problem_of(2, "least_squares", one_qubit)):
        with pytest.raises(QsiftError, match=r"compute=cpu\.$"):
            check_kernel(problem)
    assert projected.digest() != replace(projected, gamma=None).digest()


def test_the_quantum_kernel_wins_on_the_bundled_ad_hoc_data(qsift, store):
    result = qsift("select dataset=ad_hoc selection.max_features=3 selection.resamples=0 baselines=false verify=true")
    run = store.search_runs(["0"], max_results=1)[0]
    artifacts = Path(store.download_artifacts(run.info.run_id, ""))
    assert json.loads((artifacts / "selected_features.json").read_text())["names"] == ["x2", "x5", "x7"]
    assert run.data.metrics["test_roc_auc"] > 0.99 and (artifacts / "kernel.png").exists()
    assert run.data.metrics["verify_max_difference"] < 1e-10
    assert run.data.metrics["kernel_rbf_alignment"] < 0.9 and "all but classical" not in result.out
