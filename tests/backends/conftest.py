import json
import socket
import threading
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
from qiskit_ibm_runtime.accounts import management
from urllib3 import Retry

from qsift import QuantumAutoencoder, QuantumKernelSVC
from qsift.backends.chips import fake_chip
from qsift.backends.ibm import remote
from qsift.backends.ibm.connection import Connection
from qsift.backends.ibm.dispatch import Dispatcher
from qsift.backends.ibm.hardware import Hardware
from qsift.backends.ibm.ledger import Ledger, ledger_path

from .stand_in import StandIn


@pytest.fixture(autouse=True)
def accounts(tmp_path, monkeypatch):
    """Keep every test from the user's accounts and ledgers, and from IBM. Returns a function that saves an account."""
    path, resolve = tmp_path / "home" / "qiskit-ibm.json", socket.getaddrinfo

    def loopback_only(host, *arguments, **keywords):
        if host != "127.0.0.1":
            pytest.fail(f"{host} was to be contacted")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(path))
    monkeypatch.setenv("IBM_CREDENTIALS_FILE", str(tmp_path / "no-credentials.env"))
    monkeypatch.setenv("USAGE_DATA_OPT_OUT", "False")
    monkeypatch.setenv("QSIFT_STATE", str(tmp_path / "state"))

    def save(content):
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    return save


@pytest.fixture
def ibm(accounts, monkeypatch):
    """The stand-in for IBM's service, with the real client pointed at it and nobody pausing between requests."""
    with StandIn() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(remote, "POLL_SECONDS", 0)
        monkeypatch.setattr(Retry, "sleep", lambda *_: None)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def attempt(ibm):
    """``with attempt() as device`` is one run of a command. Attempts at the same ``command`` share a ledger."""

    @contextmanager
    def start(mode="batch", budget=300, shots=64, level=0, decoupling=False, twirling=False, device=None, command=""):
        with ExitStack() as stack:
            ledger = stack.enter_context(closing(Ledger(ledger_path(command))))
            connection = Connection(device, None, ledger, start.said.append)
            dispatcher = Dispatcher(connection, mode, budget, start.tags.__setitem__)
            yield Hardware(stack.enter_context(closing(dispatcher)), shots, 2, level, decoupling, twirling)

    start.said, start.tags = [], {}
    return start


@pytest.fixture
def paid(ibm, monkeypatch):
    """Name the paid instance, which has sessions."""
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "company")


@pytest.fixture(scope="session")
def manila():
    return fake_chip("fake_manila")


@pytest.fixture(scope="session")
def classifier():
    """Return a fitted scorer of so many features, and rows for it."""

    def fit(features, **arguments):
        rng = np.random.default_rng(features)
        labels = np.arange(120) % 2
        rows = rng.normal(size=(120, features)) + np.outer(labels, np.linspace(2.5, 0.5, features))
        return QuantumKernelSVC(**arguments).fit(rows, labels).scorer_, rows

    return fit


@pytest.fixture(scope="session")
def autoencoder():
    """Return a three-qubit ring with random angles, which a line of qubits has to route, and rows for it."""
    rng = np.random.default_rng(0)
    return QuantumAutoencoder.from_parameters(rng.normal(size=21), 3, 2, 1).scorer_, rng.normal(size=(40, 8))
