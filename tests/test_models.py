import io
import json
import os
import shutil
import site
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc.scoring_server import invocations, parse_csv_input
from qibo.backends import NumpyBackend
from qiskit import qasm2
from qiskit.quantum_info import Operator
from sklearn.metrics import roc_auc_score

import qsift
from qsift.cli.arguments import parse
from qsift.cli.compose import Composer
from qsift.cli.tracked import job_config
from qsift.data.split import split_dataset
from qsift.data.store.cache import load_dataset

JOBS = ("train", "select")


@pytest.fixture(scope="module", autouse=True)
def registry(module_store, cli, quick):
    for job in JOBS:
        cli(f"{quick[job]} register={job} alias=champion")
    return module_store


@pytest.fixture(scope="module")
def rows(claims):
    return pd.read_csv(claims)


def folder_of(job):
    return Path(mlflow.artifacts.download_artifacts(f"models:/{job}@champion"))


@pytest.mark.parametrize("job", JOBS)
def test_a_registered_model_links_to_its_run_and_reproduces_its_test_scores(registry, quick, rows, job):
    version = registry.get_model_version(job, "1")
    run = registry.get_run(version.run_id)
    assert version.tags["dataset_hash"] == run.inputs.dataset_inputs[0].dataset.digest
    assert float(version.tags["test_roc_auc"]) == run.data.metrics["test_roc_auc"]

    config = job_config(job, Composer(parse(quick[job].split())).jobs()[0].settings)
    test = rows.iloc[split_dataset(load_dataset(config.dataset), config.dataset.split, 0).test]
    result = mlflow.pyfunc.load_model(f"models:/{job}/1").predict(test[test.columns[::-1]])
    assert list(result.columns) == ["score", "is_anomaly", *(["probability"] if job == "select" else []), "problem"]
    assert roc_auc_score(test["Fraud"] == "yes", result["score"]) == pytest.approx(run.data.metrics["test_roc_auc"])
    assert result["is_anomaly"][test["Fraud"] == "yes"].mean() == pytest.approx(run.data.metrics["test_recall"])


@pytest.mark.parametrize("job", JOBS)
def test_missing_and_unusable_values_are_named(rows, job):
    model = mlflow.pyfunc.load_model(f"models:/{job}@champion")
    for bad in (rows.drop(columns="hour"), rows.assign(hour=np.nan), rows.assign(hour="noon")):
        with pytest.raises(MlflowException, match="hour"):
            model.predict(bad)


@pytest.mark.parametrize("job", JOBS)
def test_a_model_holds_no_pickle_and_no_training_row(rows, job):
    folder = folder_of(job)
    assert {path.suffix for path in folder.rglob("*") if path.is_file()} <= {
        "",
        ".json",
        ".npz",
        ".py",
        ".pyc",
        ".txt",
        ".yaml",
        ".zip",
    }
    pins = [f"{name}=={metadata.version(name)}" for name in ("mlflow", "numpy", "pandas", "pyarrow")]
    assert (folder / "requirements.txt").read_text().split() == pins
    assert yaml.safe_load((folder / "conda.yaml").read_text())["dependencies"][-1] == {"pip": pins}
    example = json.loads((folder / "input_example.json").read_text())
    assert example["data"][0][example["columns"].index("amount")] not in set(rows["amount"])


def test_models_score_where_neither_qsift_nor_its_heavy_libraries_are_installed(rows, claims, tmp_path):
    absent = (
        "qsift",
        "_editable",
        "tensorflow",
        "qibo",
        "qiskit",
        "numba",
        "hydra",
        "omegaconf",
        "platformdirs",
    )
    for path in Path(site.getsitepackages()[0]).iterdir():
        if not path.name.lower().startswith(absent):
            (tmp_path / path.name).symlink_to(path)
    script = f"""
import mlflow, pandas
for job in {JOBS}:
    print(mlflow.pyfunc.load_model(f"models:/{{job}}@champion").predict(pandas.read_csv("{claims}"))["score"].sum())
import qsift
assert "qsift.zip" in qsift.__file__
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-S", "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = [qsift.load_model(f"models:/{job}@champion").predict(rows)["score"].sum() for job in JOBS]
    assert list(map(float, done.stdout.split())) == pytest.approx(expected)


def test_a_served_model_scores_rows_and_names_bad_ones(rows, loopback_server):
    def post(url, frame, **more):
        records = json.loads(frame.to_json(orient="records", double_precision=15))
        body = json.dumps({"dataframe_records": records, **more}).encode()
        with urlopen(Request(f"{url}/invocations", body, {"Content-Type": "application/json"})) as answer:
            return pd.DataFrame(json.load(answer, parse_constant=pytest.fail)["predictions"])

    command = "mlflow models serve -m models:/select@champion --env-manager local --port {port}"
    with loopback_server(command, "/ping") as (_, url):
        expected = qsift.load_model("models:/select@champion").predict(rows[:5])
        pd.testing.assert_frame_equal(post(url, rows[:5]), expected)
        spoilt = post(url, rows[:5].assign(hour=[None, *rows["hour"][1:5]]), params={"explain": True})
        reasons = qsift.load_model("models:/select@champion").predict(rows[1:5], explain=True)["driver"]
        assert spoilt["driver"].fillna("").tolist() == ["", *reasons.fillna("")]
        np.testing.assert_allclose(spoilt["score"], [np.nan, *expected["score"][1:]])
        assert spoilt.loc[0, "is_anomaly"] and 'column "hour"' in spoilt.loc[0, "problem"]
        with pytest.raises(HTTPError) as refusal:
            post(url, rows[:1].assign(hour=None))
        assert "the value is missing" in refusal.value.read().decode()


def test_a_model_without_an_input_schema_takes_every_form_of_request(rows, tmp_path):
    folder = mlflow.artifacts.download_artifacts("models:/select@champion", dst_path=tmp_path)
    signature = mlflow.models.get_model_info(folder).signature
    mlflow.models.set_signature(folder, ModelSignature(None, signature.outputs, signature.params))
    model, records = mlflow.pyfunc.load_model(folder), rows[:3].to_dict("records")
    expected = qsift.load_model(folder).predict(rows[:3], explain=True)
    forms = [("dataframe_records", records), ("instances", records), ("inputs", records)]
    for form, data in [*forms, ("inputs", rows[:3].to_dict("list")), ("inputs", records[0])]:
        body = json.dumps({form: data, "params": {"explain": True}})
        answer = pd.DataFrame(json.loads(invocations(body, "application/json", model, None).response)["predictions"])
        assert answer["score"].tolist() == pytest.approx(expected["score"][: len(answer)].tolist())
        assert answer["driver"][0] == expected["driver"][0]
    with pytest.raises(MlflowException, match='no column "hour"'):
        model.predict(rows.drop(columns="hour"))


def test_an_image_model_takes_any_pixel_type_and_predict_reads_arrays(cli):
    images = np.random.default_rng(0).integers(0, 255, (200, 6, 6), np.uint8)
    np.save("images.npy", images)
    cli("train dataset=images dataset.path=images.npy dataset.size=4 circuit.layers=2 register=images")
    cli("predict model=models:/images/1 input=images.npy output=images.csv")
    model = mlflow.pyfunc.load_model("models:/images/1")
    for form in (images, images.astype(float), images.reshape(200, 36)):
        np.testing.assert_allclose(model.predict(form)["score"], pd.read_csv("images.csv")["score"])


def test_a_selection_of_pixels_takes_whole_images_and_training_knows_their_width(cli):
    rng = np.random.default_rng(0)
    images, odd = rng.integers(0, 100, (300, 4, 16), np.uint8), np.arange(300) % 3 == 0
    images[odd, 2:, :2] += 150
    np.savez("odd.npz", x=images, y=odd)
    data = "dataset=images dataset.path=odd.npz dataset.size=[2,8] baselines=false"
    cli(f"select {data} selection.start_size=1 selection.max_features=1 register=pixels")
    for load in (qsift.load_model, mlflow.pyfunc.load_model):
        assert roc_auc_score(odd, load("models:/pixels/1").predict(images)["score"]) > 0.99
    cli(f"train {data} circuit.layers=1 optimizer.epochs=1 register=oblong")
    assert qsift.load_model("models:/oblong/1").scorer.encoding.pixels.columns == 8


def test_one_call_gives_the_same_circuit_in_three_forms():
    circuits = qsift.load_model("models:/train@champion").circuits()
    unitary = Operator(circuits.qibo.unitary(NumpyBackend()))
    assert Operator(circuits.qiskit).equiv(unitary)
    assert Operator(qasm2.loads(circuits.qasm)).equiv(unitary)
    feature_map = qsift.load_model("models:/select@champion")
    assert feature_map.circuits().qiskit.num_parameters == len(feature_map.columns)
    assert feature_map.circuits().qasm.startswith("OPENQASM 3")


def test_train_chains_from_a_selection_and_from_angles(registry, cli, quick):
    selection = registry.get_model_version("select", "1").run_id
    cli(f"{quick['train']} columns_from={selection} register=chained seed=3")
    assert qsift.load_model("models:/chained/1").origin == qsift.load_model("models:/select/1").origin
    leaky = cli(f"{quick['train']} columns_from={selection} dataset.split.seed=3", check=False)
    assert "has seen this run's test rows" in leaky.err
    assert qsift.load_model("models:/chained/1").columns == qsift.load_model("models:/select/1").columns

    cli(f"{quick['train']} optimizer=sgd optimizer.lr=1e-12 start_from=models:/train@champion register=warm")
    warm, source = (qsift.load_model(f"models:/{name}/1").scorer.parameters for name in ("warm", "train"))
    np.testing.assert_allclose(warm, source, atol=1e-5)
    assert registry.search_runs(["0"])[0].data.params["cfg.start_from"] == "models:/train/1"
    refused = cli(f"{quick['train']} circuit.layers=3 start_from=models:/train/1", check=False)
    assert "circuit.layers=2" in refused.err


def test_predict_keeps_order_and_ids_across_chunks(cli, claims, rows, monkeypatch):
    monkeypatch.setattr("qsift.data.tables.delimited._CHUNK_BYTES", 1)
    many = pd.concat([pd.read_csv(claims, dtype=str)] * 150, ignore_index=True)
    many["claim_id"] = [f"{number:07}" for number in range(len(many))]
    many.to_csv("many.csv", index=False)
    cli("predict model=models:/train@champion input=many.csv output=many.parquet explain=true")
    scored = pd.read_parquet("many.parquet")
    model = qsift.load_model("models:/train@champion")
    assert list(scored.columns) == ["claim_id", "score", "is_anomaly", "driver", "driver_2", "driver_3", "problem"]
    assert scored["claim_id"].tolist() == many["claim_id"].tolist()
    np.testing.assert_allclose(scored["score"], np.tile(model.predict(rows)["score"], 150))
    assert set(scored["driver"]) <= set(model.columns)


def test_predict_writes_a_row_for_each_row_and_never_passes_an_unusable_one(cli, rows):
    lines = rows[:20].assign(amount=["oops", *rows["amount"][1:20]]).to_csv(index=False).splitlines()
    separators = "," * (rows.shape[1] - 1)
    Path("some.csv").write_text("\n".join([*lines, "cut,short", *[separators] * 30]))
    out = cli("predict model=models:/train/1 input=some.csv output=scored.csv explain=true").out
    assert "19 rows" in out and "32 of the rows" in out and 'row 1: "oops" is not a number' in " ".join(out.split())
    scored = pd.read_csv("scored.csv")
    np.testing.assert_allclose(scored["score"][1:20], qsift.load_model("models:/train/1").predict(rows[1:20])["score"])
    unusable = scored[scored["problem"].notna()]
    assert unusable.index.tolist() == [0, *range(20, 51)]
    assert unusable["is_anomaly"].all() and unusable[["score", "driver"]].isna().all(axis=None)
    assert unusable.loc[20, "problem"].startswith("line 22")


def test_a_model_reads_as_its_training_file_wrote_and_predict_can_overrule_it(cli, quick, rows):
    table = rows[["amount", "hour", "Fraud"]].assign(amount=(rows["amount"] % 7 + 1).round(3))
    table["release"] = np.resize(["1.1", "1.10", "1.10"], len(table))
    table.to_csv("commas.csv", index=False, sep=";", decimal=",")
    table.to_csv("points.csv", index=False)
    cli(f"{quick['train']} dataset.path=commas.csv dataset.read.text=release register=commas")
    expected = qsift.load_model("models:/commas/1").predict(table)["score"]
    score = "predict model=models:/commas/1 output=scored.csv"
    assert "read.decimal=point" in cli(f"{score} input=points.csv", check=False).err
    for words in ("input=commas.csv", "input=points.csv read.decimal=point"):
        cli(f"{score} {words}")
        np.testing.assert_allclose(pd.read_csv("scored.csv")["score"], expected)

    served = mlflow.pyfunc.load_model("models:/commas/1")
    request = parse_csv_input(io.StringIO(table[1:2].to_csv(index=False)), served.metadata.get_input_schema())
    assert served.predict(request).loc[0, "score"] == pytest.approx(expected[1])


def test_predict_loses_nothing_when_it_refuses(cli, rows):
    rows.assign(amount=rows["amount"].mask(rows.index >= 700)).to_csv("gap.csv", index=False)
    Path("earlier.csv").write_text("earlier")
    before = Path("gap.csv").read_bytes()
    assert (
        'column "amount", row 701' in cli("predict model=models:/train/1 input=gap.csv output=earlier.csv", False).err
    )
    assert "never overwritten" in cli("predict model=models:/train/1 input=gap.csv output=./gap.csv", False).err
    assert "cannot load" in cli("predict model=models:/nobody/1 input=gap.csv output=x.csv", False).err
    assert (Path("earlier.csv").read_text(), Path("gap.csv").read_bytes()) == ("earlier", before)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", '{"format_version": 99}', "format version 99.*Upgrade qsift"),
        ("model.json", '{"format_version": 1', "is damaged"),
        ("arrays.npz", "PK\x03\x04", "is damaged"),
        ("arrays.npz", "", "is damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, name, content, message):
    folder = shutil.copytree(folder_of("select") / "artifacts" / "model", tmp_path / "model")
    (folder / name).write_text(content)
    with pytest.raises(qsift.QsiftError, match=message):
        qsift.load_model(folder)
