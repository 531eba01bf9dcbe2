"""Time every feature through each interface, on small and large inputs, cold and warm, with peak memory.

    python benchmarks/interfaces.py [--only PATTERN] [--rows 1000000]

The inputs are generated here, and no default was chosen on them. Cold means an empty cache and no store yet. Memory is
the peak of the largest process. The floor of a job is importing its libraries and opening an empty MLflow run,
through the same interface.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
SHARED = "hydra, pandas, matplotlib.figure, mlflow, mlflow.pyfunc, sklearn.ensemble, sklearn.svm"
LIBRARIES = {"train": f"{SHARED}, tensorflow, qibo", "select": f"{SHARED}, numba, xgboost"}
FLOOR = "import {}; mlflow.start_run(); mlflow.end_run()"
#: With the garbage collector set as the `qsift` command sets it.
LEAN_FLOOR = f"import gc; gc.set_threshold(20_000, 1000); {FLOOR}; gc.freeze()"

MAKE_INPUTS = """
import sys, numpy as np, pandas as pd
from sklearn.datasets import make_classification
for name, rows in (("small", 2000), ("large", int(sys.argv[1]))):
    X, y = make_classification(rows, 20, n_informative=5, weights=[0.97], flip_y=0.002, random_state=7)
    frame = pd.DataFrame(X.round(5)).add_prefix("x")
    kinds = np.array(list("abcdef"))[(X[:, 0] * 3).astype(int) % 6]
    frame.assign(kind=kinds, fraud=y).to_csv(f"{name}.csv", index=False)
    pictures = np.random.default_rng(7).integers(0, 60, (rows // 10, 28, 28), np.uint8)
    np.save(f"{name}.npy", pictures + np.eye(28, dtype=np.uint8) * 150)
"""
READ = "import qsift; X = qsift.read_table('{size}.csv'); y = X.pop('fraud') == 1; "
PYTHON = {
    "QuantumAutoencoder": READ + "qsift.QuantumAutoencoder(random_state=0).fit(X[~y]).score_samples(X)",
    "QuantumFeatureSelector": READ + "qsift.QuantumFeatureSelector(random_state=0).fit(X, y)",
    "QuantumKernelSVC": READ + "X = X.iloc[:, :4]; qsift.QuantumKernelSVC().fit(X[:8000], y[:8000]).predict(X)",
    "load_model": READ + "qsift.load_model('models:/select/1').predict(X)",
    "pyfunc": READ + "import mlflow; mlflow.pyfunc.load_model('models:/select/1').predict(X)",
}


def run(command: str, folder: Path, cache: Path) -> tuple[float, float, str]:
    """Return a command's seconds, its peak memory in MB and its output."""
    environment = os.environ | {"QSIFT_CACHE": str(cache), "MLFLOW_DISABLE_TELEMETRY": "true"}
    environment |= {"MLFLOW_TRACKING_URI": f"sqlite:///{folder / 'mlflow.db'}"}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(shlex.split(command), cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if status:
        sys.exit(f"{command} failed:\n{output}")
    return seconds, usage.ru_maxrss / 1024, output


def python(code: str) -> str:
    return shlex.join([sys.executable, "-c", code])


def defaults(scratch: Path) -> None:
    print("| Default job | Cold | Warm | Its fit | Floor: ratio | Lean floor: ratio | Memory |\n" + "|---" * 7 + "|")
    for job, libraries in LIBRARIES.items():
        for name, command in {
            f"qsift {job}": f"qsift {job}",
            f"mlflow run -e {job}": f"mlflow run {PROJECT} --env-manager local -e {job}",
        }.items():
            folder = Path(tempfile.mkdtemp(dir=scratch))
            cold, memory, _ = run(command, folder, folder / "cache")
            warm, _, output = min(run(command, folder, folder / "cache") for _ in range(3))
            fit = float(re.findall(r" in ([\d.]+) s", output)[0])
            floors = [floor(python(code.format(libraries)), name, folder) for code in (FLOOR, LEAN_FLOOR)]
            cells = [f"{seconds:.1f} s" for seconds in (cold, warm, fit)]
            cells += [f"{seconds:.1f} s: {warm / (2 * seconds + fit):.2f}" for seconds in floors]
            print(f"| `{name}` | {' | '.join(cells)} | {memory:,.0f} MB |", flush=True)


def floor(command: str, interface: str, folder: Path) -> float:
    if interface.startswith("mlflow"):
        (folder / "MLproject").write_text(f"entry_points:\n  main:\n    command: >\n      {command}\n")
        command = "mlflow run . --env-manager local"
    return min(run(command, folder, folder / "cache")[0] for _ in range(3))


def features(scratch: Path, rows: int, only: str) -> None:
    run(f"{python(MAKE_INPUTS)} {rows}", scratch, scratch)
    table = f"dataset=table dataset.path={scratch}/{{size}}.csv dataset.label=fraud"
    for job in LIBRARIES:
        run(f"qsift {job} {table.format(size='small')} register={job}", scratch, scratch / "cache")
    project = f"mlflow run {PROJECT} --env-manager local"
    files = "input={size}.csv output=scores.csv"
    commands = {
        "qsift prepare": f"qsift prepare {table}",
        "qsift train, table": f"qsift train {table}",
        "qsift train, images": "qsift train dataset=images dataset.path={size}.npy",
        "qsift train, 10 qubits": "qsift train dataset=images dataset.path={size}.npy dataset.size=32",
        "qsift train optimizer=adam": f"qsift train {table} optimizer=adam",
        "qsift train -m, 3 seeds": f"qsift train {table} -m seed=0,1,2",
        "qsift train backend=aer": f"qsift train {table} backend=aer",
        "qsift train, noisy device": f"qsift train {table} experiment=hardware backend=aer backend.device=fake_fez",
        "qsift select": f"qsift select {table}",
        "qsift select circuit=pauli": f"qsift select {table} circuit=pauli",
        "qsift select compute=dask": f"qsift select {table} compute=dask",
        "qsift select backend=aer": f"qsift select {table} backend=aer",
        "qsift predict, autoencoder": f"qsift predict model=models:/train/1 {files}",
        "qsift predict explain=true": f"qsift predict model=models:/train/1 {files} explain=true",
        "qsift predict, QFIS": f"qsift predict model=models:/select/1 {files}",
        "mlflow run -e train": f"{project} -e train -P 'overrides={table}'",
        "mlflow run -e select": f"{project} -e select -P 'overrides={table}'",
    } | {f"Python: {name}": python(code) for name, code in PYTHON.items()}
    print(f"\n| Feature | 2,000 rows: cold, warm | Memory | {rows:,} rows: cold, warm | Memory |\n" + "|---" * 5 + "|")
    for name, command in commands.items():
        if re.search(only, name):
            cells = []
            for size in ("small", "large"):
                cache = Path(tempfile.mkdtemp(dir=scratch))
                (cold, memory, _), (warm, _, _) = (run(command.format(size=size), scratch, cache) for _ in range(2))
                cells += [f"{cold:.1f} s, {warm:.1f} s", f"{memory:,.0f} MB"]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="defaults, served, or a pattern for the features to time")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large table; a tenth as many images")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if arguments.only in ("", "defaults"):
            defaults(Path(temporary))
        if arguments.only not in ("defaults", "served"):
            features(Path(temporary), arguments.rows, arguments.only)
    if arguments.only in ("", "served"):
        subprocess.run([sys.executable, Path(__file__).with_name("serving.py")], check=True)
