import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qsift import QsiftError, QuantumFeatureSelector
from qsift.config.selection import KPIS
from qsift.kernels.observable import fidelities
from qsift.kernels.solvers import solver
from qsift.selection import tuning
from qsift.selection.candidates import Combinations
from qsift.selection.evaluators import CompiledEvaluator, EvaluatorFactory, KernelEvaluator, simulator
from qsift.selection.events import Plan, Progress, Step


def scripted(merit):
    """An evaluator that gives a set ``merit(set)`` for every KPI."""

    def evaluate(sets):
        return np.array([[merit(tuple(features))] * len(KPIS) for features in sets.tolist()])

    return EvaluatorFactory("scripted", lambda problem: evaluate)


@given(st.sets(st.integers(0, 11), min_size=1), st.integers(0, 2), st.integers(0, 5))
def test_combinations_come_in_lexicographic_order(features, forced, drawn):
    forced, free = tuple(features)[:forced], tuple(sorted(tuple(features)[forced:]))
    drawn = min(max(drawn, not forced), len(free))
    sets = Combinations(forced, free, len(forced) + drawn)
    assert sets[np.arange(len(sets))].tolist() == sorted(sorted(forced + more) for more in combinations(free, drawn))


def test_ten_million_candidates_are_made_on_demand():
    sets = Combinations((), tuple(range(400)), 3)
    assert len(sets) == 10_586_800
    assert sets[np.array([0, 398, len(sets) - 1])].tolist() == [[0, 1, 2], [0, 2, 3], [397, 398, 399]]


@pytest.mark.parametrize(
    "arguments",
    [{}, {"folds": 3}, {"entanglement": "linear", "reps": 3}, {"feature_map": "pauli", "paulis": ["Y", "ZZ", "Z"]}],
)
def test_a_planted_interaction_is_found(select, arguments):
    selector = select(**arguments, min_features=3)
    assert selector.steps_["features"][0] == (1, 4, 6)
    assert set(np.argsort(selector.feature_importances_)[-3:]) == {1, 4, 6}
    assert selector.n_candidates_ == len(selector.candidates_) == 56 + 5


def test_the_search_adds_while_the_gain_beats_the_tolerance(select):
    gains = [0.3, 0.2, 0.1, 0.0625, 0.03125, 0, -0.01, -0.02]
    evaluator = scripted(lambda features: sum(gains[feature] for feature in features))
    for tolerance, size in [(0.1, 3), (0.05, 4), (0, 5), (-1, 7)]:
        selector = select(evaluator=evaluator, tolerance=tolerance, max_features=7)
        assert selector.selected_.tolist() == list(range(size))
        assert selector.steps_["accepted"].sum() == size - 2


def test_a_beam_finds_what_greed_misses(select):
    evaluator = scripted(lambda features: {(0, 1, 2): 0.6, (5, 6, 7): 0.5, (4, 5, 6, 7): 0.9}.get(features, 0.1))
    assert select(evaluator=evaluator).selected_.tolist() == [0, 1, 2]
    assert select(evaluator=evaluator, beam_width=2).selected_.tolist() == [4, 5, 6, 7]


def test_floating_drops_an_early_choice_that_later_ones_made_needless(select):
    merits = {(0,): 0.5, (0, 1): 0.6, (0, 1, 2): 0.7, (1, 2): 0.65, (1, 2, 3): 0.9}
    arguments = {"evaluator": scripted(lambda features: merits.get(features, 0.1)), "start_size": 1}
    assert select(**arguments).selected_.tolist() == [0, 1, 2]
    assert select(**arguments, strategy="floating").selected_.tolist() == [1, 2, 3]
    assert select(**arguments, strategy="floating", include=[0]).selected_.tolist() == [0, 1, 2]


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_floating_ends_within_its_plan_on_its_best_accepted_set(select, seed):
    events = []
    merit = scripted(lambda features: len(features) / 10 + np.random.default_rng([seed, *features]).random() / 5)
    selector = select(
        evaluator=merit, strategy="floating", start_size=1, max_features=6, fit={"callback": events.append}
    )
    steps = selector.steps_
    assert selector.n_candidates_ <= events[0].candidates
    assert steps.loc[steps["selected"], "kpi"].item() == steps.loc[steps["accepted"], "kpi"].max()


def test_without_a_limit_the_search_goes_on_while_it_gains(select):
    assert len(select(evaluator=scripted(lambda features: len(features) / 10), max_features=None).selected_) == 8


def test_ties_go_to_the_earlier_columns(select, planted):
    X = planted[0][["b", "e", "g"]]
    copies = pd.concat([X, X.add_suffix("2")], axis=1)[["b", "b2", "e", "e2", "g", "g2"]]
    assert select(copies, max_features=3).get_feature_names_out().tolist() == ["b", "e", "g"]


def test_features_are_forced_in_and_left_out(select):
    selector = select(include=["a"], exclude=[6, "H"])
    assert all(0 in features and not {6, 7} & set(features) for features in selector.candidates_["features"])
    assert selector.steps_["features"][0] == (0, 1, 4)
    assert select(include=[0, 2, 3, 5]).candidates_["names"].tolist() == [("a", "c", "d", "f")]


@pytest.mark.parametrize("names", [["g"], ["b", "e"]])
def test_too_few_features_are_all_selected_and_constant_ones_never(select, planted, names):
    selector = select(planted[0][names].assign(same=1.0, blank=np.nan))
    assert selector.get_feature_names_out().tolist() == names
    assert selector.constant_features_.tolist() == [len(names), len(names) + 1]


def test_one_feature_can_be_the_start(select):
    selector = select(start_size=1, tolerance=-1, max_features=2)
    assert selector.steps_["candidates"].tolist() == [8, 7]
    assert np.nanmax(selector.pair_scores(range(8))) == selector.steps_["kpi"][1]


def test_only_constant_features_are_refused(select):
    with pytest.raises(QsiftError, match="excluded or constant"):
        select(np.ones((600, 3)), fit={"X_val": np.ones((2, 3)), "y_val": [False, True]})


def test_oversized_searches_are_refused_at_once(select):
    with pytest.raises(QsiftError, match="limit is 200,000,000"):
        select(np.random.default_rng(0).random((600, 400)), start_size=4, shortlist=None)
    with pytest.raises(QsiftError, match="from 1 to 20"):
        select(np.random.default_rng(0).random((600, 20)), max_features=21)


def test_unconverged_candidates_are_recorded_and_never_win(select, monkeypatch):
    selector = select(evaluator=scripted(lambda features: np.nan if 0 in features else 0.5))
    table = selector.candidates_
    assert selector.selected_.tolist() == [1, 2, 3]
    assert table["converged"].tolist() == [0 not in features for features in table["features"]]
    assert table.loc[~table["converged"], list(KPIS)].isna().all(axis=None)
    monkeypatch.setattr(solver, "step_limit", lambda rows: 1)
    with pytest.raises(QsiftError, match="no candidate's fit converged"):
        select(loss="hinge")


class Backwards:
    """Runs a pickled copy of the evaluator, as a cluster would, and answers in reverse."""

    workers, batch_seconds = 5, 1e-3

    def map(self, evaluator, batches):
        copy = pickle.loads(pickle.dumps(evaluator))
        yield from reversed([(tag, copy(sets)) for tag, sets in batches])


@pytest.mark.parametrize("arguments", [{"n_jobs": 2}, {"n_jobs": 7}, {"executor": Backwards()}])
def test_workers_do_not_change_the_result(select, arguments):
    expected, selector = (
        select(bandwidth="auto", C="auto", resamples=2, **more) for more in ({"n_jobs": 1}, arguments)
    )
    pd.testing.assert_frame_equal(selector.candidates_, expected.candidates_, check_exact=True)
    np.testing.assert_array_equal(selector.validation_scores_, expected.validation_scores_)
    np.testing.assert_array_equal(selector.selection_frequencies_, expected.selection_frequencies_)


@pytest.mark.parametrize("loss", ["hinge", "least_squares", "logistic"])
def test_the_compiled_solvers_rank_as_fits_on_the_gram_matrix_do(select, loss):
    def build(problem):
        def kernel(train, validation):
            states = problem.maps[train.shape[1]].states
            return fidelities(states(train), states(train)), fidelities(states(validation), states(train))

        return KernelEvaluator(problem, kernel)

    arguments = {"loss": loss, "max_features": 4 if loss == "hinge" else 3, "exclude": [0, 2], "class_weight": 2}
    fast, plain = (select(**arguments, evaluator=each).candidates_ for each in (None, EvaluatorFactory("plain", build)))
    assert fast["features"].equals(plain["features"])
    np.testing.assert_allclose(fast["roc_auc"], plain["roc_auc"], atol=0.01)
    assert fast["rescored"].any()
    np.testing.assert_allclose(*(table.loc[fast["rescored"], list(KPIS)] for table in (fast, plain)), atol=1e-6)


def test_rescoring_has_the_last_word(select):
    rough = scripted(lambda features: {(0, 1, 2): 0.9, (0, 1, 3): 0.8999, (0, 1, 4): 0.8}.get(features, 0.1))
    exact = scripted(lambda features: {(0, 1, 2): 0.7, (0, 1, 3): np.nan, (0, 1, 4): 0.75}.get(features, 0.1))
    selector = select(evaluator=replace(rough, rescore=exact.build), max_features=3)
    assert selector.selected_.tolist() == [0, 1, 4]
    assert selector.steps_["kpi"].tolist() == [0.75]


def test_events_tell_the_plan_first_and_then_each_step(select):
    events = []
    selector = select(fit={"callback": events.append}, tolerance=-1)
    plan = events[0]
    assert isinstance(plan, Plan) and (plan.candidates, plan.start_candidates, plan.resumed) == (61, 56, 0)
    assert plan.seconds > 0
    done = [event.done for event in events if isinstance(event, Progress)]
    assert done == sorted(done) and done[-1] == 61
    assert [event.kpi for event in events if isinstance(event, Step)] == selector.steps_["kpi"].tolist()


def test_a_plan_fits_nothing_and_spends_nothing_that_is_metered(planted):
    calls = []

    def build(problem):
        return lambda sets: calls.append(len(sets)) or CompiledEvaluator(problem)(sets)

    selector = QuantumFeatureSelector(
        max_features=4, resamples=2, evaluator=replace(simulator(), build=build, metered=True)
    )
    plan = selector.plan(*planted)
    assert (plan.candidates, plan.seconds, calls) == (61, None, [])
    assert not hasattr(selector, "n_features_in_")
    assert selector.fit(*planted).n_candidates_ == sum(calls)


def test_importances_and_pairs_follow_the_candidates(select):
    selector = select()
    table = selector.candidates_.query("size == 3")
    holds = np.array([[feature in features for features in table["features"]] for feature in range(8)])
    kpi = table["average_precision"].to_numpy()
    np.testing.assert_allclose(selector.feature_importances_, [kpi[rows].mean() - kpi[~rows].mean() for rows in holds])
    best = kpi[holds[5] & holds[2]].max()
    np.testing.assert_array_equal(selector.pair_scores([5, 2]), [[np.nan, best], [best, np.nan]])


def test_candidates_are_written_with_the_files_ids(select, tmp_path):
    selector = select()
    selector.write_candidates(tmp_path / "candidates.parquet", range(10, 18), list("ABCDEFGH"))
    table = pd.read_parquet(tmp_path / "candidates.parquet")
    assert (table["ids"][1].tolist(), table["names"][1].tolist()) == ([10, 11, 13], ["A", "B", "D"])
    pd.testing.assert_frame_equal(table.iloc[:, 2:], selector.candidates_.iloc[:, 2:])


@pytest.mark.parametrize("loss", ["hinge", "least_squares"])
def test_tuning_on_shared_kernels_is_tuning_cell_by_cell(select, monkeypatch, loss):
    found, merits = [], tuning._merits
    monkeypatch.setattr(tuning, "_merits", lambda *arguments: found.append(merits(*arguments)) or found[-1])
    apart = EvaluatorFactory("apart", lambda problem: CompiledEvaluator(problem))
    for evaluator in (simulator(), apart):
        select(evaluator=evaluator, bandwidth="auto", C="auto", folds=2, max_features=3, loss=loss)
    assert found[0].shape == (5, 4) and len(np.unique(found[0])) == 20
    np.testing.assert_allclose(found[:2], found[2:], atol=1e-12)
