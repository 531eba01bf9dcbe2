"""Settings, baselines and plots."""

import io

import numpy as np
import pytest
import yaml
from pydantic import TypeAdapter, ValidationError
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from qsift import QuantumAutoencoder
from qsift.autoencoder.ansatz import ANSATZES
from qsift.config.autoencoder import AnsatzConfig, DetectorConfig, LbfgsConfig, OptimizerConfig, estimator_arguments
from qsift.evaluation import autoencoder_plots as plots
from qsift.evaluation.autoencoder_baselines import Baselines, network_layers, without_circuit
from qsift.evaluation.circuit_plot import circuit_figure
from qsift.files import PROJECT_ROOT


def conf(name):
    return yaml.safe_load((PROJECT_ROOT / "conf" / f"{name}.yaml").read_text())


def configured(circuit="ring", optimizer="lbfgs", **changes):
    optimizer = TypeAdapter(OptimizerConfig).validate_python(conf(f"optimizer/{optimizer}") | changes)
    sections = AnsatzConfig(**conf(f"circuit/{circuit}")), optimizer, DetectorConfig(**conf("detector/default"))
    return QuantumAutoencoder(**estimator_arguments(*sections, images=False, labelled=False))


def test_the_configuration_has_the_estimators_defaults(table):
    for name in ANSATZES:
        assert configured(name).get_params() == QuantumAutoencoder(ansatz=name, encoding="table").get_params()
    for name in ("adam", "sgd"):
        models = configured(optimizer=name), QuantumAutoencoder(optimizer=name)
        np.testing.assert_array_equal(*(m.set_params(layers=2, random_state=0).fit(table).parameters_ for m in models))


@pytest.mark.parametrize("change", [{"lr": 0}, {"lr": float("nan")}, {"decay": []}, {"iterations": 5}, {"epochs": 0}])
def test_bad_settings_are_refused(change):
    with pytest.raises(ValidationError):
        configured(optimizer="adam", **change)


def test_each_baseline_finds_shuffled_rows(table):
    rows = np.vstack([table[2000:2300], np.random.default_rng(0).permuted(table[2300:2600], axis=0)])
    scores = Baselines(table[:800], table[800:1200], rows, images=False, seed=0).scores(600)
    assert list(scores)[:2] == ["Nearest neighbours", "Neural autoencoder"]
    assert len(scores) == 5
    assert min(roc_auc_score(np.arange(600) >= 300, score) for score in scores.values()) > 0.7


@pytest.mark.parametrize("count", [30, 400])
def test_the_pca_baseline_is_scikit_learns(digits, count):
    train, rows = normalize(digits[3][:count]), normalize(digits[4][:20])
    pca = PCA(0.8).fit(train)
    errors = np.square(rows - pca.inverse_transform(pca.transform(rows))).sum(axis=1)
    found = Baselines(9 * train, train, digits[4][:20], images=True, seed=0).scores(600)["PCA reconstruction"]
    np.testing.assert_allclose(found / found.sum(), errors / errors.sum())


@pytest.mark.parametrize("train", [np.zeros((2, 1)), np.c_[np.arange(9.0), np.ones(9)]])
def test_baselines_rank_distant_rows_of_degenerate_data(train):
    rows = train[:1] + np.array([[0], [1e3], [1e12]])
    scores = Baselines(train, train, rows, images=False, seed=0).scores(600)
    assert np.isfinite(list(scores.values())).all()
    assert (np.diff(scores["One-class SVM"]) > 0).all()


@pytest.mark.parametrize(("inputs", "wanted"), [(3, 441), (12, 588), (29, 735), (64, 882)])
def test_the_network_has_about_as_many_parameters_as_the_circuit(inputs, wanted):
    sizes = np.array([inputs, *network_layers(inputs, wanted), inputs])
    assert (sizes[:-1] + 1) @ sizes[1:] == pytest.approx(wanted, rel=0.1)
    assert sizes[2] < inputs


def test_without_the_circuit_a_score_is_the_distance_from_the_mean_state(table, table_model):
    train, rows = (table_model.scorer_.states(part) for part in (table[:1000], table[2000:2050]))
    mean_state = np.linalg.svd(train, full_matrices=False)[2][0]
    found = without_circuit(table_model.scorer_, table[:1000], table[2000:2050])
    np.testing.assert_allclose(found, 1 - (rows @ mean_state) ** 2, atol=1e-12)


def test_labelled_rows_are_trusted_and_a_stored_config_has_no_prototypes():
    circuit, optimizer = AnsatzConfig(**conf("circuit/ring")), LbfgsConfig(**conf("optimizer/lbfgs"))
    stored = DetectorConfig(encoding="auto", false_positive_rate=0.01)
    arguments = estimator_arguments(circuit, optimizer, stored, images=False, labelled=True)
    assert (arguments["prototypes"], arguments["max_contamination"]) == (0, 0)


def texts(figure):
    figure.savefig(io.BytesIO())
    return [text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_fontsize"))]


def test_the_circuit_drawing_accounts_for_every_gate(image_model):
    labels = texts(circuit_figure(*plots.circuit_drawing(image_model.scorer_)))
    assert labels.count("trash") == 6
    assert sum(label[:2] in ("RX", "RY", "RZ") for label in labels) == 18 + 18 + 18
    assert f"{46 * 24:,}\nmore\ngates" in labels


def test_images_stand_beside_their_reconstructions(digits, image_model):
    for anomalous, pictures in ((digits[1][:3], 22), (None, 16)):
        figure = plots.reconstruction_figure(image_model.scorer_, digits[0], anomalous, (8, 8))
        assert len(figure.axes[0].images) == pictures
        assert f"{image_model.anomaly_scores(digits[0][:1])[0]:.2g}" in texts(figure)


@pytest.mark.parametrize("draw", [plots.drivers_figure, plots.table_reconstruction_figure])
def test_table_plots_lead_with_the_cause_and_show_no_single_row(table, table_model, draw):
    rows, names = table[:200].copy(), [f"$_{i}^$" for i in range(12)]
    rows[:20, 7] += 4 * table[:, 7].std()
    figure = draw(table_model.scorer_, rows, np.arange(200) < 20, names)
    assert "Flagged rows (20)" in texts(figure)
    assert figure.axes[0].get_yticklabels()[0].get_text() == r"\$_7^\$"
    assert "All rows (200)" in texts(draw(table_model.scorer_, rows, np.arange(200) < 1, names))


def test_the_default_depth_is_shallow_under_noise_and_a_given_one_is_kept():
    optimizer, detector = LbfgsConfig(**conf("optimizer/lbfgs")), DetectorConfig(**conf("detector/default"))
    for layers, expected in (("auto", 8), (20, 20)):
        circuit = AnsatzConfig(**conf("circuit/ring") | {"layers": layers})
        arguments = estimator_arguments(circuit, optimizer, detector, images=False, labelled=False, noisy=True)
        assert arguments["layers"] == expected
