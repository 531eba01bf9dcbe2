import numpy as np
import pytest

from qsift import QsiftError
from qsift.autoencoder.threshold import threshold_at


@pytest.mark.parametrize(("count", "rate", "expected"), [(999, 0.01, 0.01), (150, 0.01, 1 / 151), (9, 0.1, 0.1)])
def test_the_threshold_keeps_its_rate(count, rate, expected):
    # For uniform scores the chance of exceeding t is 1 - t, and these are the expected order statistics.
    assert 1 - threshold_at(np.arange(count, 0, -1) / (count + 1), rate) == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 4, 9, 30])
def test_few_scores_keep_the_rate_of_an_exponential_tail(count):
    samples = np.random.default_rng(0).exponential(size=(4000, count)) ** 2
    rates = np.exp(-np.sqrt([threshold_at(scores, 0.01) for scores in samples]))
    assert rates.mean() == pytest.approx(0.01, abs=0.003)


def test_extrapolation_stops_at_the_ceiling_but_never_below_a_score():
    assert threshold_at(np.array([0.1, 0.5]), 0.01, 0.9) == pytest.approx(0.9)
    assert threshold_at(np.array([0.1, 1.5]), 0.01, 0.9) == pytest.approx(1.5)


@pytest.mark.parametrize("count", [5, 500])
def test_ties_with_the_threshold_are_not_flagged(count):
    assert 0.3 + 1e-15 < threshold_at(np.full(count, 0.3), 0.1) < 0.3001


@pytest.mark.parametrize(("scores", "rate"), [([], 0.1), ([np.nan], 0.1), ([1.0], 0), ([1.0], 1)])
def test_a_threshold_needs_scores_and_a_rate(scores, rate):
    with pytest.raises(QsiftError):
        threshold_at(np.array(scores), rate)
