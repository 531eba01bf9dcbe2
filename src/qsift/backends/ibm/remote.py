"""Jobs on IBM's service: sending each once, finding it again, waiting for it, and fetching its bill."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from qiskit_ibm_runtime import IBMInputValueError, IBMRuntimeError, RuntimeJobNotFound, Session
from qiskit_ibm_runtime.api.session import PostForcelistRetry
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError
from urllib3 import Retry

from qsift.backends.ibm.instances import Instance, all_instances
from qsift.backends.ibm.ledger import JobRecord, Ledger, SessionRecord

REPEAT = "Repeat the command: it collects what was paid for, and sends only the rest."
POLL_SECONDS = 2.0
#: A job's status is shown when it changes, and again this often while it does not.
_REMINDER_SECONDS = 600
#: How often a job is sent before its error is the user's, and how often its tag is looked for after each error.
_SENDS, _LOOKS = 3, 3
#: Of several jobs with one tag, the one whose status comes first here is kept.
_BEST_FIRST = ("DONE", "RUNNING", "QUEUED", "INITIALIZING", "ERROR", "CANCELLED")


@dataclass(eq=False)
class Remote:
    """New jobs go to ``instance``. Earlier ones are looked for wherever they went."""

    instance: Instance
    ledger: Ledger
    say: Callable[[str], None]

    def guarded(self, doing: str, remedy: str = REPEAT) -> AbstractContextManager[None]:
        return self.instance.account.guarded(doing, remedy)

    @property
    def crn(self) -> str:
        return self.instance.crn

    def __str__(self) -> str:
        return str(self.instance)

    def seconds_left(self) -> float:
        return self.instance.seconds_left()

    def scrub(self, text: str) -> str:
        return self.instance.account.scrub(text)

    def send(self, entry: JobRecord, submit: Callable[[], Any]) -> None:
        """Have ``submit`` send a record's job. After an error it is sent again only if IBM has none with its tag."""
        with self.guarded("sending a job"):
            for sends_left in reversed(range(_SENDS)):
                try:
                    with _without_resending():
                        entry.id = submit().job_id()
                    break
                except IBMRuntimeError:
                    if self._arrived(entry):
                        return
                    if not sends_left:
                        raise
        entry.status = "sent"
        self.ledger.save()
        self.find(entry)

    def _arrived(self, entry: JobRecord) -> bool:
        for _ in range(_LOOKS):
            time.sleep(POLL_SECONDS)  # IBM may still be taking the job in.
            if self.find(entry):
                return True
        return False

    def find(self, entry: JobRecord) -> Any:
        """Return the best job with a record's tag, or None. Any others are cancelled."""
        with self.guarded("looking for a job"):
            jobs = self._tagged(entry)
            if not jobs:
                return None
            status = {job: job.status() for job in jobs}
            best, *duplicates = sorted(jobs, key=lambda job: (_rank(status[job]), job.job_id() != entry.id))
            self.ledger.keep(entry, best.job_id(), [job.job_id() for job in duplicates])
            for job in duplicates:
                if status[job] not in job.JOB_FINAL_STATES:
                    with suppress(RuntimeInvalidStateError):  # It has ended in the meantime.
                        job.cancel()
                        self.say(f"Job {job.job_id()} was a duplicate of {entry.id}, and is cancelled.")
        return best

    def wait(self, job: Any) -> None:
        """Wait until a job has ended, and show how it is getting on."""
        shown, shown_at = None, 0.0
        with self.guarded(f"waiting for job {job.job_id()}"):
            while (status := job.status()) not in job.JOB_FINAL_STATES:
                if status != shown or time.monotonic() - shown_at > _REMINDER_SECONDS:
                    line = f"Job {job.job_id()}: {status.lower()}."
                    if status == "QUEUED" and self.seconds_left() == 0:
                        line += f" WARNING: the {self.instance} has no time left, so the job waits until it has."
                    self.say(line)
                    shown, shown_at = status, time.monotonic()
                time.sleep(POLL_SECONDS)

    def fetch_bills(self) -> None:
        """Record every bill that has become final."""
        with self.guarded("fetching the bills"):
            for entry in self.ledger.unbilled():
                entry.used_seconds = self._job_bill(entry) if entry.id else None
            for record, session in self._unbilled_sessions():
                details = session.details()
                if details["state"] == "closed":
                    never_started = not details["started_at"] and details["usage_time"] is None
                    record.used_seconds = 0 if never_started else details["usage_time"]

    def close_sessions(self) -> None:
        """Close the sessions that a killed attempt left open, as they are billed while idle."""
        with self.guarded("closing an earlier session"):
            for _, session in self._unbilled_sessions():
                if session.details()["accepting_jobs"]:
                    session.close()

    def _services(self, entry: JobRecord) -> Iterator[Any]:
        account = self.instance.account
        if entry.instance:
            yield account.service(entry.instance)
        else:
            yield self.instance.service
            yield from (each.service for each in all_instances(account) if each.crn != self.instance.crn)

    def _tagged(self, entry: JobRecord) -> list[Any]:
        for service in self._services(entry):
            jobs = service.jobs(job_tags=[entry.tag], limit=None)
            if entry.id and entry.id not in [job.job_id() for job in jobs]:  # The list may lag behind.
                with suppress(RuntimeJobNotFound):
                    jobs.append(service.job(entry.id))
            if jobs:
                return jobs
        return []

    def _job_bill(self, entry: JobRecord) -> float | None:
        for service in self._services(entry):
            with suppress(RuntimeJobNotFound):
                job = service.job(entry.id)
                usage = job.metrics().get("usage", {})
                is_final = job.in_final_state() and usage.get("status", "pending") != "pending"
                return usage.get("qpu_charge_time_seconds") if is_final else None
        return None

    def _unbilled_sessions(self) -> Iterator[tuple[SessionRecord, Any]]:
        for record in self.ledger.sessions:
            if record.used_seconds is None:
                with suppress(IBMInputValueError, IBMRuntimeError):  # IBM cannot show it, so its limit stays held.
                    yield record, Session.from_id(record.id, self.instance.account.service(record.instance))


def _rank(status: str) -> int:
    """A status that the client does not know is taken for that of a waiting job."""
    return _BEST_FIRST.index(status if status in _BEST_FIRST else "QUEUED")


@contextmanager
def _without_resending() -> Iterator[None]:
    """Keep the client from posting a job again after a 5xx reply, as IBM may have taken it. It has no setting for that.

    Cancelling the copies afterwards would not do: on an idle device they start, and are billed, at once.
    """
    policy: Any = PostForcelistRetry
    resending, policy.is_retry = policy.is_retry, Retry.is_retry
    try:
        yield
    finally:
        policy.is_retry = resending
