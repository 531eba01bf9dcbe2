"""Tables on which a search can go wrong without any error."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import zz_feature_map
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from qsift import QsiftError
from qsift.evaluation.selection_report import kpi_history
from qsift.kernels.maps.build import build_map
from qsift.kernels.observable import expectations
from qsift.selection import fitting
from qsift.selection.significance import ranking_losses, standard_error


def logistic_table(seed, rows, columns, offset=0.0):
    """The first three columns decide the log odds, which are returned too, and the others are noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    log_odds = offset + X[:, :3] @ [1.2, 1.0, 0.8]
    return X, rng.random(rows) < expit(log_odds), log_odds


@pytest.mark.parametrize("loss", ["auto", "hinge", "least_squares", "logistic"])
def test_a_rare_class_that_overlaps_the_other_does_not_collapse_the_model(select, loss):
    X, y, log_odds = logistic_table(0, 20_000, 3, offset=-5.5)
    selector = select(X[:10_000], y[:10_000], loss=loss, bandwidth=0.7, train_rows=500, refit_rows=2000)
    assert (
        roc_auc_score(y[10_000:], selector.score_rows(X[10_000:])) > roc_auc_score(y[10_000:], log_odds[10_000:]) - 0.04
    )


def test_a_constant_model_is_refused(select):
    X = np.tile([[0.0], [1.0]], (300, 1))
    y = np.arange(600) % 20 < 2  # One row in ten of either value, so the hinge loss's best answer is "never".
    with pytest.raises(QsiftError, match="same score"):
        select(X[:400], y[:400], {"X_val": X[400:], "y_val": y[400:]}, loss="hinge", class_weight=None, train_rows=400)


def test_a_refit_that_validates_worse_is_not_shipped(select, monkeypatch):
    fit_winner = fitting.fit_winner

    def spoil_the_refit(family, problem, training, *validation):
        return fit_winner(
            family, replace(problem, bandwidth=50) if problem.loss == "logistic" else problem, training, *validation
        )

    monkeypatch.setattr(fitting, "fit_winner", spoil_the_refit)
    selector = select(max_features=3)
    assert (selector.refitted_, selector.loss_, selector.bandwidth_) == (False, "least_squares", 1.0)
    assert selector.validation_kpi_ == pytest.approx(selector.steps_["kpi"][0], abs=0.02)


def test_noise_seldom_joins_and_the_kpi_ends_on_the_selected_set(select):
    joined = {None: 0, 1.0: 0}
    for seed in range(10):
        X, y, _ = logistic_table(seed, 1500, 12, offset=-2.5)
        for significance in joined:
            selector = select(X, y, include=[0, 1, 2], significance=significance, bandwidth=0.7, train_rows=500)
            joined[significance] += len(selector.selected_) > 3
            assert kpi_history(selector).index[-1] == len(selector.selected_)
    assert joined[1.0] <= 3 < 6 <= joined[None]


def test_a_real_gain_joins_and_is_chosen_in_resamples(select):
    X, y, _ = logistic_table(0, 3000, 7)
    selector = select(X, y, start_size=1, max_features=3, train_rows=500, resamples=5)
    assert selector.selected_.tolist() == [0, 1, 2]
    assert selector.selection_frequencies_.sum() == pytest.approx(3)
    assert (selector.selection_frequencies_[:3] >= 0.8).all()


def test_a_wide_table_is_screened_without_losing_a_pair_or_a_feature_behind_copies(select):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 150))
    X[:, 1:30] = X[:, :1] + rng.normal(0, 0.1, (2000, 29))
    X[:, 149] = 0
    y = rng.random(2000) < expit(1.5 * X[:, 0] + 3 * X[:, 70] * X[:, 120] + 2 * X[:, 90])
    selector = select(X, y, shortlist=6, include=[0], train_rows=600)
    assert selector.selected_.tolist() == [0, 70, 90, 120]
    assert (len(selector.start_features_), len(selector.searched_features_)) == (1 + 6, 1 + 12)
    assert (len(selector.skipped_features_), selector.constant_features_.tolist()) == (150 - 13 - 1, [149])
    assert select(X[:, :30], y, shortlist=None, start_size=1, max_features=1).n_candidates_ == 30


@pytest.mark.parametrize(("bandwidth", "shortlist"), [(None, 20), ("auto", 20), ("auto", 3)])
def test_havliceks_columns_are_found_among_noise(select, bandwidth, shortlist):
    """The label is the sign of a random observable on the ZZ state of three columns, with a gap around 0."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 2 * np.pi, (3000, 8)))
    unitary = np.linalg.qr(rng.normal(size=(8, 8)) + 1j * rng.normal(size=(8, 8)))[0]
    states = build_map("zz", 3, 2, "full", []).states(X[[1, 4, 6]].to_numpy())
    value = expectations(unitary * np.resize([1, -1], 8) @ unitary.conj().T, [states])
    X, y = X[np.abs(value) > 0.3], value[np.abs(value) > 0.3] > 0
    selector = select(X[:600], y[:600], bandwidth=bandwidth, shortlist=shortlist, train_rows=450)
    assert (selector.selected_.tolist(), selector.bandwidth_) == ([1, 4, 6], None)
    assert roc_auc_score(y[600:], selector.score_rows(X[600:])) > 0.95


def test_values_that_only_look_like_angles_are_scaled(select):
    X = np.random.default_rng(0).uniform(0, 2 * np.pi, (600, 4))
    assert select(X, X[:, 0] + X[:, 1] > 6, bandwidth="auto").bandwidth_ is not None


@pytest.mark.parametrize("signals", [1, 2])
def test_noise_seldom_stays_in_the_start_set(select, signals):
    exact = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 7))
        y = rng.random(1500) < expit(1.5 * X[:, :signals].sum(axis=1) - 2)
        selector = select(X, y, bandwidth=0.7, train_rows=500, refit_rows=500)
        exact += selector.selected_.tolist() == list(range(signals))
        assert set(range(signals)) <= set(selector.selected_)
        assert kpi_history(selector).index[-1] == len(selector.selected_)
        assert tuple(selector.selected_) in selector.candidates_["features"].tolist()
    assert exact >= 5


def test_pruning_keeps_forced_features_the_minimum_and_what_the_map_needs(select, planted):
    X, y = planted[0], planted[0]["a"] > 0

    def at_least_two(features):
        if features < 2:
            raise ValueError("It takes two features or more.")
        return zz_feature_map(features)

    def selected(**arguments):
        return select(X, y, max_features=3, **arguments).selected_.tolist()

    pruned = select(X, y, max_features=3, resamples=3)
    assert pruned.selected_.tolist() == [0] and pruned.selection_frequencies_.tolist() == [1] + [0] * 7
    assert selected(include=["h"]) == [0, 7]
    assert len(selected(min_features=2)) == len(selected(feature_map=at_least_two)) == 2
    assert len(selected(min_features=None)) == len(selected(significance=None)) == 3


def test_each_classs_ranking_losses_add_up_to_what_the_roc_auc_lacks():
    scores, positive = np.random.default_rng(0).integers(0, 9, 200), np.arange(200) < 40
    losses = ranking_losses(scores, positive)
    assert [losses[positive].sum(), losses[~positive].sum()] == pytest.approx([1 - roc_auc_score(positive, scores)] * 2)


def test_repeating_each_customers_row_does_not_make_a_gain_stand_out():
    rng = np.random.default_rng(0)
    gains, positive, customers = rng.normal(0.1, 1, 200), np.arange(200) < 40, np.arange(200)
    once = standard_error(gains, positive, customers)
    assert standard_error(*(np.repeat(each, 9) for each in (gains, positive, customers))) == pytest.approx(9 * once)
    assert once == pytest.approx(np.sqrt(40 * gains[:40].var() + 160 * gains[40:].var()))


def test_noise_seldom_joins_among_repeat_customers(select):
    joined, customers = 0, np.tile(np.arange(300), 10)
    for seed in range(8):
        X, y, _ = logistic_table(seed, 300, 12, offset=-1)
        X = X[customers] + np.random.default_rng(seed).normal(0, 0.01, (3000, 12))
        arguments = {"include": [0, 1, 2], "bandwidth": 0.7, "train_rows": 500, "refit_rows": 500}
        joined += len(select(X, y[customers], {"groups": customers}, **arguments).selected_) > 3
    assert joined <= 3
