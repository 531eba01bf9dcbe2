import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

from qsift.evaluation.leaderboard import SweepJob, across_seeds, leaderboard
from qsift.files import PROJECT_ROOT


def family(store):
    runs = store.search_runs(["0"])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert len(children) == len(runs) - 1
    return parent, children, Path(parent.info.artifact_uri.removeprefix("file://"))


def test_jobs_are_ranked_on_validation_never_on_test():
    entries = [
        SweepJob({"layers": layers, "seed": seed}, metrics={"val_average_precision": val, "test_roc_auc": 1 - val})
        for layers, seed, val in [("6", "0", 0.1), ("6", "1", 0.9), ("12", "0", 0.6), ("12", "1", 0.8)]
    ]
    table = leaderboard([SweepJob({"layers": "24", "seed": "0"}, error="no memory"), *entries])
    assert table.index.tolist() == [2, 4, 3, 1, 0]
    seeds = across_seeds(table, ["layers", "seed"])
    assert seeds["layers"].tolist() == ["12", "6"]
    assert seeds["val_average_precision_mean"].tolist() == pytest.approx([0.7, 0.5])
    assert seeds["val_average_precision_std"].iloc[0] == pytest.approx(0.02**0.5)


def test_one_failing_job_loses_no_other(qsift, store, quick):
    result = qsift(f"{quick['train']} -m circuit.trash_qubits=11,1 seed=0,1", check=False)
    parent, children, files = family(store)
    assert result.status == 1 and "2 of 4 jobs failed" in result.err
    assert sorted(child.info.status for child in children) == ["FAILED"] * 2 + ["FINISHED"] * 2
    table = pd.read_csv(files / "leaderboard.csv")
    assert table["circuit.trash_qubits"].tolist() == [1, 1, 11, 11]
    assert set(table["run_id"]) == {child.info.run_id for child in children}
    assert parent.data.tags["best_run"] == table["run_id"][0]
    assert {path.name for path in files.iterdir()} >= {"roc.png", "curves.png", "seeds.csv"}


def test_mlflow_run_makes_its_own_run_the_parent(store, quick):
    overrides = quick["select"].removeprefix("select ")
    command = ["mlflow", "run", PROJECT_ROOT, "--env-manager", "local", "-e", "select", "--run-name", "mine"]
    subprocess.run([*command, "-P", f"overrides={overrides}", "-P", "seed=0,1"], check=True)
    parent, children, _ = family(store)
    assert (parent.info.run_name, parent.info.status) == ("mine", "FINISHED")
    assert sorted(child.data.params["cfg.seed"] for child in children) == ["0", "1"]


@pytest.mark.parametrize("how", ["hydra/launcher=joblib hydra.launcher.n_jobs=2", "compute=dask compute.workers=2"])
def test_parallel_jobs_share_a_store_that_did_not_exist(tmp_path, quick, how):
    line = f"qsift {quick['select']} -m seed=0,1 register=both {how}"
    done = subprocess.run(shlex.split(line), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stderr.splitlines())[-2:] == ["seed=0: finished", "seed=1: finished"]
    assert len(done.stderr.splitlines()) == 4
    store = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    assert [child.info.status for child in family(store)[1]] == ["FINISHED"] * 2
    assert len(store.search_model_versions()) == 2
    assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", "mlruns"}
