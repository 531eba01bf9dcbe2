import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from qibo import Circuit, gates
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from qsift import QsiftError, QuantumAutoencoder
from qsift.autoencoder.backprop import compiled


def compilations(model):
    return len(compiled(model.scorer_.circuit, False).programs)


def small(**arguments):
    return QuantumAutoencoder(**{"layers": 2, "epochs": 3, "iterations": 5, "random_state": 0} | arguments)


@parametrize_with_checks([small(false_positive_rate=0.1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_prefers_depth(table):
    search = GridSearchCV(make_pipeline(StandardScaler(), small()), {"quantumautoencoder__layers": [2, 48]}, cv=2)
    assert search.fit(table[:300]).best_params_ == {"quantumautoencoder__layers": 48}
    assert search.predict(1e3 * table[:3]).tolist() == [-1] * 3


def test_labels_make_the_score_an_auc_in_either_convention(table, table_model):
    rows, anomalous = np.vstack([table[2000:2020], 1e3 * table[:5]]), np.arange(25) >= 20
    for labels in (anomalous, anomalous.astype(int), np.where(anomalous, -1, 1)):
        assert table_model.score(rows, labels) == 1
    assert table_model.score(rows, ~anomalous) == 0


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam", "sgd"])
def test_training_lowers_true_losses_repeats_and_compiles_once(table, optimizer):
    seen = []
    model = small(optimizer=optimizer, keep_best=False).fit(table[:700], X_val=table[700:900], callback=seen.append)
    assert seen == model.history_
    assert [(epoch.epoch, epoch.total) for epoch in seen] == [(1, 3), (2, 3), (3, 3)]
    assert model.loss_floor_ < seen[-1].train_loss < seen[0].train_loss
    assert seen[-1].train_loss == pytest.approx(model.anomaly_scores(table[:700]).mean(), abs=1e-12)
    assert seen[-1].val_loss == pytest.approx(-model.score(table[700:900]), abs=1e-12)

    before = compilations(model)
    again = small(optimizer=optimizer, keep_best=False).fit(table[:700], X_val=-table[900:950])
    np.testing.assert_array_equal(again.parameters_, model.parameters_)
    other = small(optimizer=optimizer, random_state=1).fit(table[:333])
    assert not np.allclose(other.parameters_, model.parameters_)
    assert compilations(other) == before > 0


def test_defaults_come_close_to_the_floor(table_model, median_model):
    assert table_model.history_[-1].train_loss < 1.1 * table_model.loss_floor_
    assert median_model.history_[-1].train_loss < 1.02 * median_model.loss_floor_


def test_best_epoch_patience_and_restarts(table):
    strangers = np.random.default_rng(0).permuted(table[:200], axis=0)  # training soon stops helping these
    model = small(prototypes=0, epochs=40, iterations=1, patience=2, restarts=2).fit(table[:500], X_val=strangers)
    history = pd.DataFrame(model.history_).set_index("epoch")
    assert history.index.tolist() == list(range(1, len(history) + 1))
    assert set(history.total) == {120}
    assert model.best_epoch_ == history.val_loss.idxmin()
    np.testing.assert_array_equal(model.parameters_, history.parameters[model.best_epoch_])
    assert [run.index[-1] - run.val_loss.idxmin() for _, run in history.groupby("restart")] == [2, 2, 2]


def test_without_keep_best_validation_rows_choose_nothing(table):
    models = [small(keep_best=False, restarts=3, patience=1).fit(table[:300], X_val=v) for v in (table[:9], -table)]
    np.testing.assert_array_equal(models[0].parameters_, models[1].parameters_)
    assert models[0].best_epoch_ == min(models[0].history_[2::3], key=lambda epoch: epoch.train_loss).epoch


def test_a_warm_start_goes_on_from_its_angles(table, table_model):
    warm = QuantumAutoencoder(epochs=1, iterations=1, initial_parameters=table_model.parameters_, random_state=0)
    warm.fit(table[:1000], X_val=table[1000:2000])
    assert warm.history_[0].train_loss <= table_model.history_[table_model.best_epoch_ - 1].train_loss + 1e-6


def test_a_start_at_the_optimum_still_gives_an_epoch():
    model = small(ansatz="real", layers=1, encoding="amplitude", initial_parameters=np.zeros(4))
    assert [epoch.train_loss for epoch in model.fit(np.tile([0, 0, 1, 0], (10, 1))).history_] == [0]


def test_an_ansatz_of_ones_own(table):
    def star(n_qubits, layers, trash_qubits):
        circuit = Circuit(n_qubits)
        for _ in range(layers):
            circuit.add(gates.RY(qubit, 0) for qubit in range(n_qubits))
            circuit.add(gates.CZ(0, qubit) for qubit in range(1, n_qubits))
        return circuit

    model = small(ansatz=star).fit(table[:200])
    assert (model.scorer_.ansatz, model.parameters_.size) == ("star", 8)
    assert model.history_[-1].train_loss < model.history_[0].train_loss


def test_from_parameters_scores_as_qibo_and_needs_a_threshold(qibo_run):
    rng = np.random.default_rng(0)
    model, rows = QuantumAutoencoder.from_parameters(rng.normal(size=117)), rng.random((200, 64))
    states = rows[:3] / np.linalg.norm(rows[:3], axis=1, keepdims=True)
    np.testing.assert_allclose(model.score_samples(rows[:3]), -qibo_run(model.to_qibo(), states, 3)[1], atol=1e-12)
    with pytest.raises(NotFittedError, match="calibrate"):
        model.predict(rows)
    assert (model.calibrate(rows).predict(rows) == -1).sum() == 1


def test_a_data_frame_with_text_dates_gaps_and_row_numbers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "row": range(600),
            "amount": np.where(rng.random(600) < 0.05, np.nan, rng.lognormal(size=600)),
            "channel": rng.choice(["web", "branch"], 600),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=600), "D"),
            "size": rng.normal(size=600),
        }
    )
    model = small().fit(frame)
    assert model.left_out_ == {"row": "row number"}
    assert model.feature_names_in_.tolist() == frame.columns.tolist()
    np.testing.assert_array_equal(model.score_samples(frame.iloc[:, :0:-1]), model.score_samples(frame))
    odd = frame.iloc[[7, 8]].assign(amount=[1e9, 1.0], channel=["web", "pigeon"])
    assert model.predict(odd).tolist() == [-1, -1]
    assert model.contributions(odd).idxmax(axis=1).to_dict() == {7: "amount", 8: "channel"}
    with pytest.raises(QsiftError, match="size"):
        model.predict(frame.assign(size=np.nan))


def test_a_numeric_frame_and_its_array_agree(table):
    model = small().fit(pd.DataFrame(table[:300]))
    np.testing.assert_allclose(model.score_samples(table[:9]), small().fit(table[:300]).score_samples(table[:9]))


@pytest.mark.parametrize(
    ("argument", "value", "message"),
    [
        ("layers", 0, "layers: 0 is not allowed"),
        ("layers", 2.5, "layers: 2.5 is not allowed"),
        ("lr", float("nan"), "lr: nan is not allowed"),
        ("decay", [], "decay"),
        ("optimizer", "bfgs", "one of lbfgs, adam, sgd"),
        ("trash_qubits", 5, "trash_qubits: 5 of 4 qubits"),
        ("ansatz", "rings", 'Did you mean "ring"'),
        ("initial_parameters", [0.0], "initial_parameters: 1 finite angles do not fit a circuit of 36"),
        ("prototypes", -1, "prototypes: -1 is not allowed"),
        ("max_contamination", 0.9, "a share from 0 to 0.5"),
    ],
)
def test_bad_arguments_are_named(table, argument, value, message):
    with pytest.raises(QsiftError, match=message):
        small(**{argument: value}).fit(table[:50])


@pytest.mark.parametrize(("width", "encoding"), [(4097, "amplitude"), (4095, "auto")])
def test_too_many_features_are_refused(width, encoding):
    with pytest.raises(QsiftError, match="limit of 12 qubits"):
        small(encoding=encoding).fit(np.random.default_rng(0).random((5, width)))


@pytest.mark.parametrize(
    ("labels", "message"), [([0, 1], "X_val has 3 rows"), ([1, -1, 1], "-1 is not a label"), ([1, 1, 1], "every row")]
)
def test_bad_validation_labels_are_named(table, labels, message):
    with pytest.raises(QsiftError, match=message):
        small().fit(table[:50], X_val=table[50:53], y_val=labels)
    with pytest.raises(QsiftError, match="Pass X_val too"):
        small().fit(table[:50], y_val=labels)


def test_threads_change_no_score(table, table_model):
    scores = table_model.anomaly_scores(np.tile(table, (7, 1)))
    np.testing.assert_allclose(scores, np.tile(table_model.anomaly_scores(table), 7), atol=1e-13)


def test_libraries_load_late_and_quietly():
    script = """
import sys
import qsift.autoencoder.export
assert not {"pandas", "scipy", "sklearn", "qibo", "qiskit", "tensorflow"} & set(sys.modules)
from qsift import QuantumAutoencoder
assert not {"qibo", "tensorflow"} & set(sys.modules)
QuantumAutoencoder(layers=1, epochs=1).fit([[1.0], [2.0], [4.0]]).to_qibo()
assert "keras" not in sys.modules
from tensorflow.keras import layers
import tensorflow as tf
assert tf.keras.layers.Dense is layers.Dense
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=clean, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_threads_change_no_result_and_wide_losses_are_true():
    images = np.random.default_rng(0).random((700, 16, 32))
    one, three = (
        small(prototypes=0, epochs=2, iterations=3, n_jobs=n).fit(images[:600], X_val=images[600:]) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.parameters_, three.parameters_)
    kept = three.history_[three.best_epoch_ - 1]
    assert kept.train_loss == one.history_[kept.epoch - 1].train_loss < three.history_[0].train_loss
    assert kept.train_loss == pytest.approx(-three.score(images[:600]), abs=2e-6)
