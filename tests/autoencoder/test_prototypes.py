import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from qsift.autoencoder.encodings.prototypes import Prototypes, fit_prototypes
from qsift.autoencoder.fitting import fit_encoding, qubits_needed


@pytest.mark.parametrize("count", [1, 6, 7, 300])
def test_a_local_centre_is_shepards_weighted_mean(count):
    rng = np.random.default_rng(0)
    centers, points = rng.normal(size=(count, 5)), rng.normal(size=(500, 5))
    distances = cdist(points, centers)
    seventh = np.sort(distances, axis=1)[:, 6:7] if count > 6 else np.inf
    weights = np.square((1 / distances - 1 / seventh).clip(0))
    location = Prototypes(centers, np.zeros(count)).locate(points)
    np.testing.assert_allclose(location.centers, weights @ centers / weights.sum(axis=1, keepdims=True), atol=1e-7)
    np.testing.assert_allclose(location.nearest, distances.min(axis=1) ** 2)


@given(st.integers(0, 1000), st.integers(1, 9))
def test_rows_that_tie_are_encoded_the_same_in_any_batch(seed, columns):
    rng = np.random.default_rng(seed)
    rows = rng.integers(3, size=(300, columns)).astype(float)
    encoding = fit_encoding(rows, "table", rng)
    alone = np.vstack([encoding.amplitudes(row[None]) for row in rows[:10]])
    np.testing.assert_allclose(alone, encoding.amplitudes(rows)[:10], atol=1e-12)


@given(st.integers(0, 1000), st.integers(2, 60))
def test_no_prototype_is_a_row_or_holds_a_columns_extreme(seed, count):
    rng = np.random.default_rng(seed)
    points = np.c_[rng.standard_cauchy((count, 2)), np.arange(count) % 2].repeat(rng.integers(1, 9, count), axis=0)
    points -= points.mean(axis=0)
    found = fit_prototypes(points, 512, 0.1, rng).points
    assert len(found) <= max(1, count // 3)
    assert cdist(found, points).min() > 1e-4
    assert ((points.min(axis=0) < found) & (found < points.max(axis=0))).all()


def test_the_axes_of_a_few_images_do_not_span_them(digits):
    encoding = fit_encoding(digits[3][:12], "image", np.random.default_rng(0))
    assert encoding.points(digits[3][:12])[1].min() > 1e-4


@pytest.mark.parametrize("kind", ["image", "table", "amplitude"])
@pytest.mark.parametrize("prototypes", [0, 512])
def test_the_qubits_are_known_before_the_fit(kind, prototypes):
    rng = np.random.default_rng(0)
    for width in (1, 16, 62, 64, 100):
        encoding = fit_encoding(rng.random((20, width)), kind, rng, prototypes=prototypes)
        assert encoding.n_qubits == qubits_needed(width, kind, prototypes)
