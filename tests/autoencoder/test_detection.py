"""What the default encodings must catch, and how often they may be wrong."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import roc_auc_score

from qsift import QuantumAutoencoder
from qsift.autoencoder.fitting import fit_encoding
from qsift.data.images.encode import ImageEncoder


def auc(model, normal, anomalous):
    labels = np.repeat([0, 1], [len(normal), len(anomalous)])
    return roc_auc_score(labels, model.anomaly_scores(np.concatenate([normal, anomalous])))


def guessed(rows):
    encoding = fit_encoding(rows, "auto", np.random.default_rng(0), prototypes=0)
    return getattr(encoding, "columns", encoding.kind)


def test_zeros_are_told_from_all_other_digits(digits, image_model):
    assert image_model.scorer_.n_qubits == 6
    assert auc(image_model, digits[0][4000:], digits[1]) > 0.998
    assert min(auc(image_model, digits[0][4000:], digits[digit]) for digit in range(2, 10)) > 0.98
    assert image_model.predict(np.stack([np.zeros(64), np.full(64, 255), -digits[0][0]])).tolist() == [-1] * 3


def test_images_are_recognised_with_their_width(digits, raw_digits):
    assert {guessed(rows[:100]) for rows in digits.values()} == {8}
    for shape in [(10, 10), (28, 28)]:
        assert guessed(ImageEncoder(shape, (28, 28)).transform(raw_digits[0][:200])) == shape[1]
    pixels, labels = load_digits(return_X_y=True)
    assert {guessed(pixels[labels == digit]) for digit in range(10)} == {8}


@pytest.mark.parametrize("width", [16, 36, 64, 100])
def test_tables_and_series_are_not_taken_for_images(width):
    rng = np.random.default_rng(0)
    noise = rng.random((300, width))
    assert {guessed(rows) for rows in (noise, noise[:8], noise + noise[:, :1], noise.cumsum(axis=1))} == {"table"}


@pytest.mark.parametrize("shape", [(4, 4), (6, 6), (9, 4), (12, 7)])
def test_a_small_or_oblong_grid_of_columns_is_a_table(raw_digits, shape):
    assert guessed(ImageEncoder(shape, (28, 28)).transform(raw_digits[0][:200])) == "table"


def test_a_grid_of_unlike_units_is_a_table(digits):
    assert guessed(digits[0] * np.tile(np.logspace(0, 7, 8), 8)) == "table"


def test_a_stack_of_large_images(raw_digits):
    images, labels = raw_digits
    stack = ImageEncoder((16, 12), (28, 28)).transform(images[:3000]).reshape(-1, 16, 12)
    zeros, ones = stack[labels[:3000] == 0], stack[labels[:3000] == 1]
    model = QuantumAutoencoder(epochs=2, random_state=0).fit(zeros[:300])
    assert (model.scorer_.n_qubits, model.scorer_.encoding.pixels.columns) == (6, 12)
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
def test_one_absurd_value_is_flagged_and_named(table, table_model, median_model, value):
    rows = np.where(np.eye(12), value, table[2000])
    assert (table_model.predict(rows) == -1).all()
    assert (table_model.contributions(rows).diagonal() > 0.8).all()
    assert (median_model.anomaly_scores(rows) > 0.95 * median_model.scorer_.trash_qubits).all()
    np.testing.assert_allclose(median_model.contributions(rows), np.eye(12), atol=1e-9)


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
    for rows in (table, digits[3]):
        states = [fit_encoding(r, "auto", np.random.default_rng(0)).amplitudes(r) for r in (rows, rows / 256 - 0.5)]
        np.testing.assert_allclose(*states, atol=1e-6)


@given(
    arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 17)), elements=st.floats(-1e12, 1e12)),
    st.sampled_from(["auto", "image", "table", "amplitude"]),
    st.sampled_from([0, 512]),
)
def test_any_finite_rows_become_unit_vectors(rows, kind, prototypes):
    encoding = fit_encoding(rows, kind, np.random.default_rng(0), prototypes=prototypes)
    states = encoding.amplitudes(np.vstack([rows, -1e6 * rows, 0 * rows]))
    np.testing.assert_allclose(np.linalg.norm(states, axis=1), 1)


def quick(**arguments):
    return QuantumAutoencoder(epochs=2, random_state=0, **arguments)


def test_rows_between_several_kinds_of_normal_row_are_flagged():
    rng = np.random.default_rng(0)
    kinds = 12 * np.vstack([np.eye(4), -np.eye(4)])
    normal = kinds[rng.integers(8, size=3000)] + rng.normal(size=(3000, 4))
    between = np.vstack([(kinds[:4] + kinds[1:5]) / 2, np.zeros(4)])
    model = quick().fit(normal[:2000])
    assert (model.predict(between) == -1).all()
    assert np.mean(model.predict(normal[2000:]) == -1) < 0.04


def test_no_direction_is_blind(table, table_model):
    directions = np.vstack([np.random.default_rng(0).normal(size=(500, 12)), np.eye(12)])
    main = np.linalg.svd((table - table.mean(axis=0)) / table.std(axis=0), full_matrices=False)[2]
    directions = np.vstack([directions, main, -main]) * table.std(axis=0)
    sizes = [0.5, 2, 8, 32, 1e3, 1e6, 1e30]
    flagged = np.array([table_model.predict(table.mean(axis=0) + size * directions) == -1 for size in sizes])
    assert (flagged[1:] >= flagged[:-1]).all()
    assert flagged[3].all()


def test_anomalies_among_the_training_rows_are_not_learnt():
    rng = np.random.default_rng(0)
    model = quick().fit(rng.normal(size=(2000, 6)) + 4 * (rng.random((2000, 1)) < 0.05))
    assert auc(model, rng.normal(size=(500, 6)), rng.normal(size=(500, 6)) + 4) > 0.97


def test_mostly_equal_rows_keep_the_rate():
    rng = np.random.default_rng(0)
    rows = rng.lognormal(3, 1, (15_000, 4)) * (rng.random((15_000, 1)) < 0.3)
    assert 0.002 < np.mean(quick().fit(rows[:5000]).predict(rows[5000:]) == -1) < 0.025


def test_a_small_training_set_keeps_the_rate_and_still_flags(table):
    models = [quick().fit(rows) for rows in np.split(table[:400], 10)]
    assert np.mean([model.predict(table[1000:]) == -1 for model in models]) < 0.04
    assert all(model.predict(1e3 * table[:1]) == -1 for model in models)


@pytest.mark.parametrize("prototypes", [0, 512])
def test_trash_qubits_change_no_amplitude(table, prototypes):
    models = [quick(layers=2, prototypes=prototypes, trash_qubits=trash).fit(table[:300]) for trash in (2, 4)]
    np.testing.assert_array_equal(*(model.scorer_.states(table[:300]) for model in models))


def test_validation_anomalies_choose_the_encoding():
    rng = np.random.default_rng(0)
    normal, labels = rng.normal(size=(3000, 12)), np.arange(1040) >= 1000
    two_kinds = normal + 10 * rng.choice([-1, 1], (3000, 1))
    validation = np.vstack([two_kinds[2000:], normal[:40]])
    model = quick(layers=2).fit(two_kinds[:2000], X_val=validation, y_val=labels)
    assert (model.scorer_.encoding.kind, len(model.encodings_tried_)) == ("local_table", 2)

    # As with card payments: normal rows are often far out in one column, and anomalies a little in all.
    spiky = normal * np.where(rng.random(normal.shape) < 0.008, 40, 1)
    train, validation = spiky[:2000], np.vstack([spiky[2000:], 4 * rng.choice([-1, 1], (40, 12))])
    chosen = quick(layers=2).fit(train, X_val=validation, y_val=labels)
    asked = quick(layers=2, prototypes=0).fit(train, X_val=validation[:1000])
    np.testing.assert_array_equal(chosen.anomaly_scores(validation), asked.anomaly_scores(validation))
    assert chosen.threshold_ == asked.threshold_
    assert not quick(layers=2).fit(train, X_val=validation[:1009], y_val=labels[:1009]).encodings_tried_
