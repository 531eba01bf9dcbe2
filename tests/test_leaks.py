"""Test rows decide nothing, also across chained runs, and a run neither loses an input nor records its values."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qsift import load_model
from qsift.data.split import TEST, TRAIN


@pytest.fixture(scope="module")
def dated(claims, tmp_path_factory):
    """Returns the overrides that read the claims, with days and with fraud that gets rarer, after ``change``."""
    frame = pd.read_csv(claims).assign(day=np.arange(900) // 10, shop=np.arange(900) % 7)
    frame.loc[(frame["day"] > 70) & (frame["shop"] > 2), "Fraud"] = "no"

    def write(change=lambda rows: rows):
        path = tmp_path_factory.mktemp("dated") / "dated.csv"
        change(frame).to_csv(path, index=False)
        return f"dataset.path={path}"

    return write


def test_test_labels_move_no_threshold_and_precision_is_the_test_rows_own(cli, module_store, quick, dated):
    def flipped(rows):
        return rows.assign(Fraud=rows["Fraud"].mask((rows["day"] >= 72) & (rows["shop"] > 0), "yes"))

    for name, source in (("plain", dated()), ("flipped", dated(flipped))):
        cli(f"{quick['select']} {source} dataset.split.time_column=day register={name} output={name}")
    plain, other = (json.loads(Path(name, "metrics.json").read_text()) for name in ("plain", "flipped"))
    assert (plain["threshold"], plain["val_average_precision"]) == (other["threshold"], other["val_average_precision"])
    model, rows = load_model("models:/flipped/1"), pd.read_csv(source.partition("=")[2])
    test = rows[model.origin.parts == TEST]
    flagged = model.predict(test)["is_anomaly"]
    assert other["test_precision"] == pytest.approx((test["Fraud"][flagged] == "yes").mean())


def test_a_chained_run_on_the_same_rows_saved_again_tests_none_that_was_learnt(cli, module_store, quick, dated):
    cli(f"{quick['select']} {dated()} register=earlier")
    chained = f"{quick['train']} columns_from=models:/earlier/1"
    result = cli(f"{chained} {dated(lambda rows: rows[::-1])} register=later")
    earlier, later = (load_model(f"models:/{name}/1").origin.parts for name in ("earlier", "later"))
    tested = 899 - np.flatnonzero(later == TEST)
    assert len(tested) > 40 and TRAIN not in earlier[tested]
    assert "test rows that it may have learnt from are unused" in " ".join(result.out.split())
    only_learnt = dated(lambda rows: rows.iloc[np.flatnonzero(earlier == TRAIN)])
    assert "too few to test on" in cli(f"{chained} {only_learnt}", check=False).err


@pytest.mark.parametrize("split", ["dataset.split.time_column=day", "dataset.split.test=0.3 seed=4"])
def test_a_chained_run_keeps_the_split_whatever_else_changes(cli, module_store, quick, dated, split):
    source = dated(lambda rows: rows.assign(Review=rows["Fraud"].mask(rows.index % 5 == 0)))
    cli(f"{quick['select']} {source} {split} dataset.drop=[Review] register=first alias=new")
    chained = f"{quick['train']} {source} columns_from=models:/first@new"
    result = cli(f"{chained} dataset.label=Review dataset.drop=[Fraud] seed=9 register=second alias=new")
    first, second = (load_model(f"models:/{name}@new").origin for name in ("first", "second"))
    labelled = np.arange(900) % 5 > 0
    np.testing.assert_array_equal(second.parts[labelled], first.parts[labelled])
    assert second.split == first.split and "as they were for the model of columns_from" in result.out
    assert "has seen this run's test rows" in cli(f"{chained} dataset.split.group_column=shop", check=False).err


@pytest.mark.parametrize(("output", "message"), [("out", "is the input"), ("mlflow.db/x", "cannot write")])
def test_a_bad_output_stops_a_run_before_any_work(qsift, store, quick, claims, output, message):
    Path("out").mkdir()
    shutil.copy(claims, "out/losses.csv")
    result = qsift(f"{quick['train']} dataset.path=out/losses.csv output={output} register=a alias=b", check=False)
    assert message in result.err and "Training" not in result.err
    assert Path("out/losses.csv").read_bytes() == claims.read_bytes() and not store.search_model_versions()


def test_a_table_too_wide_to_train_on_is_refused_by_its_header(qsift, quick, monkeypatch):
    pd.DataFrame(np.zeros((3, 9000))).add_prefix("c").assign(Fraud=[0, 1, 0]).to_csv("wide.csv", index=False)
    monkeypatch.setattr("qsift.cli.tracked.load_dataset", lambda config: pytest.fail("the table was read"))
    assert "9,000 features need more" in qsift(f"{quick['train']} dataset.path=wide.csv", check=False).err


def test_a_librarys_message_is_shown_but_not_recorded(qsift, store, quick, monkeypatch):
    monkeypatch.setattr("qsift.cli.tracked.load_dataset", lambda config: float("DE89 3704"))
    assert "DE89" in qsift(quick["train"], check=False).err
    error = store.search_runs(["0"])[0].data.tags["error"]
    assert error.startswith("ValueError") and "DE89" not in error
