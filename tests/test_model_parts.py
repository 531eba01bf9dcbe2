"""The parts of a model that serve its later life: drift, fingerprints, operating points, probabilities and reasons."""

import json
from itertools import permutations
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from qsift import load_model
from qsift.data.split import TEST
from qsift.data.tables.inference import typed_frame
from qsift.evaluation.drift import compare
from qsift.models.fingerprints import Fingerprints
from qsift.models.operating import OperatingPoints
from qsift.models.probability import Calibration
from qsift.models.reasons import contributions_against, drivers
from qsift.models.reference import Profile, typical_row
from qsift.models.trees import TreeScorer

SEEDS = st.integers(0, 2**32 - 1)
COLUMNS = {
    "skewed": lambda rng, rows: rng.lognormal(3, 2, rows),
    "count": lambda rng, rows: rng.poisson(1, rows).astype(float),
    "flag": lambda rng, rows: (rng.random(rows) < 0.95).astype(float),
    "mostly zero": lambda rng, rows: rng.exponential(1, rows) * (rng.random(rows) < 0.03),
    "gaps": lambda rng, rows: np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows)),
}


def has_drifted(training, new):
    profile = Profile.of("number", training, np.ones(len(training)))
    return compare(profile, profile.count(new) / len(new), len(new))["drifted"]


@pytest.mark.parametrize("draw", COLUMNS.values(), ids=COLUMNS)
@given(seed=SEEDS, learnt=st.sampled_from([30, 300, 3000]), new=st.sampled_from([1, 10, 100, 3000]))
def test_rows_like_the_training_rows_raise_no_alarm_however_few(draw, seed, learnt, new):
    rng = np.random.default_rng(seed)
    assert not has_drifted(draw(rng, learnt), draw(rng, new))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("skewed", lambda values: values * 100),
        ("count", lambda values: values + 1),
        ("flag", lambda values: values * 0),
        ("flag", lambda values: values * 2),
        ("mostly zero", lambda values: values + 1),
        ("gaps", lambda values: np.nan_to_num(values)),
        ("skewed", lambda values: np.where(np.arange(len(values)) % 10, values, np.nan)),
    ],
)
def test_a_changed_column_is_noticed(name, change):
    rng = np.random.default_rng(0)
    assert has_drifted(COLUMNS[name](rng, 3000), change(COLUMNS[name](rng, 1000)))


@given(seed=SEEDS, scale=st.sampled_from([1e-9, 1, 1e12]))
def test_a_reference_holds_no_value_of_a_row(seed, scale):
    values = np.random.default_rng(seed).normal(size=201) * scale
    stored = [*Profile.of("number", values, np.ones(201)).edges, *typical_row(values[:, None])]
    assert not np.isin(stored, values).any()


def test_fingerprints_find_every_training_row_in_any_format_and_prove_nothing_of_one():
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 10**7, 9000), "s")
    table = pd.DataFrame({"when": when, "amount": rng.normal(size=9000), "shop": rng.choice(["a", "b"], 9000)})
    typed, schema = typed_frame(table)
    prints = Fingerprints.of(schema, typed[:3000], typed[3000:4000])
    matched = prints.matches(table.astype({"amount": "float32"}).astype(str))
    assert matched[:3000].all() and 0.04 < matched[4000:].mean() < 0.08
    assert prints.share_learnt(matched[4000:].sum(), 5000) == 0
    assert prints.share_learnt(matched[2000:].sum(), 7000) == pytest.approx(1 / 7, abs=0.02)


def test_fingerprints_do_not_confirm_a_guess_at_a_column_with_few_values():
    rng = np.random.default_rng(0)
    typed, schema = typed_frame(pd.DataFrame({"amount": rng.normal(size=3000), "age": rng.integers(18, 90, 3000)}))
    prints = Fingerprints.of(schema, typed[:2000], typed[2000:])
    assert prints.matches(typed[:2000].assign(age=17)).all()
    few_amounts = typed.assign(amount=rng.integers(0, 500, 3000))  # Alone, these do not tell the rows apart.
    assert Fingerprints.of(schema, few_amounts[:2000], few_amounts[2000:]).schema.names == ("amount", "age")


def test_new_rows_that_equal_training_rows_by_chance_are_no_overlap():
    typed, schema = typed_frame(pd.DataFrame(np.random.default_rng(0).integers(0, 5, (6000, 5))))
    prints = Fingerprints.of(schema, typed[:2000], typed[2000:3000])
    assert prints.share_learnt(prints.matches(typed[3000:]).sum(), 3000) == 0


@given(seed=SEEDS, decimals=st.sampled_from([0, 8]), rate=st.floats(0.001, 0.9))
def test_a_rate_is_met_as_closely_as_ties_allow(seed, decimals, rate):
    rng = np.random.default_rng(seed)
    labels = np.arange(2000) < 400
    scores = (rng.normal(size=2000) + 2 * labels).round(decimals)
    points = OperatingPoints.of(scores, labels, 0.01, 0.3, {})
    for threshold, weight in ((points.at_alert_rate(rate), 0.01), (points.at_false_positive_rate(rate), 0)):
        flagged = scores > threshold
        met = weight * flagged[labels].mean() + (1 - weight) * flagged[~labels].mean()
        assert met <= rate + 1e-9 and (decimals == 0 or met > 0.96 * rate - 0.001)


def test_the_cheapest_threshold_is_nearly_that_of_trying_all():
    rng = np.random.default_rng(0)
    labels = rng.random(20_000) < 0.03
    scores, amounts = rng.normal(size=20_000) + 2 * labels, rng.lognormal(4, 1, 20_000)
    points = OperatingPoints.of(scores, labels, None, 0.0, {"amount": amounts[labels]})

    def cost(threshold):
        return 5 * np.sum(scores > threshold) + (10 + amounts[labels & (scores <= threshold)]).sum()

    assert cost(points.at_least_cost(5, 10, "amount")) < 1.02 * min(map(cost, np.linspace(-1, 4, 500)))


def test_probabilities_are_those_of_the_true_prevalence_and_not_of_the_sample():
    rng = np.random.default_rng(0)
    labels = np.arange(20_000) < 10_000
    fitted = Calibration.fit(rng.normal(size=20_000) + 2 * labels, labels, 0.01)
    assert (fitted.slope, fitted.intercept) == pytest.approx((2, np.log(0.01 / 0.99) - 2), abs=0.15)


def test_reasons_are_shapley_values_where_columns_act_in_pairs():
    def scores(X):
        return 3 * X[:, 0] + X[:, 1] * X[:, 2] - X[:, 3]

    typical, row, exact = np.array([0.0, 1, 1, 0]), np.array([1.0, 2, 4, 5]), np.zeros(4)
    for order in permutations(range(4)):
        path = np.array([np.where(np.isin(range(4), order[:count]), row, typical) for count in range(5)])
        exact[list(order)] += np.diff(scores(path)) / 24
    found = contributions_against(typical, scores, np.arange(4), np.array([row, typical]))
    np.testing.assert_allclose(found[0], exact)
    assert np.column_stack(list(drivers(found, "abcd").values())).tolist() == [["c", "a", "b"], [None] * 3]


def test_stored_trees_score_as_xgboost_does_and_hold_no_training_value():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=600), rng.integers(0, 4, 600), rng.lognormal(20, 3, 600)])
    fitted = XGBClassifier(n_estimators=20, n_jobs=1).fit(X, X[:, 0] * X[:, 1] + rng.normal(size=600) > 1)
    trees = TreeScorer.from_xgboost(fitted, X)
    np.testing.assert_allclose(trees.scores(X), fitted.predict(X, output_margin=True), atol=1e-4)
    assert not np.isin(trees.cut, np.r_[X, X.astype(np.float32)]).any()


def test_a_run_ships_the_mixed_model_and_counts_amounts_that_are_no_feature(qsift, quick, claims):
    losses = pd.Series(np.arange(900) * 7.5)
    pd.read_csv(claims, dtype=str).assign(loss=losses.map("${:,.2f}".format)).to_csv("losses.csv", index=False)
    data = "dataset.path=losses.csv dataset.drop=[loss] decision.cost.amount=loss"
    out = qsift(f"{quick['select']} {data} baselines=true ship=mixed register=mixed output=out").out
    metrics, model = json.loads(Path("out/metrics.json").read_text()), load_model("models:/mixed/1")
    rows = pd.read_csv(claims)[model.origin.parts == TEST]
    result = mlflow.pyfunc.load_model("models:/mixed/1").predict(rows, params={"explain": True})
    fraud = rows["Fraud"] == "yes"
    assert roc_auc_score(fraud, result["score"]) == pytest.approx(metrics["test_roc_auc"]) and "stacked. The" in out
    lost = losses[rows.index[fraud]]
    assert metrics["test_value_caught"] == pytest.approx(lost[result["is_anomaly"][fraud]].sum() / lost.sum())
    trees = model.scorer.trees.scores(model.encode(rows)[0])
    assert roc_auc_score(fraud, trees) == pytest.approx(metrics["baseline_xgboost_roc_auc"], abs=0.01)
    assert result["driver"][fraud].isin(["amount", "hour"]).mean() > 0.8
