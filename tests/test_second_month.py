"""The walk-through, from its first model to that model's replacement, and what else ``evaluate`` does on its files."""

import re
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from qsift import load_model
from qsift.files import PROJECT_ROOT

PAGE = (PROJECT_ROOT / "docs" / "walkthrough.md").read_text().replace("\\\n", " ")
FIRST_FIT, RETRAINING = re.findall(r"^qsift (select .*)", PAGE, re.MULTILINE)
JULY, CENTS, AUGUST = re.findall(r"^qsift (evaluate .*)", PAGE, re.MULTILINE)
QUICKLY = "baselines=false selection.resamples=0 selection.refit_rows=2000"


@pytest.fixture(scope="module")
def run(module_store, cli):
    """Runs a command after the walk-through's first one, and returns its summary, its run and its files."""

    def run(line):
        out = cli(line).out
        finished = module_store.get_run(re.search(r"^Run +(\w+)", out, re.MULTILINE)[1])
        return out, finished, Path(finished.info.artifact_uri.removeprefix("file://"))

    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    run(f"{FIRST_FIT} {QUICKLY}")
    return run


@pytest.fixture(scope="module")
def july(run):
    return run(JULY)


def test_an_ordinary_month_keeps_its_promises(july, module_store):
    out, finished, files = july
    metrics, rows = finished.data.metrics, pd.read_csv("july.csv")
    fraud, result = rows["Fraud"] == "yes", load_model("models:/claims/1").predict(rows)
    assert metrics["drifted_columns"] == 0 and "WARNING" not in out
    assert 0.007 < metrics["test_flagged_rate"] < 0.013
    assert metrics["test_mean_probability"] == pytest.approx(fraud.mean(), rel=0.25)
    assert metrics["test_roc_auc"] == pytest.approx(roc_auc_score(fraud, result["score"]))
    assert metrics["test_average_precision"] == pytest.approx(average_precision_score(fraud, result["score"]))
    lost = rows["amount"][fraud]
    assert metrics["test_value_caught"] == pytest.approx(lost[result["is_anomaly"]].sum() / lost.sum())
    assert pd.read_csv(files / "periods.csv")[["rows", "positives"]].sum().tolist() == [len(rows), fraud.sum()]
    assert {"report.html", "reliability.png", "roc.png", "drift.csv"} <= {path.name for path in files.iterdir()}
    version = module_store.get_model_version("claims", "1")
    assert [f"models:/{each.model_id}" for each in finished.inputs.model_inputs] == [version.source]
    assert "last_evaluation" in version.tags


def test_cents_are_noticed_by_column_and_without_labels(run, cli):
    pd.read_csv("july_in_cents.csv").drop(columns="Fraud").to_csv("july_in_cents.csv", index=False)
    out, finished, files = run(CENTS)
    drift = pd.read_csv(files / "drift.csv")
    assert drift["column"][drift["drifted"]].tolist() == ["amount", "(score)"]
    assert finished.data.metrics["drifted_columns"] == 1 and "The alert rate" in out and 'no column "Fraud"' in out
    assert '"amount": its distr' in cli("predict model=models:/claims/1 input=july_in_cents.csv output=x.csv").out


def test_recall_falls_in_august_and_a_retrained_model_takes_over(run, july, module_store):
    assert run(AUGUST)[1].data.metrics["test_recall"] < 0.75 * july[1].data.metrics["test_recall"]
    out = run(f"{RETRAINING} {QUICKLY}")[0]
    version = module_store.get_model_version_by_alias("claims", "champion").version
    assert "in place of version 1" in out and str(version) != "1"

    out, finished, _ = run("evaluate model=[models:/claims@champion,models:/claims/1] input=august.csv")
    assert "Ahead of models:/claims/1 in average precision" in out
    rows, learnt = pd.read_csv("summer.csv"), load_model("models:/claims@champion").origin.parts == 0
    said = float(re.search(rf"claims/{version} was trained on about ([\d.]+)%", out)[1]) / 100
    assert said == pytest.approx(learnt[rows["filed"] >= "2025-08"].mean(), abs=0.02)
    assert "claims/1 was trained" not in out and len(finished.inputs.model_inputs) == 2


def test_the_operating_point_changes_without_a_fit(run, cli):
    cli("predict model=models:/claims/1 input=july.csv output=wider.csv decision.alert_rate=0.05")
    flags = pd.read_csv("wider.csv")["is_anomaly"]
    assert flags.mean() == pytest.approx(0.05, abs=0.01)
    pd.read_csv("july.csv").iloc[:500, :-1].to_csv("few.csv", index=False)
    run("evaluate model=models:/claims/1 input=few.csv decision.alert_rate=0.05 register=wider alias=champion")
    served = mlflow.pyfunc.load_model("models:/wider@champion")
    assert served.predict(pd.read_csv("july.csv"))["is_anomaly"].tolist() == flags.tolist()


def test_a_long_file_keeps_a_bounded_sample_that_stands_for_all_rows(run, july, monkeypatch):
    monkeypatch.setattr("qsift.jobs.scan.MOST_KEPT", 20_000)
    monkeypatch.setattr("qsift.data.tables.delimited._CHUNK_BYTES", 1)
    rows = pd.concat([pd.read_csv("july.csv")] * 8, ignore_index=True)
    rows.assign(Fraud=rows["Fraud"].mask(rows.index < len(rows) / 8)).to_csv("long.csv", index=False)
    out, finished, files = run("evaluate model=models:/claims/1 input=long.csv")
    assert len(pd.read_parquet(files / "test_scores.parquet")) < 22_000 and "WARNING" not in out
    for key, tolerance in {
        "alert_rate": 1e-9,
        "test_recall": 1e-9,
        "test_roc_auc": 0.002,
        "test_precision": 0.08,
    }.items():
        assert finished.data.metrics[key] == pytest.approx(july[1].data.metrics[key], abs=tolerance)
    assert pd.read_csv(files / "periods.csv")["rows"].sum() == pytest.approx(len(rows), abs=5)


def test_labels_that_are_spelt_otherwise_are_refused_and_not_read_as_all_normal(run, cli):
    rows = pd.read_csv("july.csv")[:500]
    rows.assign(Fraud=np.where(rows["Fraud"] == "yes", "F", "L")).to_csv("spelt.csv", index=False)
    assert "positive=" in cli("evaluate model=models:/claims/1 input=spelt.csv", check=False).err


def test_a_released_model_is_evaluated_without_the_parts_it_lacks(run, cli):
    folder = shutil.copytree(Path(__file__).parent / "released" / "format-1" / "qfis-zz", "released")
    rows, scores = pd.read_csv(f"{folder}/input.csv"), pd.read_csv(f"{folder}/expected.csv")["score"]
    rows.assign(y=(scores > scores.median()).astype(int)).to_csv("old.csv", index=False)
    out, finished, _ = run("evaluate model=released input=old.csv label=y")
    assert finished.data.metrics["test_roc_auc"] == 1 and "drifted_columns" not in finished.data.metrics
    assert "holds no reference" in out
    assert "earlier release" in cli("evaluate model=released input=old.csv decision.alert_rate=0.1", check=False).err
