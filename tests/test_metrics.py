import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from qsift.curves import Curve
from qsift.evaluation.metrics import decision_metrics, intervals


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


@pytest.mark.parametrize(("rows", "gap", "prevalence"), [(300, 1, None), (4000, 1, 0.002), (4000, 4.5, None)])
def test_intervals_match_resampling_the_rows(rows, gap, prevalence, monkeypatch):
    monkeypatch.setattr("qsift.evaluation.metrics.RESAMPLES", 10_000)
    rng = np.random.default_rng(0)
    labels = rng.random(rows) < 0.3
    scores = rng.normal(size=rows) + gap * labels
    areas = []
    for _ in range(2000):
        drawn = np.concatenate([rng.choice(np.flatnonzero(kind), kind.sum()) for kind in (labels, ~labels)])
        curve = Curve.of(labels[drawn], scores[drawn], prevalence)
        areas.append((curve.roc_auc, curve.average_precision))
    expected = np.quantile(areas, [0.025, 0.975], axis=0).T
    found = intervals(Curve.of(labels, scores, prevalence), seed=0)
    assert (np.abs(found - expected) < 0.08 * np.diff(expected)).all()


def test_a_perfect_ranking_has_no_doubt():
    labels = np.arange(5000) >= 3000
    np.testing.assert_allclose(intervals(Curve.of(labels, np.arange(5000.0)), seed=0), 1, atol=1e-12)
