"""Time whole commands, through each interface, with their peak memory.

    python benchmarks/interfaces.py defaults --against CHECKOUT    # the default jobs, in turns with another version
    python benchmarks/interfaces.py features [--only PATTERN]      # each feature, on a small and a large input

The features' inputs are generated here, and no default was chosen on them. Memory is the peak of the sum over a
command's processes, read ten times a second.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_classification

PROJECT = Path(__file__).resolve().parents[1]
SMALL_ROWS, SECONDS_A_LOOK = 2000, 0.1
TABLE = "dataset=table dataset.path={table} dataset.label=fraud"
IMAGES = "dataset=images dataset.path={images}"
FILES = "input={table} output=scores.csv"
READ = "import qsift; X = qsift.read_table('{table}'); y = X.pop('fraud') == 1; "


def python(code: str) -> str:
    return shlex.join([sys.executable, "-c", READ + code])


FEATURES = {
    "`prepare`": f"qsift prepare {TABLE}",
    "`train`": f"qsift train {TABLE}",
    "`train`, images": f"qsift train {IMAGES}",
    "`train`, images on 10 qubits": f"qsift train {IMAGES} dataset.size=32 detector.prototypes=0",
    "`train optimizer=adam`": f"qsift train {TABLE} optimizer=adam",
    "`train optimizer=spsa`": f"qsift train {TABLE} optimizer=spsa baselines=false",
    "`train`, a Qiskit ansatz": f"qsift train {TABLE} circuit.name=own:ansatz circuit.layers=8 baselines=false",
    "`train` on `fake_fez`": f"qsift train {TABLE} backend=aer backend.device=fake_fez baselines=false",
    "`train`, 3 seeds": f"qsift train {TABLE} -m seed=0,1,2 baselines=false",
    "`train`, 3 trials": f"qsift train {TABLE} -m sweep.trials=3 'circuit.layers=int(interval(4,48))' baselines=false",
    "`select`": f"qsift select {TABLE}",
    "`select baselines=false`": f"qsift select {TABLE} baselines=false",
    "`select`, hinge loss": f"qsift select {TABLE} selection.loss=hinge baselines=false",
    "`select circuit=pauli`": f"qsift select {TABLE} circuit=pauli baselines=false",
    "`select`, projected kernel": f"qsift select {TABLE} circuit.kernel=projected baselines=false",
    "`select`, trainable kernel": f"qsift select {TABLE} circuit.trainable=true baselines=false",
    "`select compute=dask`": f"qsift select {TABLE} compute=dask baselines=false",
    "`select backend=aer`": f"qsift select {TABLE} backend=aer baselines=false",
    "`predict`, autoencoder": f"qsift predict model=models:/train/1 {FILES}",
    "`predict`, QFIS": f"qsift predict model=models:/select/1 {FILES}",
    "`predict explain=true`, QFIS": f"qsift predict model=models:/select/1 {FILES} explain=true",
    "`evaluate`, QFIS": "qsift evaluate model=models:/select/1 input={table}",
    "`mlflow run -e train`": f"mlflow run {PROJECT} --env-manager local -e train -P 'overrides={TABLE}'",
    "Python: `QuantumAutoencoder`": python("qsift.QuantumAutoencoder(random_state=0).fit(X[~y]).score_samples(X)"),
    "Python: `QuantumFeatureSelector`": python("qsift.QuantumFeatureSelector(random_state=0).fit(X, y)"),
    "Python: `QuantumKernelSVC`": python(
        "X = X.iloc[:, :4]; qsift.QuantumKernelSVC().fit(X[:8000], y[:8000]).predict(X)"
    ),
    "Python: `load_model`": python("qsift.load_model('models:/select/1').predict(X)"),
    "Python: MLflow's pyfunc": python("import mlflow; mlflow.pyfunc.load_model('models:/select/1').predict(X)"),
}
OWN_ANSATZ = """
from qiskit.circuit.library import efficient_su2
def ansatz(qubits, layers, trash_qubits):
    return efficient_su2(qubits, reps=layers)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def run(command: str, folder: Path, variables: Mapping[str, object] = {}) -> Cost:
    """Run a command with the store and the cache in ``folder``."""
    own = {"QSIFT_CACHE": folder / "cache", "MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}", **variables}
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"} | {key: str(value) for key, value in own.items()}
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(shlex.split(command), cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                first = psutil.Process(process.pid)
                family = [first, *first.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_A_LOOK)
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()}")
    return Cost(seconds, peak / 1e9)


def make_inputs(folder: Path, rows: int) -> dict[str, Path]:
    """Write a table of 21 features with 3% positives, and a tenth as many images of 28 x 28."""
    paths = {"table": folder / f"table{rows}.csv", "images": folder / f"images{rows}.npy"}
    X, y = make_classification(rows, 20, n_informative=5, weights=[0.97], flip_y=0.002, random_state=7)
    kinds = np.array(list("abcdef"))[(X[:, 0] * 3).astype(int) % 6]
    pd.DataFrame(X.round(5)).add_prefix("x").assign(kind=kinds, fraud=y).to_csv(paths["table"], index=False)
    pictures = np.random.default_rng(7).integers(0, 60, (rows // 10, 28, 28), np.uint8)
    np.save(paths["images"], pictures + np.eye(28, dtype=np.uint8) * 150)
    return paths


def defaults(scratch: Path, against: Path, rows: int, repeats: int) -> None:
    """Print medians. An untimed first run of each makes the store, and fills the cache."""
    versions = {"this": PROJECT, "other": against.resolve()}

    def seconds(version: str, command: str, **variables: object) -> float:
        (scratch / version).mkdir(exist_ok=True)
        return run(command, scratch / version, {"PYTHONPATH": versions[version] / "src", **variables}).seconds

    def compare(name: str, command: str, times: int, compiles: bool = False) -> None:
        found: dict[str, list[float]] = {version: [] for version in versions}
        for _ in range(times):
            for version in versions:
                empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)} if compiles else {}
                found[version].append(seconds(version, command, **empty))
        this, other = (median(each) for each in found.values())
        print(f"| {name} | {this:.1f} s | {other:.1f} s | {other / this:.2f}x |", flush=True)

    print("| Command | This version | The other | Ratio |\n|---|---|---|---|")
    for job in ("train", "select"):
        for version in versions:
            seconds(version, f"qsift {job} baselines=false")
        compare(f"`qsift {job}`", f"qsift {job}", repeats)
    compare("`qsift select`, with nothing compiled yet", "qsift select", repeats, compiles=True)
    table = TABLE.format(**make_inputs(scratch, rows))
    for version in versions:
        seconds(version, f"qsift prepare {table}")
    compare(f"`qsift train optimizer=adam`, {rows:,} rows", f"qsift train {table} optimizer=adam", 1)


def features(scratch: Path, rows: int, only: str) -> None:
    """Print one run of each. `prepare` comes first, so the jobs find their table processed."""
    small, large = make_inputs(scratch, SMALL_ROWS), make_inputs(scratch, rows)
    (scratch / "own.py").write_text(OWN_ANSATZ)
    for job in ("train", "select"):
        run(f"qsift {job} {TABLE.format(**small)} register={job} baselines=false", scratch)
    print(f"| Feature | {SMALL_ROWS:,} rows | {rows:,} rows | Memory |\n|---|---|---|---|")
    for name, command in FEATURES.items():
        if re.search(only, name):
            quick, slow = (run(command.format(**inputs), scratch) for inputs in (small, large))
            print(f"| {name} | {quick.seconds:.1f} s | {slow.seconds:.1f} s | {slow.gigabytes:.1f} GB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["defaults", "features"])
    parser.add_argument("--against", type=Path, default=PROJECT, help="the checkout of another version")
    parser.add_argument("--repeats", type=int, default=3, help="of each default job")
    parser.add_argument("--only", default="", help="a pattern for the names of the features to time")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large table; a tenth as many images")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if arguments.part == "defaults":
            defaults(Path(temporary), arguments.against, arguments.rows, arguments.repeats)
        else:
            features(Path(temporary), arguments.rows, arguments.only)
