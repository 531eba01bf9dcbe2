import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from qsift.config.selection import KPIS
from qsift.selection.kpis import Criteria

values = st.lists(st.integers(-4, 4).map(float) | st.floats(-4, 4, width=16), min_size=1, max_size=30).map(np.array)


def reference(positives, negatives, prevalence, rate, cut=0):
    scores, labels = np.r_[positives, negatives], np.arange(len(positives) + len(negatives)) < len(positives)
    weighted = {"sample_weight": np.where(labels, prevalence / len(positives), (1 - prevalence) / len(negatives))}
    fpr, tpr, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    return {
        "average_precision": metrics.average_precision_score(labels, scores, **weighted),
        "roc_auc": metrics.roc_auc_score(labels, scores),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, scores > cut),
        "accuracy": metrics.accuracy_score(labels, scores > cut, **weighted),
        "precision": metrics.precision_score(labels, scores > cut, zero_division=0, **weighted),
        "recall": metrics.recall_score(labels, scores > cut),
        "f1": metrics.f1_score(labels, scores > cut, **weighted),
        "recall_at_fpr": tpr[fpr <= rate].max(),
    }


@given(values, values, st.sampled_from([0.0017, 0.5, 0.9]), st.sampled_from([0.01, 0.25]))
def test_kpis_match_scikit_learn(positives, negatives, prevalence, rate):
    (row,) = Criteria("f1", prevalence, rate).table(positives[None], negatives[None])
    assert dict(zip(KPIS, row, strict=True)) == pytest.approx(reference(positives, negatives, prevalence, rate))


def test_a_failed_fit_has_no_kpis():
    table = Criteria("f1", 0.5, 0.1).table(np.array([[1, 2], [np.nan, np.nan]]), np.array([[0], [np.nan]]))
    assert np.isfinite(table[0]).all() and np.isnan(table[1]).all()


@pytest.mark.parametrize(
    ("kpi", "judged_by"), [("average_precision", "f1"), ("roc_auc", "balanced_accuracy"), ("accuracy", "accuracy")]
)
def test_the_threshold_is_the_best_cut(kpi, judged_by):
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(2, 1, 15).round(), rng.normal(0, 1, 60).round()
    cut = Criteria(kpi, 0.05, 0.1).threshold(np.r_[positives, negatives], np.arange(75) < 15)
    merits = [reference(positives, negatives, 0.05, 0.1, other)[judged_by] for other in [cut, *range(-4, 6)]]
    assert merits[0] == pytest.approx(max(merits))


def test_the_threshold_keeps_to_the_false_positive_rate():
    scores, labels = np.arange(14.0), np.array([0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1], bool)
    assert Criteria("recall_at_fpr", 0.5, 0.1).threshold(scores, labels) == 10.5
