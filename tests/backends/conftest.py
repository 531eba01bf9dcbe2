import json
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import qiskit_ibm_runtime
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import RuntimeJobNotFound
from qiskit_ibm_runtime.accounts import management

from qsift import QuantumAutoencoder, QuantumKernelSVC
from qsift.backends.chips import fake_chip
from qsift.backends.ibm import dispatch, hardware
from qsift.backends.ibm.account import Account
from qsift.backends.ibm.ledger import Ledger

TOKEN = "Made-up_" + "aB3" * 12


@pytest.fixture(autouse=True)
def accounts(tmp_path, monkeypatch):
    """Keep every test from the user's saved accounts and from IBM. Returns a function that saves an account."""
    path = tmp_path / "home" / "qiskit-ibm.json"
    monkeypatch.setattr(management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(path))
    monkeypatch.setattr(qiskit_ibm_runtime, "QiskitRuntimeService", lambda **_: pytest.fail("IBM was to be contacted"))
    monkeypatch.setenv("USAGE_DATA_OPT_OUT", "False")

    def save(content):
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    return save


class Job:
    """A job of Runtime's local mode, with a fault if it was given one."""

    def __init__(self, service, job, tags, fault):
        self.service, self.job, self.tags, self.fault = service, job, tags, fault
        self.job_id, self.usage = job.job_id, lambda: 3

    def wait_for_final_state(self, poll_interval):
        self.service.fail("wait")
        self.job.wait_for_final_state()

    def status(self):
        return self.fault if self.fault in ("ERROR", "CANCELLED") else self.job.status()

    def error_message(self):
        return f"The control system\nrefused apikey {TOKEN}" if self.fault == "ERROR" else None

    def result(self):
        return None if self.fault == "expired" else self.job.result()


class Service:
    """Stands in for IBM: it has fake devices, remembers its jobs, and fails where a test tells it to.

    ``faults`` maps a point ("login", "open", "send", "reply", "wait", "close") to what happens on each pass through
    it: None, or an exception to raise. Under "job" it lists each job's fault.
    """

    token = TOKEN

    def __init__(self):
        self.devices = [fake_chip(name).backend for name in ("fake_manila", "fake_lima")]
        self.faults, self.sent, self.pubs, self.groups, self.options = {}, [], [], [], []

    def fail(self, point):
        fault = (self.faults.get(point) or [None]).pop(0)
        if isinstance(fault, BaseException):
            raise fault
        return fault

    def backends(self):
        return self.devices

    def least_busy(self):
        return self.devices[0]

    def backend(self, name):
        for device in self.devices:
            if device.name == name:
                return device
        raise QiskitBackendNotFoundError(name)

    def job(self, job_id):
        for job in self.sent:
            if job.job_id() == job_id:
                return job
        raise RuntimeJobNotFound(job_id)

    def jobs(self, job_tags):
        return [job for job in self.sent if set(job_tags) <= set(job.tags)]

    def primitive(self, real):
        def make(mode, options):
            def run(pubs):
                self.fail("send")
                job = real(mode, options | {"simulator": {"seed_simulator": 1000 * len(self.sent)}}).run(pubs)
                self.sent.append(Job(self, job, options["environment"]["job_tags"], self.fail("job")))
                self.pubs.append(pubs)
                self.options.append(options)
                self.fail("reply")
                return self.sent[-1]

            return SimpleNamespace(run=run)

        return make

    def group(self, real):
        service = self

        class Watched(real):
            def __init__(self, backend, **arguments):
                service.fail("open")
                super().__init__(backend, **arguments)
                self.kind, self.arguments, self.closed = real.__name__, arguments, False
                service.groups.append(self)

            def close(self):
                service.fail("close")
                super().close()
                self.closed = True

        return Watched


@pytest.fixture
def ibm(accounts, monkeypatch):
    service = Service()
    monkeypatch.setenv("QISKIT_IBM_TOKEN", TOKEN)
    monkeypatch.setattr(qiskit_ibm_runtime, "QiskitRuntimeService", lambda name: service.fail("login") or service)
    for name in ("SamplerV2", "EstimatorV2"):
        monkeypatch.setattr(hardware, name, service.primitive(getattr(hardware, name)))
    for name in ("Batch", "Session"):
        monkeypatch.setattr(dispatch, name, service.group(getattr(dispatch, name)))
    return service


@pytest.fixture
def attempt(ibm, tmp_path):
    """``with attempt() as device`` is one run of a command. All of a test's attempts share a ledger."""

    @contextmanager
    def start(mode="batch", budget=300, shots=64, level=0, decoupling=False, twirling=False):
        with ExitStack() as stack:
            ledger, account = stack.enter_context(closing(Ledger(tmp_path / "ledger.json"))), Account(None)
            chip, tag = account.chip(ledger.device), lambda number, job: start.tags.update({number: job})
            dispatcher = dispatch.Dispatcher(account, chip, ledger, mode, budget, start.said.append, tag)
            yield hardware.Hardware(stack.enter_context(closing(dispatcher)), shots, 2, level, decoupling, twirling)

    start.said, start.tags = [], {}
    return start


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
