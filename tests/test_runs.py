import errno
import hashlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from qsift import load_model
from qsift.files import PROJECT_ROOT

BOTH_METRICS = {"fit_seconds", "val_average_precision"} | {
    f"test_{name}"
    for name in (
        "roc_auc",
        "average_precision",
        "balanced_accuracy",
        "precision",
        "recall",
        "false_positive_rate",
    )
}
BOTH_FILES = {"roc.png", "roc.csv", "precision_recall.png", "scores.png", "circuit.png", "baselines.csv"} | {
    "baselines.png", "config.yaml", "versions.json", "data_report.json"
}  # fmt: skip
ENDLESS = "optimizer=adam optimizer.epochs=100000 optimizer.patience=null"


def only_run(store, experiment="0"):
    (run,) = store.search_runs([experiment])
    return store.get_run(run.info.run_id), Path(run.info.artifact_uri.removeprefix("file://"))


def start(line, *options):
    command = [sys.executable, *options, "-m", "qsift", *shlex.split(line)]
    # A shell has its background jobs ignore Ctrl-C, and these tests may be one.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, **pipes, text=True, start_new_session=True, preexec_fn=heed_ctrl_c)


def test_mlflow_run_trains_in_exactly_one_run_that_holds_everything(store):
    parameters = ["optimizer=adam", "optimizer.lr=1e-2", "circuit.layers=4", "overrides=++optimizer.epochs=3"]
    command = ["mlflow", "run", PROJECT_ROOT, "--env-manager", "local", "--experiment-name", "digits"]
    done = subprocess.run([*command, *(f"-P{each}" for each in parameters)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    run, files = only_run(store, store.get_experiment_by_name("digits").experiment_id)

    assert run.info.status == "FINISHED"
    assert run.info.run_id in done.stdout
    assert run.info.run_name.startswith("train mnist") and "layers=4" in run.info.run_name
    assert (run.data.params["optimizer.lr"], run.data.params["cfg.optimizer.lr"]) == ("1e-2", "0.01")
    assert run.data.metrics.keys() >= BOTH_METRICS | {"loss_floor"}
    assert {path.name for path in files.iterdir()} >= BOTH_FILES | {"circuit.qasm", "reconstructions.png"}
    for key in ("train_loss", "val_loss"):
        assert [point.step for point in store.get_metric_history(run.info.run_id, key)] == [1, 2, 3]
    assert np.load(files / "angles.npz")["angles"].shape[0] == 3
    assert run.data.metrics["loss_floor"] < run.data.metrics["train_loss"]
    roc = pd.read_csv(files / "roc.csv")
    assert np.trapezoid(roc["tpr"], roc["fpr"]) == pytest.approx(run.data.metrics["test_roc_auc"])
    assert {"Quantum autoencoder", "Isolation Forest"} <= set(pd.read_csv(files / "baselines.csv")["method"])

    dataset = run.inputs.dataset_inputs[0].dataset
    assert dataset.digest == hashlib.md5(Path(json.loads(dataset.source)["uri"]).read_bytes()).hexdigest()
    assert dataset.digest in (PROJECT_ROOT / "dvc.lock").read_text()
    assert len(run.outputs.model_outputs) == 1
    assert "tensorflow" in json.loads((files / "versions.json").read_text())


def test_select_names_the_planted_features_quietly_and_without_tensorflow(store, quick):
    process = start(quick["select"] + " baselines=true selection.exclude=[1]", "-X", "importtime")
    out, err = process.communicate()
    assert process.returncode == 0, err[-1000:]
    run, files = only_run(store)

    assert " tensorflow\n" not in err
    said = [line for line in err.splitlines() if line.strip() and not line.startswith("import time:")]
    assert all(line.startswith(("Up to", "Searching", "Best ")) for line in said), said
    selected = json.loads((files / "selected_features.json").read_text())
    pairs = dict(zip(selected["names"], selected["ids"], strict=True))
    assert pairs.items() >= {("amount", 2), ("hour", 3)}
    assert "amount (2)" in run.data.tags["selected_features"] and "amount (2)" in out
    assert run.data.metrics.keys() >= BOTH_METRICS | {"val_kpi"}
    assert {path.name for path in files.iterdir()} >= BOTH_FILES | {
        "importance.png",
        "pairs.png",
        "steps.png",
    }
    candidates = pd.read_parquet(files / "candidates.parquet")
    assert len(candidates) == run.data.metrics["candidates_evaluated"] == 5
    assert not any("noise" in names for names in candidates["names"])


@pytest.mark.parametrize("job", ["train", "select"])
def test_the_logged_config_alone_repeats_a_run(qsift, store, quick, job):
    qsift(quick[job] + " seed=5 register=once")
    first, files = only_run(store)
    qsift(f"{job} --config {files / 'config.yaml'}")
    second = store.search_runs(["0"])[0]
    assert second.info.run_id != first.info.run_id
    assert second.data.metrics | {"fit_seconds": 0} == first.data.metrics | {"fit_seconds": 0}
    assert len(store.search_model_versions()) == 1


def test_the_tutorial_preset_follows_its_recipe(qsift, store):
    qsift("train experiment=qibo_tutorial seed=1 baselines=false")
    run, files = only_run(store)
    assert np.load(files / "angles.npz")["angles"].shape == (14, 117)
    assert run.data.metrics["best_epoch"] == 14
    assert run.data.metrics["test_roc_auc"] > 0.85
    assert "val_average_precision" not in run.data.metrics


def test_unlabelled_rows_train_and_the_summary_says_what_is_missing(qsift, store, quick):
    result = qsift(quick["train"] + " dataset.label=null dataset.drop=[Fraud] baselines=true")
    assert "there is no ROC AUC" in result.out
    assert "test_roc_auc" not in only_run(store)[0].data.metrics


def test_a_dry_run_gives_the_count_and_makes_no_run(qsift, store, quick):
    assert (
        "Up to 12 candidates from 5 features: the search takes about"
        in qsift(quick["select"] + " selection.dry_run=true").out
    )
    assert not store.search_runs(["0"])


def test_a_failed_run_says_why(qsift, store, quick):
    result = qsift(quick["select"] + " dataset.label=Frod", check=False)
    run, _ = only_run(store)
    assert (result.status, run.info.status) == (1, "FAILED")
    assert result.err == 'qsift: dataset.label: no column "Frod" in "claims.csv". Did you mean "Fraud"?\n'
    # What passes for a file's names may be its first row, so the run keeps none of them.
    assert 'no column "Frod"' in run.data.tags["error"] and "Fraud" not in run.data.tags["error"]


@pytest.mark.parametrize(("kill", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_losses_show_while_training_and_a_killed_run_does_not_stay_running(store, quick, wait_for, kill, number):
    process = start(f"{quick['train']} {ENDLESS}")
    try:
        wait_for(lambda: any("train_loss" in run.data.metrics for run in store.search_runs(["0"])))
        kill(process.pid, number)
        _, err = process.communicate(timeout=60)
    finally:
        process.kill()
    assert "Traceback" not in err
    wait_for(lambda: only_run(store)[0].info.status == "KILLED")


def test_awkward_names_stay_text_everywhere(qsift, store, claims, quick):
    names = {"amount": "=cmd|$\\bad$", "hour": "<script>a/b</script>", "channel": 'it\'s "${x}"'}
    pd.read_csv(claims, dtype=str).rename(columns=names).to_csv("odd $ name.csv", index=False)
    for job in ("train", "select"):
        qsift(f"{quick[job]} 'dataset.path=odd $ name.csv' register=odd")
    run = store.search_runs(["0"])[0]
    features = pd.read_csv(Path(run.info.artifact_uri.removeprefix("file://")) / "baselines.csv")["features"]
    assert features[0].startswith("'=cmd")
    assert all(line.startswith("    ") for line in run.data.tags["mlflow.note.content"].splitlines())


def test_a_server_takes_a_sweep_and_when_it_goes_away_the_result_is_kept(
    qsift, quick, claims, loopback_server, monkeypatch, tmp_path, empty_store
):
    from qsift.jobs import train

    options = f"--backend-store-uri sqlite:///mlflow.db --artifacts-destination {tmp_path / 'served'} --workers 1"
    with loopback_server(f"mlflow server {options} --port {{port}}") as (server, url):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        qsift(f"{quick['select']} -m seed=0,1 tracking.experiment=remote register=remote alias=champion")
        client = MlflowClient()
        runs = client.search_runs([client.get_experiment_by_name("remote").experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * 3
        assert runs[0].info.artifact_uri.startswith("mlflow-artifacts:")
        qsift(f"predict model=models:/remote@champion input={claims} output=remote.csv")

        def stop_then_write(*arguments, write=train.write_model):
            os.killpg(server.pid, signal.SIGKILL)
            write(*arguments)

        monkeypatch.setattr(train, "write_model", stop_then_write)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        result = qsift(quick["train"] + " tracking.experiment=remote", check=False)

    (kept,) = (tmp_path / "qsift-unsaved").iterdir()
    assert result.status == 1
    assert f"kept in {kept}" in result.err
    qsift(f"predict model={kept / 'model'} input={claims} output=kept.csv")
    assert len(pd.read_csv("kept.csv")) == len(pd.read_csv("remote.csv")) == 900


def test_a_kept_identifier_is_searched(qsift, store, quick):
    qsift(quick["select"] + " dataset.keep=[claim_id]")
    assert any("claim_id" in names for names in pd.read_parquet(only_run(store)[1] / "candidates.parquet")["names"])


def test_on_a_full_disk_the_result_stays_whole_where_it_was_made(qsift, quick, monkeypatch, tmp_path):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("qsift.cli.recorder.log_model", full)
    monkeypatch.setattr("shutil.copytree", lambda source, target: full(target.mkdir()))
    result = qsift(quick["select"], check=False)
    assert "No space left" in result.err
    assert "amount" in load_model(re.search(r"model=(\S+)", result.err)[1]).columns
    assert not list((tmp_path / "qsift-unsaved").iterdir())


def test_the_command_registers_and_fails_through_its_second_process_as_it_does_without(qsift, store, quick):
    line = f"{quick['select']} seed=9 figures=svg register=claims alias=champion promote=if_better"
    qsift(line)
    first, first_files = only_run(store)
    out, err = start(line).communicate()
    assert "@champion stays on version 1" in out, err
    second = store.get_run(store.search_runs(["0"])[0].info.run_id)
    second_files = Path(second.info.artifact_uri.removeprefix("file://"))
    assert second.data.metrics | {"fit_seconds": 0} == first.data.metrics | {"fit_seconds": 0}
    assert {path.name for path in second_files.iterdir()} == {path.name for path in first_files.iterdir()}
    assert all((second_files / path.name).read_bytes() == path.read_bytes() for path in first_files.glob("*.png"))

    _, err = start(f"{line} dataset.label=Frod").communicate()
    failed = store.search_runs(["0"])[0]
    assert err == 'qsift: dataset.label: no column "Frod" in "claims.csv". Did you mean "Fraud"?\n'
    assert failed.info.status == "FAILED" and "Fraud" not in failed.data.tags["error"]
