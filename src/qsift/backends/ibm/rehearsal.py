"""Runtime's local mode in the place of IBM's service."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from qsift.backends.ibm.ledger import JobRecord, Ledger


@dataclass(eq=False)
class Rehearsal:
    """It answers what `Remote` does. Its jobs end with the process, and count against the budget as estimated."""

    ledger: Ledger
    crn: str = ""
    _jobs: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return "this machine"

    def guarded(self, doing: str, remedy: str = "") -> AbstractContextManager[None]:
        return nullcontext()

    def seconds_left(self) -> float:
        return math.inf

    def scrub(self, text: str) -> str:
        return text

    def send(self, entry: JobRecord, submit: Callable[[], Any]) -> None:
        self._jobs[entry.tag] = job = submit()
        self.ledger.keep(entry, job.job_id(), [])

    def find(self, entry: JobRecord) -> Any:
        return self._jobs.get(entry.tag)

    def wait(self, job: Any) -> None:
        job.wait_for_final_state()

    def fetch_bills(self) -> None:
        for entry in self.ledger.unbilled():
            if not entry.unfinished:
                entry.used_seconds = entry.estimated_seconds if entry.status == "done" else 0

    def close_sessions(self) -> None:
        """A rehearsal opens none."""
