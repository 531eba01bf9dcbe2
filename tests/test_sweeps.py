import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

from qsift.cli import children as children_module
from qsift.cli.arguments import parse
from qsift.cli.compose import Composer
from qsift.cli.tracked import job_config
from qsift.evaluation.leaderboard import label
from qsift.evaluation.outcome import Outcome
from qsift.files import PROJECT_ROOT


def family(store):
    runs = store.search_runs(["0"])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert len(children) == len(runs) - 1
    return parent, children, Path(parent.info.artifact_uri.removeprefix("file://"))


class FakeJobs:
    """Stands in for the fit. The loss is lowest at 7 layers, and the job numbered ``stop_at`` is interrupted."""

    def __init__(self):
        self.done, self.stop_at, self.validated = [], None, True

    def __call__(self, command, job, recorder, terminal, elsewhere, on_finish):
        recorder.start(command, "fake", job_config(command, job.settings), {})
        if len(self.done) == self.stop_at:
            raise KeyboardInterrupt
        layers = job.settings["circuit"]["layers"]
        recorder.measure({"fit_seconds": 0}, 0)
        on_finish(Outcome(None, ranking={"val_loss": abs(layers - 7)} if self.validated else {}))
        self.done.append((layers, job.settings["seed"]))


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr(children_module, "run_tracked", jobs := FakeJobs())
    monkeypatch.setattr("qsift.evaluation.sweep_report._draw", lambda *_: None)
    return jobs


@pytest.mark.parametrize("sweep", ["circuit.layers=2,7", "sweep.trials=2 circuit.layers=int(interval(1,99))"])
def test_the_same_command_resumes_a_stopped_sweep_as_if_unbroken(qsift, store, quick, fake, sweep):
    line = f"{quick['train']} -m {sweep} seed=0,1"
    fake.stop_at = 3
    assert qsift(line, check=False).status == 130
    fake.stop_at = None
    assert "of which 3 jobs are finished" in qsift(line).err
    parent, children, files = family(store)
    assert len(fake.done) == len(set(fake.done)) == len(pd.read_csv(files / "leaderboard.csv")) == 4
    assert parent.info.status == "FINISHED"
    assert sorted(child.info.status for child in children) == ["FINISHED"] * 4 + ["KILLED"]
    assert parent.data.metrics["val_loss"] == min(abs(layers - 7) for layers, _ in fake.done)

    assert "Resuming" not in qsift(line).err  # a finished sweep is repeated
    assert fake.done[4:] == fake.done[:4]


def test_under_mlflow_run_each_attempt_takes_over_the_finished_jobs(qsift, store, quick, fake, monkeypatch):
    for fake.stop_at in (1, 2, None):
        parent = store.create_run("0").info.run_id
        monkeypatch.setenv("MLFLOW_RUN_ID", parent)
        result = qsift(f"{quick['train']} -m circuit.layers=2,7,9", check=False)
    assert result.status == 0 and [layers for layers, _ in fake.done] == [2, 7, 9]
    children = store.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{parent}'")
    assert [child.info.status for child in children] == ["FINISHED"] * 3


def test_a_swept_function_is_named_as_it_was_typed():
    composer = Composer(parse(["train", "-m", "circuit.name=lab:ising,ring"]))
    assert [label(job.overrides) for job in composer.jobs()] == ["circuit.name=lab:ising", "circuit.name=ring"]


def test_a_sweep_does_not_resume_on_changed_data(qsift, quick, claims, fake, tmp_path):
    (path := tmp_path / "mine.csv").write_text(claims.read_text())
    line, fake.stop_at = f"{quick['train']} dataset.path={path} -m circuit.layers=2,7", 1
    qsift(line, check=False)
    path.write_text(claims.read_text().replace("web", "phone"))
    fake.stop_at = None
    qsift(line)
    assert [layers for layers, _ in fake.done] == [2, 2, 7]


def test_without_validation_scores_a_sweep_is_unranked_and_tuning_stops(qsift, store, quick, fake):
    fake.validated = False
    out = qsift(f"{quick['train']} -m circuit.layers=2,7 register=claims alias=champion").out
    assert "Unranked" in out and "Best model" not in out and "@champion was not moved" in out
    assert "best_run" not in family(store)[0].data.tags
    refused = qsift(f"{quick['train']} -m sweep.trials=9 circuit.layers=range(1,99)", check=False)
    assert "nothing can judge the trials" in refused.err and len(fake.done) == 3


def test_a_noisy_sweep_is_won_on_the_device_and_a_failing_job_loses_no_other(qsift, store, quick):
    swept = "backend.shots=4096,2 circuit.trash_qubits=11,1"
    result = qsift(f"{quick['train']} -m backend=aer {swept} register=claims alias=champion", check=False)
    parent, children, files = family(store)
    assert result.status == 1 and "2 of 4 jobs failed" in result.err
    assert sorted(child.info.status for child in children) == ["FAILED"] * 2 + ["FINISHED"] * 2
    table = pd.read_csv(files / "leaderboard.csv")
    assert set(table["run_id"]) == {child.info.run_id for child in children}
    assert table["backend.shots"].tolist() == [4096, 2, 4096, 2]

    best, second = (store.get_run(run_id).data.metrics for run_id in table["run_id"][:2])
    assert best["val_average_precision"] == second["val_average_precision"]
    assert best["device_val_average_precision"] > second["device_val_average_precision"]
    assert parent.data.metrics["val_average_precision"] == best["device_val_average_precision"]
    assert parent.data.metrics["test_roc_auc"] == best["test_roc_auc"]
    assert parent.data.tags["best_run"] == store.get_model_version_by_alias("claims", "champion").run_id
    assert parent.data.tags["best_run"] == table["run_id"][0]
    assert {path.name for path in files.iterdir()} >= {"roc.png", "curves.png", "settings.png", "seeds.csv"}
    assert "It leads backend.shots=2" in (files / "report.html").read_text()


def test_mlflow_run_makes_its_own_run_the_parent(store, quick):
    overrides = quick["select"].removeprefix("select ")
    command = ["mlflow", "run", PROJECT_ROOT, "--env-manager", "local", "-e", "select", "--run-name", "mine"]
    subprocess.run([*command, "-P", f"overrides={overrides}", "-P", "seed=0,1"], check=True)
    parent, children, files = family(store)
    assert (parent.info.run_name, parent.info.status) == ("mine", "FINISHED")
    assert sorted(child.data.params["cfg.seed"] for child in children) == ["0", "1"]
    assert "amount" in parent.data.tags["selected_features"] and (files / "features.png").exists()


def test_parallel_trials_share_a_store_that_did_not_exist(tmp_path, quick):
    tuning = "sweep.trials=2 selection.C=1,2 hydra/launcher=joblib hydra.launcher.n_jobs=2"
    line = f"qsift {quick['select']} -m {tuning} register=both"
    done = subprocess.run(shlex.split(line), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stderr.splitlines())[-2:] == ["selection.C=1: finished", "selection.C=2: finished"]
    assert not re.search("INFO|warning", done.stderr, re.IGNORECASE)
    store = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    assert [child.info.status for child in family(store)[1]] == ["FINISHED"] * 2
    assert len(store.search_model_versions()) == 2
    assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", "mlruns"}
