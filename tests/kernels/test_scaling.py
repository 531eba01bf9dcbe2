import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from qsift import QuantumKernelSVC
from qsift.kernels.scaling import Scaling


@given(st.integers(0, 999), st.integers(4, 300), st.sampled_from([0, 3]))
def test_adaptive_scaling_keeps_the_order_and_the_range(seed, rows, digits):
    rng = np.random.default_rng(seed)
    X, positive = rng.standard_cauchy((rows, 2)).round(digits), np.arange(rows) < max(1, rows * rng.random() / 2)
    scaling = Scaling.fit_to_store(X, positive, "adaptive", rng.uniform(0.1, 30, rows))
    unit = scaling.unit(np.sort(np.vstack([X, [[-1e300, -1e300], [1e300, 1e300]]]), axis=0))
    assert (np.diff(unit, axis=0) >= -1e-12).all() and unit.min() >= 0 and unit.max() <= 1 + 1e-12


def test_a_step_in_the_risk_gets_room_and_noise_does_not():
    rng = np.random.default_rng(0)
    X = rng.exponential(200, (4000, 2))
    positive = rng.random(4000) < np.where(X[:, 0] < 10, 0.7, 0.1)
    room = np.diff(Scaling.fit(X, positive, "adaptive").unit(np.array([[5.0, 5], [20, 20]])), axis=0)[0]
    assert room[0] > 0.3 and room[1] < 0.15


@pytest.mark.parametrize("method", ["robust", "adaptive"])
def test_a_weight_counts_as_that_many_rows(method):
    rng = np.random.default_rng(0)
    X, positive, counts = rng.lognormal(size=(80, 3)), np.arange(80) < 20, rng.integers(1, 5, 80)
    repeated = Scaling.fit(X.repeat(counts, axis=0), positive.repeat(counts), method)
    np.testing.assert_allclose(Scaling.fit(X, positive, method, counts).unit(X), repeated.unit(X), atol=1e-9)


@pytest.mark.parametrize("method", ["robust", "adaptive"])
def test_a_stored_scaling_gives_no_rows_value_away(method):
    X = np.random.default_rng(0).lognormal(5, 1, (51, 2))
    scaling = QuantumKernelSVC(scaling=method).fit(X, np.arange(51) < 15).scorer_.scaling
    offsets = [0, 0.2, -0.2, np.sinh(scaling.low), np.sinh(scaling.high)]
    for offset in offsets:
        assert not np.isclose(X, scaling.centre + scaling.spread * offset, rtol=1e-7).any()


@pytest.mark.parametrize("loss", ["hinge", "least_squares", "logistic"])
def test_a_more_extreme_value_does_not_score_as_safe(loss):
    """The risk rises with the amount, and few training rows have a large one."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(3, 1.2, 2000), rng.normal(size=(2000, 2))]
    y = rng.random(2000) < expit(2.5 * np.log(X[:, 0]) - 14)
    model = QuantumKernelSVC(loss=loss, bandwidth=0.7, C=10, class_weight="balanced").fit(X, y)
    scores = model.decision_function([[amount, 0, 0] for amount in (20, 200, 1e3, 1e4, 1e6, 1e300)])
    assert scores[0] < 0 and (scores[1:] > 0.5).all()
