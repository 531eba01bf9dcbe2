"""What users stored with a release still opens. The files under ``released/`` are never rewritten."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import qsift
from qsift.cli.arguments import parse
from qsift.cli.compose import Composer
from qsift.config.jobs import PrepareConfig
from qsift.data.store.cache import load_dataset
from qsift.kernels.maps.build import build_map
from qsift.models.storage import FORMAT_VERSION
from qsift.selection.candidates import Space
from qsift.selection.evaluators import simulator
from qsift.selection.executors import ThreadExecutor
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem
from qsift.selection.search import Search
from qsift.selection.strategies import Forward

RELEASED = Path(__file__).parent / "released"
MODELS = sorted(path.parent for path in RELEASED.glob("*/*/model.json"))
ON_A_DEVICE = (
    "predict model=model input=input.csv output=scores.csv "
    "backend=ibm backend.device=fake_guadalupe backend.shots=64 backend.bases=2"
)
#: The loss by which each release ranked candidates by default.
JOURNAL_LOSSES = {"format-1": "hinge", "format-2": "least_squares"}
TABLE = "dataset=table dataset.path=claims.csv dataset.label=Fraud dataset.split.time_column=filed"


def each(kind):
    folders = sorted(RELEASED.glob(f"*/{kind}"))
    return pytest.mark.parametrize("folder", folders, ids=lambda path: f"{path.parent.name}/{path.name}")


def assert_scores(result, folder):
    """Every row of a stored input could be scored, so its ``problem`` is empty."""
    expected = pd.read_csv(folder / "expected.csv").drop(columns="problem", errors="ignore")
    pd.testing.assert_frame_equal(result[expected.columns], expected, atol=1e-7)


def search(journal, loss):
    """A search on values that are the same to the last bit on every machine."""
    values = (np.arange(160)[:, None] + 3) ** np.arange(2, 7) % 257 / 256
    labels = values[:, 1] + values[:, 3] > 1.1
    held_out = values[80:][np.argsort(~labels[80:], kind="stable")]
    fold = Fold(values[:80], labels[:80], np.ones(80), held_out, int(labels[80:].sum()))
    maps = {size: build_map("zz", size, 2, "full", ()) for size in (2, 3)}
    problem, threads = Problem((fold,), maps, Criteria("roc_auc", 0.25, 0.01), 1.0, 3.0, loss), ThreadExecutor(1)
    space = Space((), tuple(range(5)), 2, 3, 1)
    return Search(problem, Forward(space, 0.0), simulator(), threads, threads, journal and str(journal)).run(
        lambda event: None
    )


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_model_gives_its_scores(folder):
    model = qsift.load_model(folder)
    assert_scores(model.predict(pd.read_csv(folder / "input.csv")), folder)
    if folder.name != "qfis-xgboost":  # trees alone have no circuit
        assert model.circuits().qiskit.num_qubits >= 2


@each("autoencoder-table")
def test_an_earlier_model_reads_strictly(folder):
    model, rows = qsift.load_model(folder), pd.read_csv(folder / "input.csv", dtype=str)
    rows.loc[1, "amount"] = "204,39"
    rows.loc[2, "filed"] = "09/08/2024"
    result, expected = model.predict(rows), pd.read_csv(folder / "expected.csv")
    np.testing.assert_allclose(result["score"], expected["score"].mask(expected.index == 2), atol=1e-7)
    assert "read.day_first" in result.loc[2, "problem"]


@each("run-*")
def test_a_logged_model_opens_through_its_own_loader(folder):
    for load in (mlflow.pyfunc.load_model, qsift.load_model):
        assert_scores(load(str(folder / "model")).predict(pd.read_csv(folder / "input.csv")), folder)


@each("run-*")
def test_a_runs_config_repeats_it(folder, cli, store):
    """Rounding may lead a fit elsewhere on another processor, so the scores need only lie in the run's intervals."""
    cli(f"{folder.name.removeprefix('run-')} --config {folder / 'config.yaml'} output=results")
    stored, repeated = (json.loads((place / "metrics.json").read_text()) for place in (folder, Path("results")))
    assert stored["test_roc_auc_low"] < repeated["test_roc_auc"] < stored["test_roc_auc_high"]


def test_the_current_format_has_its_released_models():
    assert len([path for path in MODELS if path.parent.name == f"format-{FORMAT_VERSION}"]) >= 4


@each("journal")
def test_a_journal_resumes_its_search(folder, tmp_path):
    loss = JOURNAL_LOSSES[folder.parent.name]
    resumed, fresh = search(shutil.copytree(folder, tmp_path / "journal"), loss), search(None, loss)
    assert resumed.resumed == 10 + 3
    assert resumed.steps == fresh.steps
    for stages in zip(resumed.stages, fresh.stages, strict=True):
        np.testing.assert_allclose(*(next(stage.chunks())[1][:, 1] for stage in stages), atol=0.005)


@each("journal")
def test_a_journal_is_not_read_by_a_search_with_another_loss(folder, tmp_path):
    (loss,) = set(JOURNAL_LOSSES.values()) - {JOURNAL_LOSSES[folder.parent.name]}
    assert search(shutil.copytree(folder, tmp_path / "journal"), loss).resumed == 0


@each("processed")
def test_an_earlier_processed_file_is_rebuilt_with_the_same_values(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(folder / "claims.csv", tmp_path)
    config = PrepareConfig(**Composer(parse(["prepare", *TABLE.split()])).jobs()[0].settings).dataset
    (tmp_path / "data" / "processed").mkdir(parents=True)
    stored = Path(shutil.copy(folder / "claims.arrow", tmp_path / "data" / "processed"))
    Path("dvc.lock").write_text(f"md5: {hashlib.md5(stored.read_bytes()).hexdigest()}\n")
    dataset = load_dataset(config)
    earlier = pa.ipc.open_file(stored).read_pandas()
    assert stored.read_bytes() == (folder / "claims.arrow").read_bytes()
    names = json.loads(pa.ipc.open_file(stored).schema.metadata[b"qsift"])["names"]
    for position, name in enumerate(names):
        column = earlier[str(position)].rename(name)
        pd.testing.assert_series_equal(dataset.features[name].astype(column.dtype), column)
    assert (dataset.labels == earlier["labels"]).all() and (dataset.times == earlier["times"]).all()


@pytest.fixture
def interrupted(folder, tmp_path, monkeypatch):
    """The working directory of a `predict` that died after its job. Format 1 kept its ledger in the cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QSIFT_CACHE", str(tmp_path))
    monkeypatch.setenv("QSIFT_STATE", str(tmp_path / "state"))
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(folder.parent / "qfis-zz", "model")


@each("ledger")
def test_a_ledger_gives_back_what_was_paid_for(folder, cli, interrupted):
    cli(f"{ON_A_DEVICE} backend.budget=0")
    assert_scores(pd.read_csv("scores.csv"), folder)


@each("ledger")
def test_an_unusable_row_costs_nothing_on_a_device(folder, cli, interrupted):
    header, *lines = Path("input.csv").read_text().splitlines()
    Path("input.csv").write_text("\n".join([header, lines[0], "oops,oops" + "," * (header.count(",") - 1), *lines[1:]]))
    cli(f"{ON_A_DEVICE} backend.budget=0")
    scored = pd.read_csv("scores.csv")
    np.testing.assert_allclose(scored["score"].drop(1), pd.read_csv("expected.csv")["score"], atol=1e-7)
    assert scored.loc[1, ["score", "exact_score"]].isna().all() and scored.loc[1, "exact_is_anomaly"]


def test_a_model_in_a_folder_scores_without_mlflow():
    code = f"import sys, qsift; qsift.load_model({str(MODELS[0])!r}); print('mlflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
