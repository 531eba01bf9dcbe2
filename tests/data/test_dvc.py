"""The project's own pipeline, run by the real DVC in a copy of the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from qsift.data.store.cache import load_dataset
from qsift.files import PROJECT_ROOT


@pytest.fixture
def checkout(tmp_path, monkeypatch, cache):
    root = tmp_path / "checkout"
    for name in ("src", "conf", "data/raw"):
        shutil.copytree(PROJECT_ROOT / name, root / name)
    (root / ".dvc").mkdir()
    for name in ("dvc.yaml", "dvc.lock", ".dvcignore", ".dvc/config"):
        shutil.copy(PROJECT_ROOT / name, root / name)
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(root / "src"))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    return root


def dvc(*arguments):
    done = subprocess.run(["dvc", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_pipeline(checkout, configure, tmp_path):
    committed = (checkout / "dvc.lock").read_text()
    dvc("repro", "prepare")
    assert (checkout / "dvc.lock").read_text() == committed  # so the bytes are those of the last build

    output = checkout / "data" / "processed" / "creditcard.arrow"
    built = output.read_bytes()
    fresh = load_dataset(configure("creditcard"))
    assert fresh.path == output
    assert fresh.digest == yaml.safe_load(committed)["stages"]["prepare@creditcard"]["outs"][0]["md5"]
    overridden = load_dataset(configure("creditcard", drop=[]))
    assert (overridden.features.shape[1], output.read_bytes()) == (30, built)
    output.write_bytes(built[:100_000] + b"edited" + built[100_006:])
    assert load_dataset(configure("creditcard")).digest == fresh.digest
    output.write_bytes(built)

    with (checkout / "conf" / "dataset" / "mnist.yaml").open("a") as file:
        file.write("size: 4\n")
    log = dvc("repro", "prepare")
    assert "Running stage 'prepare@mnist'" in log
    assert "'prepare@creditcard' didn't change" in log

    with (checkout / ".dvc" / "config").open("a") as file:
        file.write(f"['remote \"folder\"']\n    url = {tmp_path / 'remote'}\n")
    dvc("push", "-r", "folder", "prepare")
    shutil.rmtree(checkout / ".dvc" / "cache")
    shutil.rmtree(output.parent)
    dvc("pull", "-r", "folder", "prepare")
    assert output.read_bytes() == built


def test_a_users_table_becomes_a_stage(checkout, claims, configure):
    claims.to_csv("claims.csv", index=False)
    Path("conf/dataset/claims.yaml").write_text("defaults: [table, _self_]\npath: claims.csv\nlabel: Fraud\n")
    output = "data/processed/claims.arrow"
    stage = ["-n", "claims", "-d", "claims.csv", "-p", "conf/dataset/claims.yaml:", "-o", output]
    dvc("stage", "add", "--run", *stage, "qsift", "prepare", "dataset=claims", f"output={output}")
    assert load_dataset(configure("table", path="claims.csv", label="Fraud")).path == checkout / output


def test_repro_runs_both_jobs_and_dvc_shows_their_results(store, checkout):
    quicker = {"run": {"baselines": False}, "circuit/ring": {"layers": 2}, "selection/default": {"max_features": 3}}
    for name, changes in quicker.items():
        path = checkout / "conf" / f"{name}.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))
    dvc("repro")
    shown = json.loads(dvc("metrics", "show", "--json"))[""]["data"]
    for run in store.search_runs(["0"]):
        metrics = shown.pop(f"results/{run.data.tags['job']}/metrics.json")["data"]
        assert metrics["test_roc_auc"] == run.data.metrics["test_roc_auc"]
    assert not shown
    dvc("plots", "show")
    page = Path("dvc_plots/index.html").read_text()
    assert all(word in page for word in ("tpr", "val_loss", "val_kpi"))
