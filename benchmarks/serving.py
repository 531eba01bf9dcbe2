"""Time loading, serving and batch scoring of both default card models, beside a pyfunc that does nothing.

    python benchmarks/serving.py

The bare model returns zeros and is sent the same rows. It is timed with no signature, and with each model's own,
since MLflow checks a request against the signature column by column before any model sees it.
Loading is timed in a new process, from after `import mlflow.pyfunc` to the end of the first prediction, since qsift
prepares its matrices then.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import pandas as pd

import qsift
from qsift.files import PROJECT_ROOT

JOBS = ("train", "select")
BARE = """
import mlflow, pandas
class Bare(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return pandas.DataFrame({"score": 0.0, "is_anomaly": False}, index=model_input.index)
mlflow.models.set_model(Bare())
"""
LOAD = """
import sys, time, mlflow.pyfunc, pandas
row = pandas.read_csv("row.csv")
started = time.perf_counter()
mlflow.pyfunc.load_model(sys.argv[1]).predict(row)
print(time.perf_counter() - started)
"""


def seconds(work: Callable[[], object], repeats: int) -> float:
    return median(timeit.repeat(work, "gc.enable()", repeat=repeats, number=1))


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def latency(uri: str, row: pd.DataFrame) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    body = f'{{"dataframe_split": {row.to_json(orient="split", index=False)}}}'.encode()

    def ask() -> None:
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        assert b"is_anomaly" in connection.getresponse().read()

    try:
        for _ in range(300):
            with suppress(ConnectionError):
                ask()
                break
            time.sleep(0.2)
        return seconds(ask, 500)
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def main() -> None:
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": f"sqlite:///{Path.cwd()}/mlflow.db"}
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    import mlflow

    for job in JOBS:
        output("qsift", job, "dataset=creditcard", "baselines=false", f"register={job}")
    Path("bare.py").write_text(BARE)
    signatures = {f"bare-{job}": mlflow.models.get_model_info(f"models:/{job}/1").signature for job in JOBS}
    for name, signature in ({"bare": None} | signatures).items():
        mlflow.pyfunc.log_model(
            name=name, python_model="bare.py", signature=signature, pip_requirements=[], registered_model_name=name
        )
    cards = pd.read_parquet(PROJECT_ROOT / "data" / "raw" / "creditcard.parquet").drop(columns=["Time", "Class"])
    batch = cards.sample(500_000, replace=True, random_state=0, ignore_index=True)
    batch[:1].to_csv("row.csv", index=False)

    print("\n| Model | Load | One served row | Rows a second: pyfunc | `qsift.load_model` |\n" + "|---" * 5 + "|")
    bare = None
    for name in ("bare", "bare-train", "train", "bare-select", "select"):
        uri = f"models:/{name}/1"
        load = median(float(output(sys.executable, "-c", LOAD, uri)) for _ in range(5))
        served = latency(uri, batch[:1])
        models = [mlflow.pyfunc.load_model(uri)] + ([qsift.load_model(uri)] if name in JOBS else [])
        rates = [f"{len(batch) / seconds(partial(model.predict, batch), 3):,.0f}" for model in models]
        bare = bare or (load, served)
        cells = f"{load:.2f} s ({load / bare[0]:.2f}x) | {served * 1000:.2f} ms ({served / bare[1]:.2f}x)"
        print(f"| {name} | {cells} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
