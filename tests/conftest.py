import io
import os
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("qsift", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("qsift")


def pytest_configure(config):
    """Let every worker, and every command that a test starts, share the compiled code and the creation of a store."""
    if "QSIFT_TEST_SHARED" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="qsift-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["QSIFT_TEST_SHARED"] = folder.name
        os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(folder.name) / "numba"))
    # Two workers fill two cores, so idle threads must not spin.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests away from the user's cache and tracking store."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("MLFLOW_", "QISKIT_IBM_"))]:
            patch.delenv(name)
        patch.setenv("QSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("QSIFT_STATE", str(tmp_path_factory.mktemp("state")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("DVC_NO_ANALYTICS", "1")
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def empty_store():
    """Creating a database takes seconds, so each test copies this one."""
    from mlflow import MlflowClient

    path = Path(os.environ["QSIFT_TEST_SHARED"]) / "mlflow.db"
    with FileLock(path.with_suffix(".lock")):
        MlflowClient(f"sqlite:///{path}")
    return path


def make_store(empty_store, folder, patch):
    from mlflow import MlflowClient

    shutil.copyfile(empty_store, folder / "mlflow.db")
    with closing(sqlite3.connect(folder / "mlflow.db")) as database, database:
        database.execute("update experiments set artifact_location = ?", [str(folder / "mlruns" / "0")])
    patch.chdir(folder)
    patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
    return MlflowClient()


@pytest.fixture
def store(empty_store, tmp_path, monkeypatch):
    """A client of a fresh store in ``tmp_path``, which is the working directory."""
    return make_store(empty_store, tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def module_store(empty_store, tmp_path_factory):
    """The same, shared by a module's tests."""
    with pytest.MonkeyPatch.context() as patch:
        yield make_store(empty_store, tmp_path_factory.mktemp("store"), patch)


@pytest.fixture(scope="session")
def cli():
    """Run a command line in this process: ``cli("train circuit.layers=2")``. It must succeed unless ``check=False``."""
    from qsift.cli.main import main

    def run(line, check=True):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():
            result = Result(main(shlex.split(line)), out.getvalue(), err.getvalue())
        assert result.status == 0 or not check, result.err
        return result

    return run


@pytest.fixture
def qsift(store, cli):
    """``cli``, with a fresh store."""
    return cli


@pytest.fixture(scope="session")
def claims(tmp_path_factory):
    """A small table whose fraud shows in ``amount``, ``hour`` and ``channel``, and not in the noise."""
    rng = np.random.default_rng(0)
    fraud = rng.random(900) < 0.12
    frame = pd.DataFrame(
        {
            "claim_id": [f"{number:06}" for number in rng.permutation(900)],
            "noise": rng.normal(size=900),
            "amount": rng.normal(size=900) + 3.5 * fraud,
            "hour": rng.integers(8, 20, 900) + 7 * fraud,
            "channel": np.where(rng.random(900) < 0.1 + 0.6 * fraud, "web", "branch"),
            "more noise": rng.normal(size=900),
            "Fraud": np.where(fraud, "yes", "no"),
        }
    )
    path = tmp_path_factory.mktemp("claims") / "claims.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def quick(claims):
    """The shortest useful ``train`` and ``select`` command lines, on the claims."""
    data = f"dataset=table dataset.path={claims} dataset.label=Fraud baselines=false"
    return {
        "train": f"train {data} circuit.layers=2 optimizer.epochs=4",
        "select": f"select {data} selection.max_features=4 selection.bandwidth=1 selection.C=1 selection.resamples=2",
    }


@pytest.fixture(scope="session")
def wait_for():
    """Poll until ``condition()`` is true, and return its value."""

    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.1)
        return value

    return wait


@pytest.fixture(scope="session")
def loopback_server(wait_for):
    """Run ``python -m ...`` with ``{port}`` filled in until the block ends, and yield its process and URL."""

    @contextmanager
    def serve(line, ready="/health"):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        process = subprocess.Popen(
            [sys.executable, "-m", *shlex.split(line.format(port=port))],
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            start_new_session=True,
        )

        def answers():
            assert process.poll() is None
            with suppress(OSError), urlopen(url + ready, timeout=5):
                return True

        try:
            wait_for(answers)
            yield process, url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return serve
