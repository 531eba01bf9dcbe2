"""The batch or session that jobs are sent into. IBM ends either after a time, and another is then opened."""

from dataclasses import dataclass
from typing import Any

from qiskit_ibm_runtime import Batch, Session

from qsift.backends.ibm.connection import Connection
from qsift.backends.ibm.ledger import SessionRecord
from qsift.errors import QsiftError


@dataclass(eq=False)
class Group:
    """At most one batch or session is open at a time. In job mode there is none."""

    mode: str
    connection: Connection
    #: While a session is open, the longest job that its part of the budget covers.
    longest_job: int = 0
    _open: Any = None

    def accepts_jobs(self) -> bool:
        """Return whether one is open. One that IBM has ended is let go."""
        if self._open is not None:
            with self.connection.service.guarded(f"looking at the {self.mode}"):
                details = self._open.details()
            if details["state"] == "closed" or details["accepting_jobs"] is False:
                self.connection.say(f"IBM has ended the {self.mode}.")
                self._open, self.longest_job = None, 0
        return self._open is not None

    def has_ended(self) -> bool:
        """Return whether IBM has ended the one that was open."""
        return self._open is not None and not self.accepts_jobs()

    def open_session(self, backend: Any, seconds: int, longest_job: int) -> None:
        """Open a session that is billed for ``seconds`` at most.

        A job that is running when a session's time is up goes on, so the session gets that much less.
        """
        with self.connection.service.guarded(
            "opening a session", "The free plan has no sessions. Try backend.mode=batch or job."
        ):
            self._open = Session(backend, max_time=seconds - longest_job)
        self.longest_job = longest_job
        self.connection.ledger.sessions.append(
            SessionRecord(self._open.session_id, self.connection.service.crn, seconds)
        )
        self.connection.ledger.save()

    def destination(self, backend: Any) -> Any:
        """Return what a primitive is to send its job to."""
        if self.mode == "job":
            return backend
        if self.mode == "batch" and not self.accepts_jobs():
            with self.connection.service.guarded("opening a batch", "Try again, or use backend.mode=job."):
                self._open = Batch(backend)
        return self._open

    def close(self) -> None:
        """Take no more jobs. Queued ones still run, and a session stops being billed when they are done."""
        group, self._open, self.longest_job = self._open, None, 0
        if group is None:
            return
        try:
            with self.connection.service.guarded(f"closing the {self.mode}", "It closes itself once idle."):
                group.close()
        except QsiftError as error:  # It must not hide another error, or cost the results.
            self.connection.say(str(error))
