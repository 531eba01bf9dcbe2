import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from qsift.curves import Curve
from qsift.evaluation.comparison import Comparison, Method
from qsift.evaluation.intervals import Bootstrap, difference
from qsift.evaluation.metrics import decision_metrics


def sample(seed, rows, levels):
    rng = np.random.default_rng(seed)
    labels = np.r_[True, False, rng.random(rows) < 0.3]
    return labels, np.round((rng.normal(size=rows + 2) + labels) * levels)


@given(st.integers(0, 999), st.integers(0, 200), st.sampled_from([0, 1, 1000]), st.sampled_from([0.001, 0.5]))
def test_areas_and_decisions_match_scikit_learn_with_reweighted_classes(seed, rows, levels, prevalence):
    labels, scores = sample(seed, rows, levels)
    weights = np.where(labels, prevalence / labels.sum(), (1 - prevalence) / (~labels).sum())
    curve, flagged = Curve.of(labels, scores, prevalence), scores > 0
    decisions = decision_metrics(labels, flagged, prevalence)

    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert curve.average_precision == pytest.approx(
        metrics.average_precision_score(labels, scores, sample_weight=weights)
    )
    assert decisions["precision"] == pytest.approx(
        metrics.precision_score(labels, flagged, sample_weight=weights, zero_division=0)
    )
    assert decisions["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, flagged))


def test_each_threshold_gives_its_point_of_the_curve():
    labels, scores = sample(0, 300, 10)
    curve = Curve.of(labels, scores)
    flagged = scores >= curve.thresholds[:, None]
    np.testing.assert_allclose(curve.recall, flagged[:, labels].mean(axis=1))
    np.testing.assert_allclose(curve.false_positive_rate, flagged[:, ~labels].mean(axis=1))


def compared(labels, *scores, groups=None, prevalence=None):
    methods = {f"Method {number}": Method(each) for number, each in enumerate(scores)}
    rows = np.arange(len(labels))
    return Comparison(rows, labels, rows if groups is None else groups, prevalence, methods, 0)


@pytest.mark.parametrize(
    ("positives", "gap", "copies", "prevalence", "fooling"),
    [
        (5, 1, 1, None, 0),
        (5, 3, 1, None, 0),
        (10, 1, 8, None, 0),
        (30, 3, 1, 0.002, 0),  # each negative stands for 25
        (30, 4, 1, 0.002, 0.001),  # and half of the samples hold none of the rows that fool the second method
    ],
)
def test_intervals_cover_the_truth(positives, gap, copies, prevalence, fooling, monkeypatch):
    monkeypatch.setattr("qsift.evaluation.intervals.RESAMPLES", 200)
    rng = np.random.default_rng(0)

    def draw(scale):
        labels = np.arange(21 * positives * scale) < positives * scale
        scores = rng.normal(size=len(labels)) + gap * labels
        return labels, scores, scores + rng.normal(0, 0.7, len(labels)) + 10 * (rng.random(len(labels)) < fooling)

    labels, *scores = draw(1000)
    curves = [Curve.of(labels, each, prevalence) for each in scores]
    truth = np.array([[curve.roc_auc, curve.average_precision] for curve in curves])
    truth, covered = np.r_[truth[0], truth[0] - truth[1]], []
    for seed in range(100):
        labels, *scores = (np.repeat(values, copies) for values in draw(1))
        bootstrap = Bootstrap(labels, np.arange(len(labels)) // copies, seed)
        first, second = (bootstrap.resample(each, Curve.of(labels, each, prevalence)) for each in scores)
        low, high = np.vstack([first.interval, difference(first, second)]).T
        covered.append((low <= truth) & (truth <= high))
    assert np.mean(covered, axis=0).min() >= 0.88  # 95% less three standard errors of this simulation


def test_with_many_rows_an_interval_is_as_wide_as_resampling_them_gives():
    rng = np.random.default_rng(0)
    labels = rng.random(4000) < 0.3
    scores = rng.normal(size=4000) + labels
    drawn = rng.integers(0, 4000, (400, 4000))
    rival = scores + rng.normal(size=4000)
    curves = [[Curve.of(labels[rows], each[rows]) for each in (scores, rival)] for rows in drawn]
    row = compared(labels, scores, rival).table.iloc[1]
    for area in ("roc_auc", "average_precision"):
        ours, theirs = np.transpose([[getattr(curve, area) for curve in pair] for pair in curves])
        for column, values in ((area, theirs), (f"{area}_lead", ours - theirs)):
            assert row[f"{column}_high"] - row[f"{column}_low"] == pytest.approx(2 * 1.96 * values.std(), rel=0.2)


def test_too_few_positives_or_groups_get_no_interval_and_no_verdict():
    rows = np.arange(200)
    for comparison in (compared(rows < 4, -1.0 * rows), compared(rows < 40, -1.0 * rows, groups=rows // 10)):
        assert comparison.table["roc_auc"].item() == 1 and "roc_auc_low" not in comparison.table
        assert "too few" in comparison.verdict()


def test_a_perfect_ranking_of_a_few_groups_is_unsure_but_not_called_chance():
    groups = np.repeat(np.arange(7), [60, 30, 6, 6, 6, 6, 6])
    labels, noise = np.arange(120) % 2 == 0, np.random.default_rng(0).normal(size=120)
    perfect = compared(labels, 10 * labels + noise, groups=groups)
    assert perfect.table["roc_auc"].item() == 1 and perfect.table["roc_auc_low"].item() < 0.5
    assert perfect.verdict().startswith("Too few cases to be sure") and "only 7 separate" in perfect.verdict()
    assert compared(labels, noise, groups=groups).verdict().startswith("No better than chance")


def test_the_verdict_tells_a_lead_from_noise_and_from_chance():
    rng = np.random.default_rng(0)
    labels = np.arange(3000) < 600
    strong = rng.normal(size=3000) + 2 * labels
    weak = strong + rng.normal(0, 0.7, 3000)
    assert compared(labels, strong, weak).verdict().count("Ahead of") == 2
    assert compared(labels, weak, np.zeros(3000), strong).verdict().count("Behind") == 2
    assert compared(labels, strong, strong).verdict().count("No clear difference") == 2
    assert compared(labels, np.zeros(3000), weak).verdict().startswith("No better than chance")
    metrics = compared(labels, weak, strong).rival_metrics()
    assert metrics["baseline_method_1_roc_auc"] == Curve.of(labels, strong).roc_auc
