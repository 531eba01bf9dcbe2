"""Without a GPU, NumPy and a library that allows only the standard stand in for CuPy, and the hinge solver's CUDA
source is compiled for the processor. The tests that take `cupy` run on a real card, and skip where there is none.
"""

import ctypes
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path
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
from qsift.kernels.solvers import gpu_smo
from qsift.rules import KPIS
from qsift.selection import gpu, gpu_evaluator
from qsift.selection.batched import BatchedCandidates, to_numpy
from qsift.selection.evaluators import CompiledEvaluator, ExactEvaluator
from qsift.selection.gpu_evaluator import GpuEvaluator, HingeCandidates
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def cupy():
    try:
        return gpu_evaluator.open_gpu()[0]
    except QsiftError as error:
        pytest.skip(str(error))


class KernelOnProcessor:
    """Stands in for CuPy's ``RawKernel``."""

    def __init__(self, source, options, folder):
        if sys.platform != "linux" or not shutil.which("g++"):
            pytest.skip("The CUDA source runs on the processor by way of Linux and g++.")
        (folder / "solver.cu").write_text(source)
        harness, library = Path(__file__).with_name("cuda_on_cpu.cpp"), folder / "solver.so"
        subprocess.run(["g++", "-shared", "-fPIC", f"-I{folder}", *options, harness, "-o", library], check=True)
        self.launch = ctypes.CDLL(library).launch
        array, whole = np.ctypeslib.ndpointer(flags="C"), ctypes.c_int
        self.launch.argtypes = [whole, array, array, whole, ctypes.c_float, whole, array, array]

    def __call__(self, grid, block, arguments):
        self.launch(grid[0], *arguments)


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """NumPy, with kernels."""

    class Library:
        def __getattr__(self, name):
            return getattr(np, name)

        def RawKernel(self, source, name, options):
            return KernelOnProcessor(source, options, tmp_path_factory.mktemp(name))

    return Library()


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


def hinge_problem(size, C, rows, feature_map="zz"):
    """A third of the training rows repeat others, some of them with the other label."""
    problem, sets = made_up(size, feature_map, size, rows)
    problem.folds[0].train[: rows // 3] = problem.folds[0].train[-(rows // 3) :]
    return replace(problem, loss="hinge", C=C), sets


def assert_fits_as_libsvm(problem, sets, xp):
    scores = to_numpy(HingeCandidates(problem, xp, memory=2**30).scores(0, sets))
    np.testing.assert_allclose(scores, ExactEvaluator(problem).decide_all(0, sets), atol=0.03)


@pytest.mark.parametrize(
    ("size", "C", "holds_states"), [(4, 3.0, True), (4, 0.001, True), (6, 3.0, False), (5, 150.0, False)]
)
def test_the_hinge_solver_fits_as_libsvm_does(emulated, size, C, holds_states):
    problem, sets = hinge_problem(size, C, rows=70)
    assert gpu_smo.holds_states(2**size, problem.bound(problem.folds[0])) == holds_states
    assert_fits_as_libsvm(problem, sets[:2], emulated)


def test_the_self_check_passes_a_sound_hinge_solver_and_stops_a_careless_one(emulated, monkeypatch):
    monkeypatch.setattr(gpu_evaluator, "open_gpu", lambda: (emulated, 2**30))
    problem, sets = hinge_problem(4, 3.0, rows=70)
    problem, sets = replace(problem, folds=problem.folds[:1]), sets[:2]
    np.testing.assert_allclose(GpuEvaluator(problem)(sets), CompiledEvaluator(problem)(sets), atol=0.05)
    monkeypatch.setattr(gpu_smo, "TOLERANCE", 0.5)
    with pytest.raises(QsiftError, match="differ from the processor's"):
        GpuEvaluator(problem)(sets)


def test_a_hinge_fit_that_does_not_converge_has_no_kpis(emulated, monkeypatch):
    monkeypatch.setattr(gpu_smo, "step_limit", lambda rows: 3)
    problem, sets = hinge_problem(4, 3.0, rows=70)
    assert np.isnan(HingeCandidates(problem, emulated, memory=2**30).kpis(sets)).all()


@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize(("C", "rows"), [(3.0, 33), (0.001, 1000), (3.0, 1000), (40.0, 700), (1.0, 4500)])
def test_the_hinge_solver_fits_as_libsvm_does_on_a_card(cupy, size, C, rows):
    problem, sets = hinge_problem(size, C, rows, "zz" if size % 2 else waves)
    assert_fits_as_libsvm(problem, sets[:2], cupy)


@pytest.mark.parametrize("feature_map", ["z", "zz", "pauli", waves])
@pytest.mark.parametrize("size", range(1, 9))
def test_least_squares_gives_the_float64_values_on_a_card(cupy, feature_map, size):
    problem, sets = made_up(size, feature_map, size)
    scores = to_numpy(BatchedCandidates(problem, cupy, memory=2**30).scores(1, sets))
    np.testing.assert_allclose(scores, ExactEvaluator(problem).decide_all(1, sets), atol=2e-3)
    np.testing.assert_allclose(GpuEvaluator(problem)(sets), ExactEvaluator(problem)(sets), atol=0.03)


@pytest.mark.parametrize(("kind", "C"), [(BatchedCandidates, 3.0), (HingeCandidates, 3.0), (HingeCandidates, 50.0)])
@pytest.mark.parametrize("size", [1, 3, 4, 7])
def test_a_batch_keeps_to_its_memory_on_a_card(cupy, kind, C, size):
    problem, sets = made_up(0, "zz", size, rows=600)
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(2**28)
    with cupy.cuda.using_allocator(pool.malloc):
        candidates = kind(replace(problem, C=C), cupy, memory=2**28)
        assert np.isfinite(candidates.kpis(np.resize(sets, (2 * candidates.batch_size(size), size)))).all()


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
    monkeypatch.setattr(gpu_evaluator, "open_gpu", lambda: opened.append(1) or (array_api_strict, 2**26))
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
        copy = self.held.setdefault(evaluator, pickle.loads(pickle.dumps(evaluator)))
        yield from ((tag, copy(sets)) for tag, sets in batches)


def assert_selects_as_the_processor_and_resumes(executor, journal, **arguments):
    expected, found = search(**arguments), search(executor=executor, journal=journal, **arguments)
    assert found.selected_.tolist() == expected.selected_.tolist()
    pd.testing.assert_series_equal(found.candidates_["roc_auc"], expected.candidates_["roc_auc"], atol=5e-3)
    searched = (found.candidates_["size"] >= found.start_size).sum()  # Smaller sets are tried after the search.
    assert search(journal=journal, **arguments).resumed_candidates_ == searched
    return found


# A worker gets the rows once for the time estimate, and once for the search.
@pytest.mark.parametrize(("cluster", "copies"), [(None, 1), (Worker(), 2)])
def test_a_search_selects_as_the_processor_does_and_resumes(card, cluster, copies, tmp_path):
    executor = gpu.GpuExecutor(cluster)
    card.clear()
    assert assert_selects_as_the_processor_and_resumes(executor, tmp_path).selected_.tolist() == [1, 2, 4, 6]
    assert len(card) == copies


@pytest.mark.parametrize("loss", ["auto", "hinge"])
@pytest.mark.parametrize("scoring", KPIS)
def test_a_search_selects_as_the_processor_does_on_a_card(cupy, loss, scoring, tmp_path):
    assert_selects_as_the_processor_and_resumes(gpu.GpuExecutor(), tmp_path, loss=loss, scoring=scoring, folds=2)


def test_the_time_estimate_is_the_cards(card, monkeypatch):
    monkeypatch.setattr(gpu_evaluator, "_seconds_a_set", lambda candidates, sets: np.array(10.0 ** sets.shape[1]))
    X = np.random.default_rng(0).normal(size=(200, 6))
    plan = QuantumFeatureSelector(max_features=4, bandwidth=1.0, C=3.0, executor=gpu.GpuExecutor()).plan(X, X[:, 0] > 0)
    assert plan.seconds == 20 * 10**3 + 3 * 10**4


def test_batches_shrink_when_memory_runs_out_and_one_set_too_many_is_an_error(card, monkeypatch):
    problem, sets = made_up(0, "zz", 3)
    expected, fit = GpuEvaluator(problem)(sets), BatchedCandidates.fit

    def leave_room_for(most):
        def cramped(self, states, fold):
            if states.shape[0] > most:
                raise MemoryError("Out of memory allocating 512 bytes")
            return fit(self, states, fold)

        monkeypatch.setattr(BatchedCandidates, "fit", cramped)

    leave_room_for(2)
    np.testing.assert_allclose(GpuEvaluator(problem)(sets), expected, atol=0.02)
    leave_room_for(0)
    with pytest.raises(QsiftError, match="too little free memory for one set of 3 features"):
        GpuEvaluator(problem)(sets)


def test_a_map_that_is_undefined_on_a_row_is_an_error_and_no_failed_fit():
    def logarithm(features):
        circuit = QuantumCircuit(features)
        circuit.ry((ParameterVector("x", 1)[0] - 3).log(), 0)
        return circuit

    problem, sets = made_up(0, logarithm, 1)
    with np.errstate(invalid="ignore"), pytest.raises(QsiftError, match="undefined at x"):
        BatchedCandidates(problem, np, memory=2**24).kpis(sets)


def test_products_of_lower_precision_are_refused_on_a_card(cupy):
    code = "import cupy; cupy.eye(2) @ cupy.eye(2); from qsift.selection.gpu import GpuExecutor; GpuExecutor()"
    if int(cupy.cuda.Device().compute_capability) < 80:
        pytest.skip("This card has no TensorFloat-32.")
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | {"CUPY_TF32": "1"}, capture_output=True)
    assert b"not in true single precision" in run.stderr


def test_a_card_that_computes_wrongly_stops_the_search(card, monkeypatch):
    exact = array_api_strict.exp
    monkeypatch.setattr(array_api_strict, "exp", lambda values: exact(values * 1.2) * 1.1)
    with pytest.raises(QsiftError, match="differ from the processor's"):
        search(executor=gpu.GpuExecutor())


def test_what_a_gpu_cannot_do_is_refused_with_its_remedy(card):
    with pytest.raises(QsiftError, match="not by logistic"):
        search(executor=gpu.GpuExecutor(), loss="logistic")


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
    assert "not by logistic" in qsift(f"{quick['select']} compute=gpu selection.loss=logistic", check=False).err


def test_the_batched_code_imports_numpy_alone():
    heavy = {"numba", "pydantic", "pandas", "sklearn", "qiskit", "platformdirs"}
    code = f"import sys, qsift.selection.batched; print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
