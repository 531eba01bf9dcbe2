"""A stand-in for IBM's login, search, catalog and runtime services, for IBM's real client to talk to on loopback.

It bills as IBM's guides describe. A job moves on by one status each time that it is looked at.
"""

import json
import re
import time
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel, QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

from qsift.backends.chips import fake_chip

TOKEN = "Made-up_" + "aB3" * 12
DATE = "2026-01-01T00:00:00Z"
ENDED = ("Completed", "Failed", "Cancelled")


@cache
def snapshot(device, kind):
    name = device.removeprefix("ibm_")
    stored = json.loads((Path(fake_provider.__file__).parent / "backends" / name / f"{kind}_{name}.json").read_text())
    return stored | {"backend_name": device}


@cache
def noisy_simulator(device):
    return AerSimulator.from_backend(fake_chip(device.replace("ibm_", "fake_")).backend)


@dataclass
class Instance:
    name: str
    plan: str
    pricing: str
    #: The length of each device's queue.
    devices: dict
    seconds_left: int | None = None

    @property
    def crn(self):
        return f"crn:v1:bluemix:public:quantum-computing:us-east:a/account:{self.name}::"


@dataclass
class Group:
    id: str
    mode: str
    backend: str
    lifetime: float
    accepting: bool = True
    seconds: float = 0


@dataclass
class Job:
    """``fate`` is None, or one of: error, cancelled, slow, gone (its results), expired (its group ends first)."""

    id: str
    request: dict
    size: int
    instance: Instance
    group: Group | None
    fate: str | None
    status: str = "Queued"
    reason: dict = field(default_factory=dict)
    seconds: float = 0

    def __post_init__(self):
        self.tags, self.limit = self.request["tags"], self.request["cost"]
        self.program, _ = quantum_program_from_2_0(ParamsModel.model_validate(self.request["params"]))
        self.shots = self.program.shots * sum(item.size() for item in self.program.items)


class StandIn(ThreadingHTTPServer):
    """``replies`` says what becomes of each submission in turn, and ``fates`` of each job.

    A reply is None, or one of: refused (a 503, and no job), lost (a job, and a 504), twice (two jobs, and one id),
    closed (its batch or session has just ended).
    """

    token = TOKEN

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.instances = [
            Instance("company", "Pay-As-You-Go", "Paygo", {"ibm_quito": 0, "ibm_manila": 5}),
            Instance("mine", "Open", "Free", {"ibm_manila": 5, "ibm_lima": 9}, seconds_left=600),
        ]
        self.jobs, self.groups, self.replies, self.fates = [], [], [], []
        #: Requests that match this pattern get a 500.
        self.broken = None
        self.noisy = self.bills_pending = self.queue_stuck = False
        #: The real time of a job, as a multiple of IBM's rule of thumb.
        self.pace = 1.0
        self.batch_lifetime = 600
        self.device_status = "active"

    def environment(self):
        """Every address that the client uses. It takes a runtime address as it is if that says "experimental"."""
        return {
            "QISKIT_IBM_TOKEN": TOKEN,
            "QISKIT_IBM_URL": f"{self.url}/experimental",
            "IAM_URL": self.url,
            "GLOBAL_SEARCH_URL": self.url,
            "GLOBAL_CATALOG_URL": f"{self.url}/catalog",
            "no_proxy": "127.0.0.1",
        }

    def billed(self):
        """Let every job run to its end, and return the whole bill."""
        for job in self.jobs:
            while job.status not in ENDED:
                self.advance(job)
        in_sessions = sum(group.seconds for group in self.groups if group.mode == "dedicated")
        return in_sessions + sum(job.seconds for job in self.jobs if not job.group or job.group.mode == "batch")

    def advance(self, job):
        group = job.group
        if job.status == "Running":
            self.finish(job)
        elif job.status == "Queued":
            if group and (job.fate == "expired" or group.seconds >= group.lifetime):
                group.accepting = False
                job.status, job.reason = "Failed", {"reason": "Session has been closed.", "reason_code": 1217}
            elif job.fate == "cancelled":
                job.status = "Cancelled"
            else:
                self.start(job)

    def start(self, job):
        """A job is billed from its start, whatever becomes of it."""
        wanted = 1e6 if job.fate == "slow" else self.pace * (2 + 0.00035 * job.shots)
        job.status, job.seconds, job.too_long = "Running", min(wanted, job.limit), wanted > job.limit
        if job.group:
            job.group.seconds += job.seconds
            job.group.accepting &= job.group.seconds < job.group.lifetime

    def finish(self, job):
        if job.too_long:
            job.status, job.reason = "Cancelled", {"reason": "Ran too long", "reason_code": 1305}
        elif job.fate == "error":
            job.status, job.reason = "Failed", {"reason": f"The control system\nrefused apikey {TOKEN}"}
        else:
            job.status = "Completed"

    def answer(self, method, path, query, body, crn):
        """Return the status and the content of the reply."""
        if self.broken and re.search(self.broken, f"{method} {path}"):
            return 500, {}
        instance = next((each for each in self.instances if each.crn == crn), None)
        match method, path.removeprefix("/experimental").strip("/").split("/"):
            case "POST", ["identity", "token"]:
                now = int(time.time())
                return 200, {"access_token": jwt.encode({"iat": now, "exp": now + 3600}, "k" * 32)}
            case "POST", ["v3", "resources", "search"]:
                common = {"doc": {"extensions": {"allocated": True}}, "tags": []}
                names = [{"crn": e.crn, "name": e.name, "service_plan_unique_id": e.name} for e in self.instances]
                return 200, {"items": [common | each for each in names]}
            case "GET", ["catalog", name]:
                found = next(each for each in self.instances if each.name == name)
                about = {"en": {"display_name": found.plan}}
                return 200, {"overview_ui": about, "metadata": {"pricing": {"type": found.pricing}}}
            case "GET", ["instances", "usage"]:
                if instance.seconds_left is None:
                    return 200, {}
                usage = {"usage_limit_seconds": 600, "usage_consumed_seconds": 600 - instance.seconds_left}
                return 200, usage | {"usage_limit_reached": instance.seconds_left == 0}
            case "GET", ["backends"]:
                devices = [{"name": name, "queue_length": queue} for name, queue in instance.devices.items()]
                return 200, {"devices": [each | {"status": {"name": "online"}} for each in devices]}
            case "GET", ["backends", device, "status"]:
                return 200, {"state": True, "status": self.device_status}
            case "GET", ["backends", device, part]:
                return 200, snapshot(device, {"configuration": "conf", "properties": "props"}[part])
            case "POST", ["sessions"]:
                return self.open_group(json.loads(body), instance)
            case _, ["sessions", name]:
                return self.about_group(method, next(group for group in self.groups if group.id == name))
            case "POST", ["jobs"]:
                return self.submit(body, instance)
            case "GET", ["jobs"]:
                jobs = [job for job in self.jobs if job.instance is instance and set(query["tags"]) <= set(job.tags)]
                return 200, {"jobs": [describe(job) for job in reversed(jobs)], "count": len(jobs)}
            case _, ["jobs", name, *part]:
                for job in self.jobs:
                    if job.id == name and job.instance is instance:
                        return self.about_job(job, part)
        return 404, {}

    def open_group(self, request, instance):
        if request["mode"] == "dedicated" and instance.plan == "Open":
            return 400, {"errors": [{"message": "You are not authorized to run a session when using the open plan."}]}
        lifetime = request.get("max_ttl", self.batch_lifetime)
        self.groups.append(Group(f"group-{len(self.groups)}", request["mode"], request["backend"], lifetime))
        return 200, {"id": self.groups[-1].id}

    def about_group(self, method, group):
        if method == "PATCH":
            group.accepting = False
        busy = any(job.group is group and job.status not in ENDED for job in self.jobs)
        return 200, {
            "id": group.id,
            "mode": group.mode,
            "backend_name": group.backend,
            "state": "active" if group.accepting or busy else "closed",
            "accepting_jobs": group.accepting,
            "started_at": DATE if group.seconds else None,
            "elapsed_time": group.seconds or None,
        }

    def submit(self, body, instance):
        request, reply = json.loads(body), self.replies.pop(0) if self.replies else None
        group = next((group for group in self.groups if group.id == request.get("session_id")), None)
        if group and reply == "closed":
            group.accepting = False
        if group and not group.accepting:
            return 400, {"errors": [{"code": 1217, "message": "Session has been closed."}]}
        if reply == "refused":
            return 503, {}
        for _ in range(2 if reply == "twice" else 1):
            fate = self.fates.pop(0) if self.fates else None
            self.jobs.append(Job(f"job-{len(self.jobs)}-{id(request):x}", request, len(body), instance, group, fate))
        return (504, {}) if reply == "lost" else (200, {"id": self.jobs[-1].id, "backend": request["backend"]})

    def about_job(self, job, part):
        match part:
            case []:
                described = describe(job)
                if not self.queue_stuck:
                    self.advance(job)
                return 200, described
            case ["cancel"]:
                if job.status in ENDED:
                    return 409, {}
                job.status = "Cancelled"
                return 200, {}
            case ["metrics"]:
                if self.bills_pending or job.status not in ENDED:
                    return 200, {"usage": {"status": "pending", "qpu_charge_time_seconds": 0}}
                return 200, {"usage": {"status": "complete", "qpu_charge_time_seconds": job.seconds}}
            case ["results"]:
                return 200, self.results(job) if job.status == "Completed" and job.fate != "gone" else ""

    def results(self, job):
        for item in job.program.items:
            if hasattr(item, "samplex"):
                item.samplex.finalize()
        simulator = noisy_simulator(job.request["backend"]) if self.noisy else AerSimulator(method="statevector")
        result = run_quantum_program(
            simulator, job.program, SimulatorOptions(seed_simulator=1000 * self.jobs.index(job))
        )
        arrays = [{name: CompressedTensorModel.from_numpy(array) for name, array in item.items()} for item in result]
        sent = ParamsModel.model_validate(job.request["params"]).quantum_program
        return QuantumProgramResultModel(
            data=[{"results": each, "metadata": {}} for each in arrays],
            metadata={"chunk_timing": []},
            passthrough_data=sent.passthrough_data,
            semantic_role=sent.semantic_role,
        ).model_dump_json()


def describe(job):
    state = {"status": job.status} | job.reason
    return {"id": job.id, "backend": job.request["backend"], "program": {"id": "executor"}, "state": state}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.answer(
            self.command, url.path, parse_qs(url.query), body, self.headers["Service-CRN"]
        )
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, *arguments):
        pass
