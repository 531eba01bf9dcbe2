import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from qsift.kernels.maps.build import build_map
from qsift.kernels.observable import expectations, fidelities
from qsift.kernels.solvers import solver
from qsift.kernels.solvers.compiled import keep_machine_code
from qsift.kernels.solvers.sets import decide_sets, pack_angles

keep_machine_code()


def make(seed, rows, qubits, kind, bandwidth, share):
    rng = np.random.default_rng(seed)
    unit = rng.random((rows, qubits))
    if kind == "binary":
        unit = unit.round()
    merit = unit.sum(axis=1) + rng.normal(0, 0.2, rows)
    labels = np.full(rows, -1.0)
    labels[np.argsort(merit)[-max(1, int(share * rows)) :]] = 1
    if kind == "contradictory":
        unit, labels = np.vstack([unit, unit[::2]]), np.concatenate([labels, -labels[::2]])
    return bandwidth * unit, labels


def decide(angles, bound, sets, feature_map, factors=(1,)):
    """Return each set's decision values on its own training rows."""
    packed = pack_angles(angles, feature_map)
    return decide_sets(packed, bound, packed, np.array(sets), feature_map, factors)[:, : len(bound)]


def primal_loss(values, bound):
    return np.abs(bound) @ np.maximum(0, 1 - np.sign(bound) * values)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 99),
    rows=st.integers(2, 150),
    qubits=st.integers(1, 6),
    reps=st.integers(1, 3),
    kind=st.sampled_from(["continuous", "binary", "contradictory"]),
    bandwidth=st.sampled_from([1e-4, 1e-2, 0.3, 3.0]),
    C=st.sampled_from([0.01, 1.0, 30.0, 1000.0]),
    share=st.sampled_from([0.01, 0.2, 0.5]),
    weight=st.sampled_from([1.0, 7.0]),
)
@example(seed=0, rows=150, qubits=3, reps=2, kind="contradictory", bandwidth=0.3, C=1000.0, share=0.01, weight=1.0)
@example(seed=0, rows=150, qubits=3, reps=2, kind="binary", bandwidth=1e-4, C=1000.0, share=0.5, weight=1.0)
def test_both_solvers_reach_the_optimum_of_libsvm(seed, rows, qubits, reps, kind, bandwidth, C, share, weight):
    angles, labels = make(seed, rows, qubits, kind, bandwidth, share)
    feature_map = build_map("zz", qubits, reps, "full", ())
    states, bound = feature_map.states(angles), C * labels * np.where(labels > 0, weight, 1)
    gram = fidelities(states, states)
    reference = SVC(kernel="precomputed", tol=2e-4).fit(gram, labels, sample_weight=np.abs(bound))
    expected, best = reference.decision_function(gram), np.zeros(len(labels))
    best[reference.support_] = reference.dual_coef_[0]

    solution = solver.solve(states, bound)
    beta = solution.beta
    assert solution.converged
    assert abs(beta.sum()) < 1e-9 * C and (beta / bound).min() >= 0 and (beta / bound).max() <= 1
    dual, best_dual = (labels @ b - b @ gram @ b / 2 for b in (beta, best))
    assert dual >= best_dual - 1e-3 * abs(best_dual)

    (quick,) = decide(angles, bound, [range(qubits)], feature_map)
    # libsvm's own kernel cache is float32, so both sides carry its rounding, times the weights.
    slack = 0.02 + 1e-7 * np.abs(best).sum()
    gave_up = np.isnan(quick).all() and reference.n_iter_[0] > solver.step_limit(len(labels)) / 3
    for values in [expectations(solution.observable, [states]) + solution.intercept, quick][: 2 - gave_up]:
        # The intercept need not be unique, but the slope and the loss are.
        assert np.ptp(values - expected) < 2 * slack
        assert primal_loss(values, bound) <= primal_loss(expected, bound) + slack * np.abs(bound).sum() / 4


def test_a_small_row_cache_changes_nothing(monkeypatch):
    angles, labels = make(0, 300, 3, "continuous", 0.5, 0.5)
    arguments = (angles, 10 * labels, [[0, 1, 2]], build_map("zz", 3, 2, "linear", ()))
    expected = decide(*arguments)
    monkeypatch.setattr(solver, "_CACHE_FLOATS", 1)
    np.testing.assert_array_equal(decide(*arguments), expected)


@pytest.mark.parametrize("name", ["zz", "pauli"])
def test_a_candidate_does_not_depend_on_its_batch(name, monkeypatch):
    monkeypatch.setattr("qsift.kernels.solvers.sets._ANGLES_AT_ONCE", 2000)
    angles, labels = make(0, 100, 5, "continuous", 0.5, 0.3)
    angles[:, 3:] = angles[:, 3:] > 0.25
    feature_map, sets = build_map(name, 2, 2, "full", ["Z", "YY"]), [[0, 1], [3, 4], [1, 4], [0, 2]]
    together = decide(angles, labels, sets, feature_map)
    alone = [decide(angles, labels, [one], feature_map)[0] for one in sets]
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(("name", "qubits"), [("zz", 2), ("zz", 6), ("pauli", 6)])
def test_fits_that_share_a_kernel_are_those_made_apart(name, qubits, monkeypatch):
    monkeypatch.setattr("qsift.kernels.solvers.sets._ANGLES_AT_ONCE", 1)
    angles, labels = make(0, 100, qubits + 1, "continuous", 0.5, 0.3)
    feature_map, sets = build_map(name, qubits, 2, "full", ["Z", "YY"]), [range(qubits), range(1, qubits + 1)]
    apart = [decide(angles, C * labels, [one], feature_map)[0] for one in sets for C in (3, 0.3, 10)]
    np.testing.assert_array_equal(decide(angles, labels, sets, feature_map, (3, 0.3, 10)), apart)


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(solver, "step_limit", lambda rows: 1)
    angles, labels = make(0, 200, 2, "continuous", 0.5, 0.5)
    feature_map = build_map("z", 2, 2, "full", ())
    assert np.isnan(decide(angles, labels, [[0, 1]], feature_map)).all()
    assert not solver.solve(feature_map.states(angles), labels).converged


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_rows_beyond_the_working_set_count(share):
    angles, labels = make(0, 3000, 3, "continuous", 0.4, share)
    states = build_map("zz", 3, 2, "full", ()).states(angles)
    gram = fidelities(states, states)
    solution = solver.solve(states, labels)
    expected = SVC(kernel="precomputed").fit(gram, labels).decision_function(gram)
    np.testing.assert_allclose(expectations(solution.observable, [states]) + solution.intercept, expected, atol=0.02)


def test_ten_thousand_rows_need_no_gram_matrix():
    angles, labels = make(0, 10_000, 3, "continuous", 0.4, 0.5)
    feature_map = build_map("z", 3, 2, "full", ())
    decide(angles[:16], labels[:16], [[0, 1, 2]], feature_map)  # Compile first.
    tracemalloc.start()
    scores = decide(angles, labels, [[0, 1, 2]], feature_map)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ((scores[0] > 0) == (labels > 0)).mean() > 0.8
    assert peak < 40e6  # A float32 Gram matrix would take 400 MB.


@pytest.mark.parametrize(("module", "also"), [("solvers.sets", ["platformdirs"]), ("scorer", ["numba", "scipy"])])
def test_imports_stay_light(module, also):
    heavy = {"sklearn", "qiskit", "pandas", "tensorflow", *also}
    code = f"import sys, qsift.kernels.{module}; print(sorted(sys.modules.keys() & {heavy}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
