"""No GPU is needed: the code that CuPy would run is run by NumPy, and by a library that allows only the standard."""

import pickle
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from threadpoolctl import threadpool_limits

from qsift import QsiftError, QuantumFeatureSelector
from qsift.kernels.maps.build import build_map
from qsift.selection import gpu
from qsift.selection.batched import BatchedCandidates, to_numpy
from qsift.selection.evaluators import CompiledEvaluator, ExactEvaluator
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def waves(features):
    x, circuit = ParameterVector("x", features), QuantumCircuit(features)
    for j in range(features):
        circuit.ry(x[j].sin() * 2 + (x[j] / 4).arctan() + x[j] ** 2 / 9, j)
    for j in range(features - 1):
        circuit.cx(j + 1, j)
        circuit.rx(x[j] * x[j + 1] / 4, j)
    return circuit


def made_up(seed, feature_map, size, rows=150):
    rng = np.random.default_rng(seed)

    def fold():
        train, validation = rng.random((2, rows, 8))
        validation[:, 0] = validation[:, 0].round(1)
        labels, held_out = (part[:, :2].sum(axis=1) + rng.normal(0, 0.2, rows) > 1.2 for part in (train, validation))
        return Fold(train, labels, rng.uniform(0.5, 2, rows), validation[np.argsort(~held_out)], int(held_out.sum()))

    maps = {size: build_map(feature_map, size, 2, "full", ("Z", "YY"))}
    problem = Problem((fold(), fold()), maps, Criteria("roc_auc", 0.05, 0.1), 1.0, 3.0, "least_squares")
    return problem, np.sort([rng.choice(8, size, replace=False) for _ in range(5)])


@pytest.mark.parametrize("xp", [np, array_api_strict], ids=lambda xp: xp.__name__)
@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["z", "zz", "pauli", waves]), st.integers(1, 7))
def test_any_map_and_size_gives_the_compiled_and_the_float64_values(xp, seed, feature_map, size):
    problem, sets = made_up(seed, feature_map, size)
    batched = BatchedCandidates(problem, xp, memory=2**21)
    scores = to_numpy(batched.scores(1, sets))
    for evaluator in (CompiledEvaluator(problem), ExactEvaluator(problem)):
        np.testing.assert_allclose(scores, evaluator.decide_all(1, sets), atol=2e-3)
    by_fold = [to_numpy(batched.scores(number, sets)) for number in (0, 1)]
    tables = [
        problem.criteria.table(*np.hsplit(s, [fold.positives])) for s, fold in zip(by_fold, problem.folds, strict=True)
    ]
    np.testing.assert_allclose(batched.kpis(sets), np.mean(tables, axis=0), atol=0.02)
    np.testing.assert_allclose(to_numpy(batched.table(1, xp.asarray(by_fold[1]))), tables[1], atol=1e-12)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_a_batch_keeps_to_its_memory(size):
    problem, sets = made_up(0, "zz", size, rows=400)
    batched, sets = BatchedCandidates(problem, np, memory=2**24), np.tile(sets, (30, 1))
    assert 1 < batched.batch_size(size) < len(sets)
    tracemalloc.start()
    batched.kpis(sets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.fixture
def card(monkeypatch):
    """The strict library stands in for CuPy. Lists each time that the card is opened."""
    opened = []
    monkeypatch.setattr(gpu, "open_gpu", lambda: opened.append(1) or (array_api_strict, 2**26))
    return opened


def search(**arguments):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 7))
    y = X[:, 1] * X[:, 4] + 0.5 * X[:, 6] + 0.5 * X[:, 2] > 0.4
    defaults = {"max_features": 4, "bandwidth": 1.0, "C": 3.0, "folds": 1, "resamples": 0, "random_state": 0}
    return QuantumFeatureSelector(**defaults | arguments).fit(X, y)


class Worker:
    """Holds a pickled copy of each evaluator, as a cluster's worker does."""

    workers, batch_seconds = 1, 1.0

    def __init__(self):
        self.held = {}

    def map(self, evaluator, batches):
        copy = self.held.setdefault(id(evaluator), pickle.loads(pickle.dumps(evaluator)))
        yield from ((tag, copy(sets)) for tag, sets in batches)


@pytest.mark.parametrize("cluster", [None, Worker()])
def test_a_search_on_the_card_selects_as_the_processor_does_and_resumes(card, cluster, tmp_path):
    executor = gpu.GpuExecutor(cluster)
    card.clear()
    expected, found = search(), search(executor=executor, journal=tmp_path)
    assert found.selected_.tolist() == expected.selected_.tolist() == [1, 2, 4, 6] and len(card) == 1
    pd.testing.assert_series_equal(found.candidates_["roc_auc"], expected.candidates_["roc_auc"], atol=2e-3)
    assert search(journal=tmp_path).resumed_candidates_ == found.n_candidates_


def test_a_card_that_computes_wrongly_stops_the_search(card, monkeypatch):
    exact = array_api_strict.exp
    monkeypatch.setattr(array_api_strict, "exp", lambda values: exact(values * 1.2) * 1.1)
    with pytest.raises(QsiftError, match="differ from the processor's"):
        search(executor=gpu.GpuExecutor())


def test_what_a_gpu_cannot_do_is_refused_with_its_remedy(card):
    with pytest.raises(QsiftError, match="not by hinge"):
        search(executor=gpu.GpuExecutor(), loss="hinge")


def test_no_cupy_and_no_card_are_errors(monkeypatch):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setenv("CUPY_TF32", "1")
    cupy = SimpleNamespace(cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=no_driver)))
    for module, message in ((None, "needs CuPy"), (cupy, "no usable NVIDIA GPU")):
        monkeypatch.setitem(sys.modules, "cupy", module)
        with pytest.raises(QsiftError, match=message):
            gpu.GpuExecutor()


@given(st.integers(0, 999), st.sampled_from([1e-30, 1, 1e30]))
def test_kpis_keep_their_ties_and_failures_in_any_library(seed, scale):
    scores = np.random.default_rng(seed).integers(-3, 4, (6, 40)).astype(np.float32) * np.float32(scale)
    scores[1], scores[2, 3], scores[4, 30] = 0, np.nan, np.nan
    criteria, strict = Criteria("roc_auc", 0.1, 0.2), array_api_strict.asarray(scores)
    found = to_numpy(criteria.table(strict[:, :9], strict[:, 9:], array_api_strict))
    np.testing.assert_allclose(found, criteria.table(scores[:, :9], scores[:, 9:]), atol=1e-12)


def test_the_command_searches_on_the_card(card, qsift, quick):
    assert "amount" in qsift(f"{quick['select']} compute=gpu").out and card
    assert "not by hinge" in qsift(f"{quick['select']} compute=gpu selection.loss=hinge", check=False).err


def test_the_batched_code_imports_numpy_alone():
    heavy = {"numba", "pydantic", "pandas", "sklearn", "qiskit", "platformdirs"}
    code = f"import sys, qsift.selection.batched; print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
