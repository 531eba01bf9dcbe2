import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from mlflow import MlflowClient

from qsift import QsiftError, QuantumFeatureSelector, load_model
from qsift.selection.cluster import open_cluster
from qsift.selection.events import Progress


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def dask(*words, **environment):
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    process = subprocess.Popen([sys.executable, "-m", "dask", *words, *options], env=os.environ | environment)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def scheduler(address):
    return dask("scheduler", "--port", address.rpartition(":")[2])


def worker(address, **environment):
    return dask("worker", address, "--nthreads", "1", "--no-nanny", **environment)


@pytest.fixture
def address():
    with scheduler(address := free_address()), Client(address, timeout=60, set_as_default=False):
        yield address


@pytest.fixture(scope="module")
def search():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 12))
    y = X[:, 2] * X[:, 7] + X[:, 4] > 0.8

    def fit(callback=None, **arguments):
        selector = QuantumFeatureSelector(max_features=4, bandwidth=1.0, C=1.0, random_state=0, **arguments)
        return selector.fit(X, y, callback=callback)

    return fit


def once_under_way(action):
    pending = [action]
    return lambda event: isinstance(event, Progress) and event.done and pending and pending.pop()()


def test_a_killed_worker_and_a_stopped_driver_lose_nothing(address, search, tmp_path):
    def stop():
        raise KeyboardInterrupt

    expected = search()
    with worker(address) as doomed, worker(address), Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        with open_cluster(address) as cluster, pytest.raises(KeyboardInterrupt):
            search(once_under_way(stop), executor=cluster, journal=tmp_path)
        with open_cluster(address) as cluster:
            cluster.batch_seconds = 1e-3
            found = search(once_under_way(doomed.kill), executor=cluster, journal=tmp_path)
        assert doomed.wait(10) < 0
    assert 0 < found.resumed_candidates_ < found.n_candidates_
    np.testing.assert_array_equal(found.selected_, expected.selected_)
    pd.testing.assert_frame_equal(found.candidates_, expected.candidates_, check_exact=True)


def test_a_cluster_that_is_absent_empty_or_of_another_version_is_refused(address, tmp_path):
    with (
        pytest.raises(QsiftError, match="no Dask scheduler answered"),
        open_cluster(free_address(), timeout=0.5),
    ):
        pass
    with pytest.raises(QsiftError, match="no workers"), open_cluster(address, timeout=1):
        pass
    (tmp_path / "qsift-0.0.1.dist-info").mkdir()
    (tmp_path / "qsift-0.0.1.dist-info" / "METADATA").write_text("Name: qsift\nVersion: 0.0.1\n")
    other = worker(address, PYTHONPATH=str(tmp_path))
    with other, pytest.raises(QsiftError, match=r"has qsift 0\.0\.1"), open_cluster(address, timeout=60):
        pass


def test_losing_the_scheduler_is_an_error_not_a_hang(search):
    with ExitStack() as stack:
        process = stack.enter_context(scheduler(address := free_address()))
        stack.enter_context(worker(address))
        stack.enter_context(Client(address, timeout=60, set_as_default=False)).wait_for_workers(1, timeout=60)
        cluster = stack.enter_context(open_cluster(address, timeout=2))
        cluster.batch_seconds = 1e-3
        with pytest.raises(QsiftError, match="scheduler went away"):
            search(once_under_way(process.kill), executor=cluster)


def test_a_local_cluster_listens_on_loopback_alone():
    with open_cluster(workers=1):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = {
            connection.laddr.ip
            for process in processes
            if process.status() != psutil.STATUS_ZOMBIE
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
    assert listening == {"127.0.0.1"}


def test_a_cluster_gives_the_same_search_and_tunes_on_a_tracking_server(
    qsift, store, quick, address, loopback_server, monkeypatch, tmp_path
):
    on_cluster = f"{quick['select']} compute=dask compute.address={address}"
    options = f"--backend-store-uri sqlite:///mlflow.db --artifacts-destination {tmp_path / 'served'} --workers 1"
    with worker(address, MLFLOW_TRACKING_URI=""):
        qsift(quick["select"])
        qsift(on_cluster)
        tables = [pd.read_parquet(f"{run.info.artifact_uri}/candidates.parquet") for run in store.search_runs(["0"])]
        pd.testing.assert_frame_equal(*tables, check_exact=True)
        assert "Start `mlflow server`" in qsift(f"{on_cluster} -m seed=0,1", check=False).err

        with loopback_server(f"mlflow server {options} --port {{port}}") as (_, url):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
            qsift(f"{on_cluster} -m sweep.trials=2 selection.C=interval(1,9) tracking.experiment=far register=far")
            client = MlflowClient()
            *children, parent = client.search_runs([client.get_experiment_by_name("far").experiment_id])
            assert [child.data.tags["mlflow.parentRunId"] for child in children] == [parent.info.run_id] * 2
            assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
            assert load_model("models:/far/2").columns
