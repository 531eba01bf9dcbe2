"""Time loading, serving and batch scoring of both default card models, beside a pyfunc that does nothing.

    python benchmarks/serving.py [FOLDER]    # FOLDER keeps the models, so that a second run only times them

The bare model returns zeros and is sent the same rows. It is timed with no signature, and with each model's own,
since MLflow checks a request against the signature column by column before any model sees it. Each model is also
timed without its input schema. The servers are asked in turns.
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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import pandas as pd

import qsift
from qsift.files import PROJECT_ROOT

JOBS = ("train", "select")
MODELS = ("bare", "bare-train", "train", "train-no-schema", "bare-select", "select", "select-no-schema")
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


@contextmanager
def serving(folder: str) -> Iterator[int]:
    """Start a model's server, and yield its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["mlflow", "models", "serve", "-m", folder, "--env-manager", "local", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        yield port
    finally:
        os.killpg(server.pid, signal.SIGKILL)


def ask(port: int, body: bytes) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
    assert b"is_anomaly" in connection.getresponse().read()


def latencies(row: pd.DataFrame) -> dict[str, float]:
    body = f'{{"dataframe_split": {row.to_json(orient="split", index=False)}}}'.encode()
    with ExitStack() as stack:
        requests = [partial(ask, stack.enter_context(serving(name)), body) for name in MODELS]
        for request in requests:
            for _ in range(600):
                with suppress(ConnectionError):
                    request()
                    break
                time.sleep(0.2)
        rounds = [[seconds(request, 50) for request in requests] for _ in range(5)]
    return dict(zip(MODELS, map(median, zip(*rounds, strict=True)), strict=True))


def make_models() -> None:
    """Put each of ``MODELS`` in a folder of its name."""
    import mlflow
    from mlflow.models import ModelSignature

    Path("bare.py").write_text(BARE)
    mlflow.pyfunc.save_model("bare", python_model="bare.py", pip_requirements=[])
    for job in JOBS:
        output("qsift", job, "dataset=creditcard", "baselines=false", f"register={job}")
        for name in (job, f"{job}-no-schema"):
            mlflow.artifacts.download_artifacts(f"models:/{job}/1", dst_path=name)
        signature = mlflow.models.get_model_info(job).signature
        mlflow.models.set_signature(f"{job}-no-schema", ModelSignature(None, signature.outputs, signature.params))
        mlflow.pyfunc.save_model(f"bare-{job}", python_model="bare.py", signature=signature, pip_requirements=[])


def main() -> None:
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": f"sqlite:///{Path.cwd()}/mlflow.db"}
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    import mlflow

    if not Path("bare").exists():
        make_models()
    cards = pd.read_parquet(PROJECT_ROOT / "data" / "raw" / "creditcard.parquet").drop(columns=["Time", "Class"])
    batch = cards.sample(200_000, replace=True, random_state=0, ignore_index=True)
    batch[:1].to_csv("row.csv", index=False)

    print("\n| Model | One served row |\n|---|---|")
    served = latencies(batch[:1])
    for name, taken in served.items():
        print(f"| {name} | {taken * 1000:.2f} ms ({taken / served['bare']:.2f}x) |", flush=True)
    print("\n| Model | Load | Rows a second: pyfunc | `qsift.load_model` |\n" + "|---" * 4 + "|")
    for name in ("bare", *JOBS):
        load = min(float(output(sys.executable, "-c", LOAD, name)) for _ in range(2))
        models = [mlflow.pyfunc.load_model(name)] + ([qsift.load_model(name)] if name in JOBS else [])
        rates = [f"{len(batch) / seconds(partial(model.predict, batch), 3):,.0f}" for model in models]
        print(f"| {name} | {load:.2f} s | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        folder.mkdir(exist_ok=True)
        with chdir(folder):
            main()
