"""The stored model and its exports."""

import json

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Operator, Statevector

from qsift import QsiftError, QuantumAutoencoder
from qsift.autoencoder.export import qiskit_observable, qiskit_trash_qubits, reconstruct, to_qasm, to_qibo, to_qiskit
from qsift.autoencoder.scorer import AutoencoderScorer


def untrained(n_qubits, ansatz="ring"):
    angles = np.random.default_rng(0).normal(size=(2 * n_qubits + 1) * (1 if ansatz == "real" else 3))
    return QuantumAutoencoder.from_parameters(angles, n_qubits, 2, 1, ansatz=ansatz).scorer_


@pytest.fixture(params=["table", "median", "image", "amplitude", "wide"])
def case(request, table, table_model, median_model, digits, image_model):
    rows = np.random.default_rng(0).normal(size=(3, 2048))
    return {
        "table": (table_model.scorer_, np.vstack([table[:2], 40 * table[2], np.zeros(12)])),
        "median": (median_model.scorer_, np.vstack([table[:2], 40 * table[2], np.zeros(12)])),
        "image": (image_model.scorer_, np.vstack([digits[0][0], digits[1][0] - 9, np.zeros(64)])),
        "amplitude": (untrained(3, "real"), np.vstack([rows[:, :8] * [[1], [1e-300], [1e300]], np.zeros(8)])),
        "wide": (untrained(11), rows),
    }[request.param]


def test_a_score_is_the_trash_observable_in_qibo_and_qiskit(case, qibo_run):
    scorer, rows = case
    states, scores = scorer.states(rows), scorer.scores(rows)
    np.testing.assert_allclose(scores, qibo_run(to_qibo(scorer), states, scorer.trash_qubits)[1], atol=1e-10)
    final = Statevector(states[0]).evolve(to_qiskit(scorer))
    assert final.expectation_value(qiskit_observable(scorer)) == pytest.approx(scores[0], abs=1e-10)
    assert sum(final.probabilities([q])[0] for q in qiskit_trash_qubits(scorer)) == pytest.approx(scores[0], abs=1e-10)


def test_state_survives_json(case):
    scorer, rows = case
    text = json.dumps(scorer.to_state(), default=lambda array: {"array": array.tolist()}, allow_nan=False)
    state = json.loads(text, object_hook=lambda d: np.array(d["array"]) if "array" in d else d)
    state["ansatz"] = "since removed"
    np.testing.assert_allclose(AutoencoderScorer.from_state(state).scores(rows), scorer.scores(rows), rtol=1e-12)


def test_contributions_are_shares_in_any_batch(case):
    scorer, rows = case
    shares = scorer.contributions(np.tile(rows, (6, 1)))
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(scorer.contributions(rows[:1]), shares[:1], atol=1e-10)
    assert scorer.scores(rows[:0]).shape == (0,)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_gap_is_never_scored(case, value):
    scorer, rows = case
    rows[1, 2] = value
    for method in (scorer.scores, scorer.states, scorer.contributions):
        with pytest.raises(QsiftError, match="row 2, feature 3"):
            method(rows)


def test_the_wrong_width_or_an_unknown_encoding_is_refused(table_model):
    with pytest.raises(QsiftError, match="rows of 12 numbers"):
        table_model.scorer_.scores(np.ones((2, 11)))
    with pytest.raises(QsiftError, match="Upgrade"):
        AutoencoderScorer.from_state(table_model.scorer_.to_state() | {"encoding": {"kind": "future"}})


def test_the_feature_that_breaks_a_relation_drives_the_score(table, table_model):
    rows = table[2000:2200].copy()
    rows[:, 7] += 2 * table[:, 7].std()
    assert table_model.contributions(rows).mean(axis=0).argmax() == 7


@pytest.mark.parametrize("ansatz", ["ring", "line", "real"])
def test_all_exports_have_one_matrix(ansatz):
    scorer = untrained(3, ansatz)
    scorer.parameters[0] = 1e-9
    expected = scorer.circuit.apply(scorer.parameters, np.eye(8)).T
    for circuit in (to_qiskit(scorer), qasm2.loads(to_qasm(scorer), strict=True)):
        np.testing.assert_allclose(Operator(circuit).data, expected, atol=1e-12)


def test_reconstruction_is_qibos_inverse_circuit_on_the_kept_part(qibo_run):
    scorer, rows = untrained(3), np.random.default_rng(1).random((2, 8))
    kept = qibo_run(to_qibo(scorer), scorer.states(rows), 1)[0] * (np.arange(8) >= 4)
    expected = qibo_run(to_qibo(scorer).invert(), kept, 1)[0].real * np.linalg.norm(rows, axis=1, keepdims=True)
    np.testing.assert_allclose(reconstruct(scorer, rows), expected, atol=1e-12)


def test_normal_rows_come_back_in_their_own_units(table, table_model, digits, image_model):
    assert (np.median(np.abs(table_model.reconstruct(table) - table), axis=0) < 0.3 * table.std(axis=0)).all()
    zeros, ones = (np.linalg.norm(image_model.reconstruct(d) - d) / np.linalg.norm(d) for d in (digits[0], digits[1]))
    assert zeros < 0.25 < 0.4 < ones


def test_a_wide_circuit_becomes_a_matrix_after_many_batches_but_never_for_single_rows():
    scorer, rows = untrained(9), np.random.default_rng(0).normal(size=(300, 512))
    simulated = np.concatenate([scorer.scores(row[None]) for row in rows])
    shares = scorer.contributions(rows[:20])
    assert "unitary" not in vars(scorer)
    np.testing.assert_allclose(np.concatenate(list(map(scorer.scores, np.split(rows, 3)))), simulated, atol=1e-12)
    assert "unitary" in vars(scorer)
    np.testing.assert_allclose(scorer.contributions(rows[:20]), shares, atol=1e-12)
