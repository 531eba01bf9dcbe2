"""Sending work to IBM Runtime: within a budget, within IBM's job limits, and never twice."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
from qiskit_ibm_runtime import Batch, RuntimeJobNotFound, Session

from qsift.backends.chips import Chip
from qsift.backends.ibm.account import Account
from qsift.backends.ibm.cost import MAX_JOB_SECONDS, Cost, Load
from qsift.backends.ibm.ledger import JobRecord, Ledger, row_digests
from qsift.errors import QsiftError

_REPEAT = "Repeat the command: it collects what was paid for, and sends only the rest."


@dataclass(frozen=True, eq=False)
class Task:
    """One circuit, to be run for rows of parameter values. It gives one number for each row."""

    #: Identifies everything but the rows that decides the results.
    key: str
    values: np.ndarray
    load: Load
    backend: Any
    #: ``send(mode, values, options)`` returns a job, and ``read(job.result())`` its numbers.
    send: Callable[[Any, np.ndarray, dict[str, Any]], Any]
    read: Callable[[Any], np.ndarray]


@dataclass(eq=False)
class Dispatcher:
    """Without an ``account``, jobs run in Runtime's local mode and end with the process."""

    account: Account | None
    chip: Chip
    ledger: Ledger
    mode: str
    budget: float
    say: Callable[[str], None]
    on_job: Callable[[int, str], None]
    #: What this process has sent.
    sent: Cost = field(default_factory=Cost)
    _group: Any = None
    _backend: Any = None

    def __post_init__(self) -> None:
        for number, entry in enumerate(self.ledger.entries):
            if entry.id:
                self.on_job(number, entry.id)

    def check_budget(self, cost: Cost, what: str, remedy: str) -> None:
        """Raise if the cost is more than what is left of the budget."""
        if (total := self.sent.seconds + cost.seconds) > self.budget:
            raise QsiftError(
                f"backend.budget: {what} would take {cost}, and {max(self.budget - self.sent.seconds, 0):,.0f} s are "
                f"allowed, so it was not sent. {remedy}, or set backend.budget={ceil(total)}."
            )

    def run(self, tasks: Sequence[Task], remedy: str, *, announce: bool = True, last: bool = True) -> list[np.ndarray]:
        """Return each task's numbers. Unless more work follows at once, ``last`` closes the batch or session."""
        by_key = {task.key: task for task in tasks}
        for entry in self.ledger.entries:
            if entry.task in by_key and entry.status in ("sending", "sent"):
                self._recover(entry, by_key[entry.task])

        digests = [row_digests(task.values) for task in tasks]
        parts, cost, known = [], Cost(), 0
        for task, rows in zip(tasks, digests, strict=True):
            have = self.ledger.results(task.key)
            known += sum(row in have for row in rows)
            missing, step = (
                list({row: at for at, row in enumerate(rows) if row not in have}.items()),
                task.load.rows_in_a_job,
            )
            parts += [(task, dict(missing[at : at + step])) for at in range(0, len(missing), step)]
            cost += task.load.cost(len(missing))
        self.check_budget(cost, f"the work on {self.chip.name}", remedy)
        if announce:
            earlier = f" {known:,} results come from an earlier attempt." if known else ""
            self.say(f"Sending to {self.chip.name} in {self.mode} mode: {cost}.{earlier}")

        jobs = [(*self._send(task, rows), task) for task, rows in parts]
        if last:
            self.close()  # Queued jobs still run, and a session stops being billed when they are done.
        failures = [reason for entry, job, task in jobs if (reason := self._collect(entry, job, task))]
        if failures:
            raise QsiftError(f"{len(failures)} of {len(jobs)} jobs on {self.chip.name} failed. {failures[0]} {_REPEAT}")
        results = [self.ledger.results(task.key) for task in tasks]
        return [np.array([have[row] for row in rows]) for have, rows in zip(results, digests, strict=True)]

    def close(self) -> None:
        """Close the batch or session, if one is open."""
        group, self._group = self._group, None
        if group is not None:
            try:
                with self._guarded(
                    f"closing the {self.mode}", "It closes itself once idle, or close it on IBM's site."
                ):
                    group.close()
            except QsiftError as error:  # It must not hide another error, or cost the results.
                self.say(str(error))

    def _guarded(self, doing: str, remedy: str = _REPEAT) -> AbstractContextManager[None]:
        return self.account.guarded(doing, remedy) if self.account else nullcontext()

    def _mode(self, backend: Any) -> Any:
        if self.mode == "job":
            return backend
        if self._group is None or backend is not self._backend:
            self.close()
            with self._guarded(
                f"opening a {self.mode}", "The free plan has no sessions. Try backend.mode=batch or job."
            ):
                # A session is billed for all the time that it is open, so IBM is told to end it at the budget.
                left = ceil(self.budget - self.sent.seconds)
                self._group = Session(backend, max_time=left) if self.mode == "session" else Batch(backend)
            self._backend = backend
        return self._group

    def _send(self, task: Task, rows: dict[str, int]) -> tuple[JobRecord, Any]:
        cost, mode = task.load.cost(len(rows)), self._mode(task.backend)
        entry = JobRecord(task.key, list(rows), f"qsift-{uuid.uuid4().hex[:16]}", self.chip.calibrated, cost.seconds)
        self.ledger.device = self.chip.name
        self.ledger.entries.append(entry)
        self.ledger.save()
        # The cap stops a job whose estimate was far too low, without wasting one that runs a little over.
        cap = min(MAX_JOB_SECONDS, ceil(2 * cost.seconds + 30))
        options = {"environment": {"job_tags": ["qsift", entry.tag]}, "max_execution_time": cap}
        with self._guarded("sending a job"):
            job = task.send(mode, task.values[list(rows.values())], options)
        self.sent += cost
        self._record(entry, job)
        return entry, job

    def _record(self, entry: JobRecord, job: Any) -> None:
        entry.id, entry.status = job.job_id(), "sent"
        self.ledger.save()
        self.on_job(self.ledger.entries.index(entry), job.job_id())

    def _recover(self, entry: JobRecord, task: Task) -> None:
        """Collect a job of an earlier attempt. Only one that is known to be lost or failed is sent again."""
        found: list[Any] = []
        if self.account:
            with self._guarded("looking for an earlier job"), suppress(RuntimeJobNotFound):
                service = self.account.service
                found = [service.job(entry.id)] if entry.id else service.jobs(job_tags=[entry.tag])
        if not found:
            if entry.id:
                self.say(f"Job {entry.id} of an earlier attempt no longer exists.")
            entry.status = "failed"
            return self.ledger.save()
        if not entry.id:
            self._record(entry, found[0])
        self.say(f"Collecting job {entry.id} of an earlier attempt.")
        if reason := self._collect(entry, found[0], task):
            self.say(reason)

    def _collect(self, entry: JobRecord, job: Any, task: Task) -> str | None:
        """Wait for a job and store its results. Return why it failed, if it did."""
        reason = None
        with self._guarded(f"waiting for job {entry.id}", f"{_REPEAT} To start afresh, delete {self.ledger.path}"):
            try:
                job.wait_for_final_state(poll_interval=2)
            except KeyboardInterrupt:
                if self.account:
                    self.say(f"Jobs that were sent go on, unless you cancel them on IBM's site. {_REPEAT}")
                raise
            if job.status() == "DONE":
                try:
                    values = np.empty(0) if (result := job.result()) is None else task.read(result)
                    if values.shape != (len(entry.rows),) or not np.isfinite(values).all():
                        raise QsiftError("its results are incomplete or gone")
                    entry.results = values.tolist()
                except QsiftError as error:
                    reason = str(error)
            elif self.account:
                reason = self.account.scrub(job.error_message() or "it was cancelled")
            else:
                job.result()  # In local mode, only this tells what went wrong.
            entry.status = "failed" if reason else "done"
            self.ledger.save()
            with suppress(Exception):  # The bill may come later than the results.
                entry.used_seconds = float(job.usage())
        return reason and f"Job {entry.id}: {' '.join(reason.split())[:300].rstrip('.')}."
