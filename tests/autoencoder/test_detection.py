"""What the default encodings must catch, and how often they may be wrong."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import roc_auc_score

from qsift import QsiftError, QuantumAutoencoder
from qsift.autoencoder.fitting import fit_encoding
from qsift.autoencoder.threshold import threshold_at
from qsift.data.images.encode import ImageEncoder


def auc(model, normal, anomalous):
    labels = np.repeat([0, 1], [len(normal), len(anomalous)])
    return roc_auc_score(labels, model.anomaly_scores(np.concatenate([normal, anomalous])))


def guessed(rows):
    encoding = fit_encoding(rows, "auto", None, np.random.default_rng(0))
    return getattr(encoding, "columns", encoding.kind)


def test_zeros_are_told_from_all_other_digits(digits, image_model):
    assert image_model.scorer_.n_qubits == 6
    assert auc(image_model, digits[0][4000:], digits[1]) > 0.9995
    assert min(auc(image_model, digits[0][4000:], digits[digit]) for digit in range(2, 10)) > 0.98
    assert image_model.predict(np.stack([np.zeros(64), np.full(64, 255), -digits[0][0]])).tolist() == [-1] * 3


def test_images_are_recognised_with_their_width(digits, raw_digits):
    assert {guessed(rows[:100]) for rows in digits.values()} == {8}
    for shape in [(6, 10), (16, 12), (28, 28)]:
        assert guessed(ImageEncoder(shape, (28, 28)).transform(raw_digits[0][:200])) == shape[1]
    pixels, labels = load_digits(return_X_y=True)
    assert {guessed(pixels[labels == digit]) for digit in range(10)} == {8}


@pytest.mark.parametrize("width", [16, 36, 64, 100])
def test_tables_and_series_are_not_taken_for_images(width):
    rng = np.random.default_rng(0)
    noise = rng.random((300, width))
    assert {guessed(rows) for rows in (noise, noise[:8], noise + noise[:, :1], noise.cumsum(axis=1))} == {"table"}


def test_a_grid_of_unlike_units_is_a_table(digits):
    assert guessed(digits[0] * np.tile(np.logspace(0, 7, 8), 8)) == "table"


def test_a_stack_of_large_images(raw_digits):
    images, labels = raw_digits
    stack = ImageEncoder((16, 12), (28, 28)).transform(images[:3000]).reshape(-1, 16, 12)
    zeros, ones = stack[labels[:3000] == 0], stack[labels[:3000] == 1]
    model = QuantumAutoencoder(layers=12, epochs=2, random_state=0).fit(zeros[:300])
    assert (model.scorer_.n_qubits, model.scorer_.encoding.columns) == (8, 12)
    assert auc(model, zeros[300:], ones) > 0.99
    assert model.reconstruct(ones).shape == ones.shape


def test_a_table_row_is_caught_by_its_size_or_by_broken_relations(table, table_model):
    normal, center = table[2000:], np.median(table, axis=0)
    assert auc(table_model, normal, center + 5 * (normal - center)) > 0.97
    assert auc(table_model, normal, np.random.default_rng(0).permuted(normal, axis=0)) > 0.97
    assert np.mean(table_model.predict(normal) == -1) < 0.025


def test_anomalies_along_the_main_direction_of_a_real_table():
    rows, benign = load_breast_cancer(return_X_y=True)
    model = QuantumAutoencoder(random_state=0).fit(rows[benign == 1][::2])
    assert auc(model, rows[benign == 1][1::2], rows[benign == 0]) > 0.88


@pytest.mark.parametrize("value", [1e12, -1e12, 1e308])
def test_one_absurd_value_is_flagged_and_blamed(table, table_model, value):
    rows = np.where(np.eye(12), value, table[2000])
    assert (table_model.anomaly_scores(rows) > 0.95 * table_model.scorer_.trash_qubits).all()
    np.testing.assert_allclose(table_model.contributions(rows), np.eye(12), atol=1e-9)


def test_heavy_tails_constants_and_flags():
    rng = np.random.default_rng(0)
    rows = np.c_[
        rng.normal(size=(3000, 8)), rng.pareto(0.3, 3000), np.full(3000, 0.1), rng.random((3000, 2)) < [0.3, 0.003]
    ]
    rows[5, 0] = 1e12
    model = QuantumAutoencoder(random_state=0).fit(rows[:2000])
    normal = rows[2000:]
    assert auc(model, normal, normal + 8 * np.eye(12)[0]) > 0.9
    assert (model.predict(normal + 0.01 * np.eye(12)[9]) == -1).all()
    np.testing.assert_allclose(model.anomaly_scores(normal.astype("float32")), model.anomaly_scores(normal), atol=0.02)


def test_identical_rows_flag_nothing_but_a_change():
    model = QuantumAutoencoder(layers=2, random_state=0).fit(np.zeros((20, 2)))
    assert model.predict([[0, 0], [0, 1], [-3, 0]]).tolist() == [1, -1, -1]


def test_units_do_not_matter(table, digits):
    rng = np.random.default_rng(0)
    for rows in (table, digits[3]):
        states = [fit_encoding(r, "auto", None, rng).amplitudes(r) for r in (rows, rows / 256 - 0.5)]
        np.testing.assert_allclose(*states, atol=1e-6)


@given(
    arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 17)), elements=st.floats(-1e12, 1e12)),
    st.sampled_from(["auto", "image", "table", "amplitude"]),
)
def test_any_finite_rows_become_unit_vectors(rows, kind):
    encoding = fit_encoding(rows, kind, None, np.random.default_rng(0))
    states = encoding.amplitudes(np.vstack([rows, -1e6 * rows, 0 * rows]))
    np.testing.assert_allclose(np.linalg.norm(states, axis=1), 1)


@pytest.mark.parametrize(("count", "rate", "expected"), [(999, 0.01, 0.01), (150, 0.01, 1 / 151), (9, 0.01, 0.1)])
def test_the_threshold_keeps_its_rate(count, rate, expected):
    # For uniform scores the chance of exceeding t is 1 - t, and these are the expected order statistics.
    assert 1 - threshold_at(np.arange(count, 0, -1) / (count + 1), rate) == pytest.approx(expected)


def test_ties_with_the_threshold_are_not_flagged():
    assert threshold_at(np.full(500, 0.3), 0.1) > 0.3 + 1e-15


@pytest.mark.parametrize(("scores", "rate"), [([], 0.1), ([np.nan], 0.1), ([1.0], 0), ([1.0], 1)])
def test_a_threshold_needs_scores_and_a_rate(scores, rate):
    with pytest.raises(QsiftError):
        threshold_at(np.array(scores), rate)
