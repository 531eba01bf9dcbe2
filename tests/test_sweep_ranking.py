"""What a sweep concludes from its jobs' scores, and which settings it tries. No job is run."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsift.cli.axes import Choices, Interval, Steps
from qsift.cli.tuning import propose
from qsift.curves import Curve
from qsift.evaluation.leaderboard import SweepJob, Validation, across_seeds, leaderboard, rank
from qsift.evaluation.sweep_verdict import lead_with_margin, verdict

AP = "val_average_precision"


def job(layers, seed, **metrics):
    return SweepJob({"circuit.layers": str(layers), "seed": str(seed)}, metrics=metrics)


def scored(layers, seed, scores, labels, rows):
    table = pd.DataFrame({"row": rows, "label": labels[rows], "group": rows, "score": scores[rows]})
    metrics = {AP: Curve.of(labels[rows], scores[rows]).average_precision}
    validation = Validation(str(hash(rows.tobytes())), labels[rows].mean(), lambda: table)
    return SweepJob({"circuit.layers": str(layers), "seed": str(seed)}, metrics=metrics, validation=validation)


def test_settings_are_ranked_by_their_mean_on_validation_not_by_the_luckiest_job_or_on_test():
    values = [(6, 0, 0.1), (6, 1, 0.9), (12, 0, 0.6), (12, 1, 0.8), (24, 1, 0.95)]
    jobs = [job(layers, seed, val_average_precision=val, test_roc_auc=1 - val) for layers, seed, val in values]
    standings = rank([SweepJob({"circuit.layers": "24", "seed": "0"}, error="no memory"), *jobs], ["circuit.layers"])
    table, seeds = leaderboard(standings), across_seeds(standings)
    assert table["circuit.layers"].tolist() == ["12", "12", "6", "6", "24", "24"]
    assert table["rank"].tolist() == [1, 1, 2, 2, 3, pd.NA]
    assert standings.winner.jobs[0].choices == {"circuit.layers": "12", "seed": "0"}
    assert seeds[f"{AP}_mean"].tolist() == pytest.approx([0.7, 0.5, 0.95])
    assert seeds[f"{AP}_std"].iloc[0] == pytest.approx(0.02**0.5)


@pytest.mark.parametrize(
    ("metric", "varied", "said"),
    [
        ("test_roc_auc", "circuit.layers", "Unranked: not every job has validation scores"),
        ("val_loss", "circuit.trash_qubits", "Unranked: without labelled anomalies there is only the loss"),
        (AP, "dataset.normal", "Unranked: dataset.normal changes the rows"),
        ("val_loss", "circuit.layers", "It leads circuit.layers=12 by 0.2200 in validation loss. That may be noise"),
    ],
)
def test_a_sweep_names_no_winner_unless_its_scores_compare(metric, varied, said):
    standings = rank([job(6, 0, **{metric: 0.77}), job(12, 0, **{metric: 0.99})], [varied])
    assert verdict(standings).startswith(said)
    assert (standings.winner is None) == said.startswith("Unranked") == leaderboard(standings)["rank"].isna().all()


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_real_lead_is_told_from_the_luck_of_the_rows(seeds):
    rng, labels = np.random.default_rng(0), np.arange(1500) % 10 == 0
    splits = [np.sort(rng.permutation(1500)[:500]) for _ in range(seeds)]

    def pairs(signal):
        first, second = rng.normal(signal * labels), rng.normal(1.5 * labels)
        return [
            (scored(6, k, first, labels, rows), scored(12, k, second, labels, rows)) for k, rows in enumerate(splits)
        ]

    equal = [lead_with_margin(pairs(1.5), AP) for _ in range(10)]
    assert sum(abs(lead) > reach for lead, reach in equal) <= 2
    assert "more than noise" in verdict(rank([each for pair in pairs(4) for each in pair], ["circuit.layers"]))


def test_seeds_that_share_one_split_do_not_make_its_luck_look_certain():
    rng, rows = np.random.default_rng(0), np.arange(300)
    labels = rows % 10 == 0
    first, second = rng.normal(1.5 * labels, size=(2, 300))
    pairs = [(scored(6, k, first, labels, rows), scored(12, k, second, labels, rows)) for k in range(5)]
    assert lead_with_margin(pairs, AP) == pytest.approx(lead_with_margin(pairs[:1], AP))


def test_tuning_closes_in_on_the_best_value():
    axes, tried = {"lr": Interval(1e-4, 1.0, log=True), "kind": Choices(("a", "b"))}, []
    while len(tried) < 40:
        for choices in propose(axes, tried, 2, 40, seed=0):
            tried.append((choices, -abs(math.log10(float(choices["lr"])) + 3) - (choices["kind"] == "a")))
    scores = [score for _, score in tried]
    assert np.median(scores[20:]) > -0.75  # random draws have a median of -1.5


@given(st.integers(1, 5), st.integers(0, 2**32 - 1))
def test_tuning_never_repeats_a_setting_and_stays_on_its_axes(count, seed):
    axes = {"layers": Interval(2, 3, log=False), "C": Steps(("1", "3", "5")), "x": Interval(0.99991, 0.99999, False)}
    tried = [({"layers": "2", "C": "1", "x": "0.99995"}, -math.inf)]
    new = propose(axes, tried, count, 9, seed)
    assert len({tuple(choices.values()) for choices in [*new, tried[0][0]]}) == count + 1
    assert all(c["layers"] in "23" and c["C"] in "135" and 0.99991 <= float(c["x"]) <= 0.99999 for c in new)


def test_tuning_stops_when_no_setting_is_left():
    found = propose({"layers": Interval(2, 4, log=False)}, [({"layers": "3"}, 0.5)], 5, 9, seed=0)
    assert sorted(choices["layers"] for choices in found) == ["2", "4"]
