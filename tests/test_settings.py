import subprocess
import sys

import pytest
import yaml

from qsift.files import PROJECT_ROOT

CHOICES = sorted(f"{path.parent.name}={path.stem}" for path in (PROJECT_ROOT / "conf").glob("*/*.yaml"))


@pytest.mark.parametrize("choice", CHOICES)
def test_every_choice_composes_into_a_valid_job(cli, choice):
    needs = "dataset.path=rows.csv" if choice in ("dataset=table", "dataset=images") else ""
    assert any(cli(f"{job} --show {choice} {needs}", check=False).status == 0 for job in ("train", "select"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train circuit.layer=4", 'circuit.layer: no such setting. Did you mean "circuit.layers"?'),
        ("train +typo=3", "typo: no such setting"),
        ("train circuit.layers=-1", "circuit.layers: -1 will not do"),
        ("train optimizer=adam optimizer.lr=nan", "optimizer.lr: nan will not do"),
        ("train optimizer.lr=0.1", "It comes with optimizer=adam or parameter_shift or sgd or spsa"),
        ("train dataset=mnst", 'no choice "mnst"'),
        ("select dataset.path=own.csv dataset.label=Fraud", "Add dataset=table"),
        ("select experiment=qfis_article dataset.path=own.csv", "Add dataset=table"),
        ("select dataset=/data/own.csv", "Write dataset=table dataset.path=/data/own.csv"),
        ("select max_features=3", 'Did you mean "selection.max_features"?'),
        ("train time_column=day", 'Did you mean "dataset.split.time_column"?'),
        ("train selection.max_features=3", "this command has no selection settings"),
        ("train circuit=zz", "`train` needs an ansatz"),
        ("select circuit=ring", "`select` needs a feature map"),
        ("train seed=1,2", "to sweep, add -m"),
        ("train -m circuit.layers=2,0", "circuit.layers: 0 will not do"),
        ("train -m circuit.layers=range(4,2)", "that sweep holds no value"),
        ("train -m circuit.layers=int(interval(2,9))", "Add sweep.trials=20"),
        ("train -m sweep.trials=3 circuit.layers=interval(2,9)", "circuit.layers: "),
        ("train -m sweep.trials=3 circuit.layers=int(interval(0,9))", "circuit.layers: 0 will not do"),
        ("select -m sweep.trials=3 selection.C=tag(log,interval(0,9))", "above 0 with tag(log"),
        ("train -m sweep.trials=3 seed=0,1", "there is no setting to tune"),
        ("train sweep.trials=3", "there is no setting to tune"),
        ("train -m sweep.trials=3 circuit.layers=2,4 backend=ibm", "nothing would judge the trials"),
        ("train -m circuit.layers=2,4 backend=ibm compute=dask", "paid for twice"),
        ("train experiment=qibo_tutorial optimizer=lbfgs optimizer.lr=0.1", "It comes with optimizer=adam"),
        ("train register=a/b", "register: 'a/b' will not do"),
        ("train register=a alias=latest", "MLflow reserves"),
        ("train alias=champion", "add register=NAME"),
        ("train register=a promote=if_better", "needs an alias"),
        ("train compute=dask", "add -m"),
        ("train layers 4", "is not an override"),
        ("train --config nowhere.yaml", "no .yaml file"),
        ("predict input=a.csv", "model: no value was given"),
        ("trian", "invalid choice"),
        ("ui", "there is no store"),
    ],
)
def test_a_bad_command_gets_one_line_and_does_nothing(cli, tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    result = cli(line, check=False)
    assert result.status == 1
    assert message in result.err
    assert result.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "key", "value"),
    [
        ("'dataset.label=Größe (cm)'", "label", "Größe (cm)"),
        ("'dataset.label=cost in $'", "label", "cost in $"),
        ('dataset.label="owner\'s"', "label", "owner's"),
        ("'dataset.drop=[Über,a b,\"c,d\"]'", "drop", ["Über", "a b", "c,d"]),
        ("dataset.label=1.10", "label", "1.10"),
        ("dataset.drop=[007,1e3,x1.0,5]", "drop", ["007", "1e3", "x1.0", 5]),
        ("dataset.name=", "name", None),
        ("'dataset.path=a,b (1).csv'", "path", "a,b (1).csv"),
        ("--dataset.label Fraud", "label", "Fraud"),
        ("'--overrides=++dataset.label=\"a b\" seed=1'", "label", "a b"),
    ],
)
def test_overrides_arrive_as_typed(cli, tmp_path, monkeypatch, typed, key, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a,b (1).csv").touch()
    settings = yaml.safe_load(cli(f"select --show dataset=table dataset.path=x.csv {typed}").out)
    assert settings["dataset"][key] == value


def test_mlflow_parameters_with_several_values_make_a_sweep(cli):
    shown = cli("train --show --overrides= --seed 0,1 --circuit.layers 4").out
    assert [(job["seed"], job["circuit"]["layers"]) for job in yaml.safe_load_all(shown)] == [(0, 4), (1, 4)]


@pytest.mark.parametrize(
    ("job", "preset", "group"),
    [
        ("train", "qibo_tutorial", "optimizer"),
        ("train", "qibo_tutorial", "dataset"),
        ("select", "qfis_article", "circuit"),
    ],
)
def test_a_preset_combines_with_every_choice_of_a_group_that_it_sets(cli, job, preset, group):
    choices = "z,zz,pauli" if group == "circuit" else "glob(*)"
    own_file = "dataset.path=rows.csv" if group == "dataset" else ""
    shown = cli(f"{job} --show -m experiment={preset} {group}={choices} {own_file}").out
    assert len({str(each[group]) for each in yaml.safe_load_all(shown)}) >= 3


def test_a_sweep_can_be_written_in_a_preset(cli, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text("# @package _global_\nhydra: {sweeper: {params: {seed: '3,4'}}}")
    shown = cli(f"train --show -m --config-dir {tmp_path} experiment=mine").out
    assert [job["seed"] for job in yaml.safe_load_all(shown)] == [3, 4]


def test_users_can_add_a_config_folder(cli, tmp_path):
    (tmp_path / "my conf" / "dataset").mkdir(parents=True)
    (tmp_path / "my conf" / "dataset" / "mine.yaml").write_text("defaults: [table, _self_]\npath: mine.csv\n")
    shown = cli(f"select --show --config-dir '{tmp_path / 'my conf'}' dataset=mine").out
    assert yaml.safe_load(shown)["dataset"]["path"] == "mine.csv"


@pytest.mark.parametrize("words", [["--version"], ["--help"], ["select", "--help"], ["train", "--show"]])
def test_help_and_settings_load_no_heavy_library(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "qsift", *words],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {
        "mlflow",
        "pandas",
        "numpy",
    }
    assert done.stdout
