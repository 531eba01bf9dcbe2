import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from qsift import QsiftError, QuantumFeatureSelector, QuantumKernelSVC
from qsift.config.selection import KPIS, FeatureMapConfig, SelectionConfig, estimator_arguments
from qsift.files import PROJECT_ROOT
from qsift.selection.evaluators import CompiledEvaluator, EvaluatorFactory, KernelEvaluator, simulator
from qsift.selection.families import GRIDS
from qsift.selection.folds import places
from qsift.selection.sampling import draw, draw_weighted


@parametrize_with_checks([QuantumFeatureSelector(max_features=3, start_size=1, resamples=0, n_jobs=1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_a_grid_search(planted):
    selector = QuantumFeatureSelector(start_size=2, train_rows=200, bandwidth=0.7, C=3, resamples=0, random_state=0)
    pipeline = Pipeline([("select", selector), ("classify", QuantumKernelSVC())]).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"select__max_features": [1, 3]}, cv=2, scoring="roc_auc").fit(*planted)
    assert search.best_estimator_["classify"].feature_names_in_.tolist() == ["b", "e", "g"]
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("circuit", ["z", "zz", "pauli"])
def test_the_yaml_defaults_are_the_estimators(circuit):
    def read(name):
        return OmegaConf.to_container(OmegaConf.load(PROJECT_ROOT / "conf" / f"{name}.yaml"))

    sections = FeatureMapConfig(**read(f"circuit/{circuit}")), SelectionConfig(**read("selection/default"))
    defaults = QuantumFeatureSelector(feature_map=circuit, drop_identifiers=False).get_params()
    assert QuantumFeatureSelector(**estimator_arguments(*sections)).get_params() == defaults


@pytest.mark.parametrize("kpi", KPIS)
def test_every_kpi_can_rank(select, kpi):
    selector = select(scoring=kpi, max_features=3)
    assert selector.steps_["kpi"][0] == pytest.approx(selector.candidates_[kpi].max())


def test_prevalence_moves_precision_and_not_roc_auc(select):
    usual, rare = (select(max_features=3, fit=fit).candidates_ for fit in ({}, {"prevalence": 0.001}))
    assert (rare["average_precision"] < usual["average_precision"]).all()
    np.testing.assert_allclose(rare["roc_auc"], usual["roc_auc"], atol=1e-3)


def test_class_weights_reach_the_candidates_and_the_winner(select):
    plain, weighted = select(max_features=3), select(max_features=3, class_weight={True: 10})
    assert weighted.candidates_["recall"].mean() > plain.candidates_["recall"].mean() + 0.2
    assert weighted.validation_scores_.mean() > plain.validation_scores_.mean()


def test_row_weights_reach_the_candidates_and_the_winner(select):
    """Column 0 decides the label in half of the rows and column 1 in the others, so the weights decide between them."""
    X = np.random.default_rng(0).normal(size=(800, 2))
    follows = np.arange(800) % 2
    y = X[np.arange(800), follows] > 0
    for column in (0, 1):
        selector = select(X, y, {"row_weights": np.where(follows == column, 100, 1)})
        assert roc_auc_score(X[:, column] > 0, selector.score_rows(X)) > 0.97


def test_selected_text_feeds_a_classifier_in_a_pipeline(planted):
    X, y = planted
    rng = np.random.default_rng(0)
    table = X[["a", "c"]].assign(shop=np.where(y ^ (rng.random(600) < 0.1), "online", "till"))
    table["a"] = table["a"].mask(rng.random(600) < 0.1)
    selector = QuantumFeatureSelector(bandwidth=1, C=3, resamples=0, random_state=0, min_features=None)
    for output in ("default", "pandas"):
        pipeline = Pipeline([("select", selector), ("classify", QuantumKernelSVC())]).set_output(transform=output)
        assert pipeline.fit(table[:400], y[:400]).score(table[400:], y[400:]) > 0.8
    assert selector.transform(table).columns.tolist() == ["a", "c", "shop"]


def test_a_repeating_id_is_a_category(select):
    rng = np.random.default_rng(0)
    merchant = rng.integers(0, 60, 3000)
    table = pd.DataFrame({"amount": rng.normal(size=3000), "merchant_id": [f"M{number}" for number in merchant]})
    y = rng.random(3000) < np.where(merchant % 5 == 0, 0.25, 0.08)
    assert select(table, y, max_features=1).get_feature_names_out().tolist() == ["merchant_id"]


def test_text_dates_and_gaps_are_features(select, planted):
    X, y = planted
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "noise": X["a"],
            "shop": np.where(y ^ (rng.random(600) < 0.2), "online", "till"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((50 * y + 30 * X["c"]).round(), "D"),
            "amount": (10 ** (3 * y + 2 * X["d"])).mask(rng.random(600) < 0.01),
        }
    )
    selector = select(table, np.where(y, "yes", "no"), max_features=3)
    assert selector.encoder_.names == ("shop", "day", "amount")
    assert selector.transform(table).shape == (600, 3)
    assert roc_auc_score(y, selector.score_rows(table)) > 0.93


def test_a_column_has_one_type_in_all_folds(select, planted):
    X, y = planted
    table = X[["b", "e"]].assign(g=["pending", *X["g"].round(3).astype(str)[1:]])
    with pytest.warns(UserWarning, match='"g" holds numbers') as caught:
        selector = select(table, y, folds=4)
    assert len(caught) == 1
    assert selector.encoder_.kinds == ("number",) * 3
    assert roc_auc_score(y, selector.score_rows(table)) > 0.9


def test_row_numbers_are_left_out_unless_asked_for(select, planted):
    X, y = (part[np.argsort(planted[1])] for part in (planted[0].to_numpy(), planted[1]))
    table = pd.DataFrame(X).add_prefix("v").assign(line=range(600), policy=[f"P-{row}" for row in range(600)])
    with pytest.warns(UserWarning, match='"line", "policy"'):
        selector = select(table, y, max_features=3)
    assert selector.identifier_features_.tolist() == [8, 9]
    assert selector.selected_.tolist() == [1, 4, 6]
    assert select(table, y, drop_identifiers=False).get_support()[8]


def test_an_excluded_column_has_no_influence(select):
    X, y = np.random.default_rng(0).normal(size=(3000, 4)), np.arange(3000) < 100
    first, second = (select(np.c_[X, last], y, exclude=[4]).candidates_ for last in (np.arange(3000), np.ones(3000)))
    pd.testing.assert_frame_equal(first, second)


def problem_of(select, *data, **arguments):
    seen = []
    select(*data, evaluator=EvaluatorFactory("spy", lambda p: seen.append(p) or CompiledEvaluator(p)), **arguments)
    return seen[0]


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from(["soft", "hard", "random", "balanced"]))
def test_validation_rows_change_nothing_that_is_fitted(select, seed, undersampling):
    rng = np.random.default_rng(seed)

    def table(rows, scale):
        numbers = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, scale, rows))
        return pd.DataFrame({"n": numbers, "t": rng.choice(list("pqrs"), rows)}), rng.permutation(rows) < rows / 8

    X, y = table(400, 1)
    fits = [dict(zip(("X_val", "y_val"), table(rows, scale), strict=True)) for rows, scale in [(40, 1), (64, 1e9)]]
    arguments = {"undersampling": undersampling, "folds": 1, "min_features": None}
    first, second = (problem_of(select, X, y, fit, **arguments).folds[0] for fit in fits)
    np.testing.assert_array_equal(first.train, second.train)
    one, other = (select(X, y, fit, **arguments) for fit in fits)
    if one.refitted_ == other.refitted_:  # They do choose between the refit and the search's own fit.
        np.testing.assert_array_equal(one.scorer_.observable, other.scorer_.observable)


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize("groups", [None, np.arange(600)])
def test_duplicates_never_straddle_a_split(select, planted, folds, groups):
    X, y = np.tile(planted[0][:200], (3, 1)), np.tile(planted[1][:200], 3)
    problem = problem_of(select, X, y, {"groups": groups}, folds=folds, train_rows=600)
    assert len(problem.folds) == folds
    for fold in problem.folds:
        assert not set(map(bytes, fold.train)) & set(map(bytes, fold.validation))


@given(st.integers(0, 99), st.sampled_from([0.05, 0.5, 0.9]))
def test_splits_are_stratified_and_keep_groups_whole(seed, share):
    rng = np.random.default_rng(seed)
    groups, labels = rng.integers(0, 700, 1000), rng.random(1000) < share
    place = places(labels, groups, rng)
    assert (pd.Series(place).groupby(groups).nunique() == 1).all()
    assert [(place[rows] < 0.25).mean() for rows in (labels, ~labels)] == pytest.approx([0.25, 0.25], abs=0.06)


def test_undersampling_keeps_the_rare_class_and_its_lookalikes():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(5000, 4)), np.arange(5000) < 50
    X[:60, 2] += 8
    kept = {method: draw(X, labels, 300, method, rng) for method in ("hard", "random", "balanced")}
    assert [len(set(rows)) for rows in kept.values()] == [300, 300, 100]
    assert all(labels[rows].sum() == 50 for rows in kept.values())
    assert set(range(50, 60)) <= set(kept["hard"]) and not set(range(50, 60)) <= set(kept["random"])


@pytest.mark.parametrize("method", ["soft", "random"])
def test_weighted_rows_stand_for_all_rows(method):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(20_000, 2)), np.arange(20_000) < 100
    X[labels, 0] += 3
    kept, weights = draw_weighted(X, labels, 2000, method, rng)
    assert len(kept) <= 2001 and (weights[labels[kept]] == 1).all() and labels[kept].sum() == 100
    assert weights.sum() == pytest.approx(20_000, rel=0.05)
    assert np.average(X[kept], axis=0, weights=weights) == pytest.approx(X.mean(axis=0), abs=0.12)
    assert (set(np.flatnonzero(X[:, 0] > 2.5)) <= set(kept)) == (method == "soft")


def test_random_labels_score_at_chance_on_unseen_rows(select):
    inside, outside = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = pd.DataFrame(rng.normal(size=(900, 7))), rng.random(900) < 0.3
        X[7] = [f"shop {number}" for number in rng.integers(0, 30, 900)]
        selector = select(X[:300], y[:300], scoring="roc_auc", random_state=seed)
        inside.append(selector.steps_["kpi"].max())
        outside.append(roc_auc_score(y[300:], selector.score_rows(X[300:])))
    assert np.mean(inside) > 0.55  # Selecting flatters the validation rows, hence the test rows.
    assert np.mean(outside) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("gain", "expected"), [(0.3, (2.0, 0.3)), (0.01, tuple(choices[0] for choices in GRIDS["hinge"]))]
)
def test_tuning_follows_a_clear_gain_and_ignores_a_lucky_one(select, gain, expected):
    def build(problem):
        return lambda sets: np.full((len(sets), len(KPIS)), 0.5 + gain * ((problem.bandwidth, problem.C) == (2, 0.3)))

    selector = select(evaluator=EvaluatorFactory("peaked", build), loss="hinge", bandwidth="auto", C="auto")
    assert (selector.bandwidth_, selector.C_) == expected


def test_naming_the_default_evaluator_changes_nothing(select):
    automatic = {"folds": "auto", "bandwidth": "auto", "C": "auto", "max_features": 3}
    implied, named = select(**automatic), select(**automatic, evaluator=simulator())
    pd.testing.assert_frame_equal(implied.candidates_, named.candidates_, check_exact=True)
    np.testing.assert_array_equal(implied.validation_scores_, named.validation_scores_)


@pytest.mark.parametrize("loss", ["auto", "hinge", "logistic"])
def test_the_kernel_that_is_searched_with_is_the_winners(select, loss):
    """The label turns too fast in one column for the ZZ map, but not for a narrow Gaussian."""
    X = np.random.default_rng(0).random((900, 3))
    y = np.sin(30 * X[:, 1]) > 0

    def narrow(train, validation):
        return rbf_kernel(train, gamma=500), rbf_kernel(validation, train, gamma=500)

    own = EvaluatorFactory("narrow", lambda problem: KernelEvaluator(problem, narrow))
    selector = select(X[:600], y[:600], evaluator=own, start_size=1, max_features=1, loss=loss, C=10)
    assert selector.selected_.tolist() == [1]
    assert roc_auc_score(y[600:], selector.score_rows(X[600:])) > 0.95
    frame = pd.DataFrame(X[:, [1]], columns=["x"])
    rival = selector.rival_scores(frame[:400], y[:400], frame[400:600], y[400:600], frame[600:], None)
    assert roc_auc_score(y[600:], rival) > 0.95


@pytest.mark.parametrize(("rows", "positives", "folds"), [(400, 100, 4), (400, 3, 1), (5000, 2400, 1)])
def test_few_positives_are_cross_validated(rows, positives, folds):
    X, y = np.random.default_rng(0).random((rows, 2)), np.arange(rows) < positives
    assert QuantumFeatureSelector(bandwidth=1, C=1).plan(X, y).folds == folds


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scoring": "rocauc"}, 'Did you mean "roc_auc"'),
        ({"max_features": 0}, "^max_features: 0"),
        ({"train_rows": 1.5}, "^train_rows"),
        ({"bandwidth": "wide"}, "^bandwidth"),
        ({"loss": "logit"}, "^loss"),
        ({"strategy": "floting"}, 'Did you mean "floating"'),
        ({"class_weight": -1}, "^class_weight"),
        ({"shortlist": 0}, "^shortlist"),
        ({"fit": {"row_weights": np.full(600, -1)}}, "^row_weights"),
        ({"undersampling": "none"}, "^undersampling"),
        ({"validation_size": 1}, "^validation_size"),
        ({"include": ["zebra"]}, "^include"),
        ({"exclude": [8]}, "from 0 to 7"),
        ({"include": ["a"], "exclude": [0]}, "excluded too"),
        ({"include": [0, 1, 2, 3, 4]}, "max_features is 4"),
        ({"y": np.zeros(600)}, "1 class"),
        ({"y": np.arange(600) < 1}, "would not hold both classes"),
        ({"y": np.arange(600) < 4, "folds": 5}, "fewer folds"),
        ({"fit": {"prevalence": 0}}, "^prevalence"),
        ({"fit": {"groups": [1, 2]}}, "^groups"),
        ({"fit": {"y_val": [0, 1]}}, "both or neither"),
    ],
)
def test_bad_input_is_named(select, arguments, message):
    with pytest.raises(QsiftError, match=message):
        select(**arguments)
