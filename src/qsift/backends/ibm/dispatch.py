"""Sending work to IBM Runtime: within a budget, within IBM's job limits, and never twice."""

import re
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit_ibm_runtime.exceptions import RuntimeJobFailureError, RuntimeJobMaxTimeoutError

from qsift.backends.ibm import remote
from qsift.backends.ibm.budget import Budget, least_limit, limit_after_stop, needed_for, share_out
from qsift.backends.ibm.connection import Connection
from qsift.backends.ibm.cost import Cost, Load
from qsift.backends.ibm.groups import Group
from qsift.backends.ibm.ledger import JobRecord, row_digests
from qsift.backends.ibm.remote import REPEAT
from qsift.errors import QsiftError

#: How IBM says that a job never ran, because its batch or session ended while it was queued.
_GROUP_ENDED = re.compile(r"\b1217\b|(session|batch) (has been|has|was|is) (closed|expired)", re.IGNORECASE)
#: Work is given up when this many batches or sessions in a row have ended without finishing a job.
_FRUITLESS_GROUPS = 3
#: How often pending bills are asked for, when they stand in the way of more work. That takes a minute.
_BILL_POLLS = 30
_LONGEST_REASON = 300


@dataclass(frozen=True, eq=False)
class Task:
    """One circuit, to be run for rows of parameter values. It gives one number, or a few, for each row."""

    #: Identifies everything but the rows that decides the results.
    key: str
    values: np.ndarray
    load: Load
    backend: Any
    #: ``send(mode, values, options)`` returns a job, and ``read(job.result())`` its numbers.
    send: Callable[[Any, np.ndarray, dict[str, Any]], Any]
    read: Callable[[Any], np.ndarray]


@dataclass(frozen=True, eq=False)
class _Part:
    """One job's share of a task: the digest of each row, with its place in the task's values."""

    task: Task
    rows: dict[str, int]

    @property
    def cost(self) -> Cost:
        return self.task.load.cost(len(self.rows))


class Dispatcher:
    """``on_job`` is told the number and the id of each job."""

    def __init__(self, connection: Connection, mode: str, budget: float, on_job: Callable[[int, str], None]) -> None:
        self.connection, self._ledger, self._say = connection, connection.ledger, connection.say
        self._budget = Budget(budget, connection.ledger)
        self._group = Group("job" if connection.rehearsing else mode, connection)
        self._on_job = on_job
        self._reported: dict[int, str] = {}
        self._report_jobs()

    def check(self, cost: Cost, what: str, remedy: str, needed: int | None = None) -> None:
        """Raise unless the budget and the instance's remaining time both cover a cost."""
        needed = needed or needed_for(cost)
        self._await_bills(needed)
        if needed > self._budget.left:
            raise QsiftError(f"backend.budget: {what} would take {cost}. {self._budget.shortfall(needed, remedy)}")
        self._check_remaining_time(cost, what)

    def seconds_available(self) -> float:
        """Return what both the budget and the instance have left."""
        self._await_bills(self._budget.seconds)
        return min(self._budget.left, self.connection.service.seconds_left())

    def run(self, tasks: Sequence[Task], remedy: str, *, last: bool = True) -> dict[Task, np.ndarray]:
        """Return each task's numbers. Unless more work follows at once, ``last`` closes the batch or session."""
        for reason in self._collect(tasks):  # of earlier attempts, whose rows are now sent again
            self._say(reason)
        missing, fruitless = self._missing(tasks), 0
        if last and (known := sum(len(self._ledger.results(task.key)) for task in tasks)):
            self._say(f"{known:,} results come from an earlier attempt.")
        while missing:
            self._send_all(missing, remedy)
            if last:
                self.close()
            failures = [reason for reason in self._collect(tasks) if not _GROUP_ENDED.search(reason)]
            if failures:
                count = f"{len(failures)} of {len(missing)} jobs"
                raise QsiftError(f"{count} on {self.connection.chip.name} failed. {failures[0]} {REPEAT}")
            before, missing = missing, self._missing(tasks)
            fruitless = fruitless + 1 if len(missing) == len(before) else 0
            if fruitless == _FRUITLESS_GROUPS:
                raise QsiftError(f"backend.mode: IBM ends each {self._group.mode} before its jobs run. Try job.")
        results = {task: self._ledger.results(task.key) for task in tasks}
        return {task: np.array([results[task][row] for row in row_digests(task.values)]) for task in tasks}

    def close(self) -> None:
        """Close the batch or session, if one is open."""
        self._group.close()

    def _missing(self, tasks: Sequence[Task]) -> list[_Part]:
        parts = []
        for task in tasks:
            have, step = self._ledger.results(task.key), task.load.rows_in_a_job
            places = {row: at for at, row in enumerate(row_digests(task.values)) if row not in have}
            rows = list(places.items())
            parts += [_Part(task, dict(rows[at : at + step])) for at in range(0, len(rows), step)]
        return parts

    def _await_bills(self, needed: float) -> None:
        """Fetch the bills, and wait a while for pending ones if they keep less than ``needed`` free."""
        for poll in range(_BILL_POLLS):
            self.connection.service.fetch_bills()
            if not self._budget.pending or self._budget.left >= needed:
                return
            if poll == 0:
                self._say("Waiting for IBM's bills for the earlier jobs.")
            time.sleep(remote.POLL_SECONDS)

    def _check_remaining_time(self, cost: Cost, what: str) -> None:
        service = self.connection.service
        if cost.seconds > (left := service.seconds_left()):
            raise QsiftError(
                f"backend=ibm: {what} would take {cost}, and the {service} has {left:,.0f} s left. IBM would hold the "
                "jobs until it has more, so they were not sent. Ask for less, wait, or set QISKIT_IBM_INSTANCE."
            )

    def _least_limit(self, part: _Part) -> int:
        limits = [least_limit(part.cost.seconds)]
        for entry in self._ledger.entries:
            if entry.status == "stopped" and entry.task == part.task.key and part.rows.keys() & entry.rows:
                limits.append(limit_after_stop(part.cost.seconds, entry))
        return max(limits)

    def _limits(self, parts: list[_Part], cost: Cost, remedy: str) -> list[int]:
        """Return each job's time limit, or raise if they do not fit. In session mode, see that a session is open."""
        group, what = self._group, f"the work on {self.connection.chip.name}"
        estimates, least = [part.cost.seconds for part in parts], [self._least_limit(part) for part in parts]
        if group.mode != "session":
            self.check(cost, what, remedy, sum(least))
            return share_out(self._budget.left, estimates, least)
        if group.accepts_jobs() and max(least) <= group.longest_job:  # Its bill is bounded already.
            self._check_remaining_time(cost, what)
            return [group.longest_job] * len(parts)
        group.close()
        self.check(cost, what, remedy, sum(least) + 1)  # A session's own time limit must be a second at least.
        limits = share_out(self._budget.left - 1, estimates, least)
        group.open_session(parts[0].task.backend, int(self._budget.left), max(limits))
        return limits

    def _send_all(self, parts: list[_Part], remedy: str) -> None:
        cost = sum((part.cost for part in parts), Cost())
        limits = self._limits(parts, cost, remedy)
        self._say(
            f"Sending to {self.connection.chip.name} in {self._group.mode} mode: {cost}, and {sum(limits):,} s at most."
        )
        for part, limit in zip(parts, limits, strict=True):
            try:
                self._send(part, limit)
            except QsiftError:
                if self._group.has_ended():  # The rest goes into the next one.
                    return
                raise
            finally:
                self._report_jobs()

    def _send(self, part: _Part, limit: int) -> None:
        chip, service, task = self.connection.chip, self.connection.service, part.task
        destination = self._group.destination(task.backend)
        entry = JobRecord(
            task=task.key,
            rows=list(part.rows),
            tag=f"qsift-{uuid.uuid4().hex[:16]}",
            calibrated=chip.calibrated,
            estimated_seconds=part.cost.seconds,
            limit_seconds=limit,
            instance=service.crn,
            in_session=self._group.mode == "session",
        )
        self._ledger.device = chip.name
        self._ledger.entries.append(entry)
        self._ledger.save()
        options = {"environment": {"job_tags": ["qsift", entry.tag]}, "max_execution_time": limit}
        service.send(entry, lambda: task.send(destination, task.values[list(part.rows.values())], options))

    def _report_jobs(self) -> None:
        for number, entry in enumerate(self._ledger.entries):
            if entry.id and self._reported.get(number) != entry.id:
                self._reported[number] = entry.id
                self._on_job(number, entry.id)

    def _collect(self, tasks: Sequence[Task]) -> list[str]:
        """Wait for the tasks' unfinished jobs and store their results. Return why each that failed did."""
        by_key, reasons = {task.key: task for task in tasks}, []
        for entry in [entry for entry in self._ledger.entries if entry.unfinished and entry.task in by_key]:
            try:
                job = self._ended_job(entry)
            except KeyboardInterrupt:
                if not self.connection.rehearsing:
                    self._say(f"Jobs that were sent go on, unless you cancel them on IBM's site. {REPEAT}")
                raise
            if job is None:
                self.connection.give_up(entry)
                reason = "it no longer exists" if entry.id else None
            else:
                reason = self._store(entry, job, by_key[entry.task])
            if reason:
                reasons.append(f"Job {entry.id}: {' '.join(reason.split())[:_LONGEST_REASON].rstrip('.')}.")
        self._report_jobs()
        return reasons

    def _ended_job(self, entry: JobRecord) -> Any:
        """The tag is looked up again after the wait, as a duplicate may have turned up late."""
        service = self.connection.service
        with service.guarded(f"waiting for job {entry.id}"):
            while (job := service.find(entry)) and not job.in_final_state():
                service.wait(job)
        return job

    def _store(self, entry: JobRecord, job: Any, task: Task) -> str | None:
        """Store the results of a job that has ended, or return why it has none."""
        service, reason, stopped = self.connection.service, None, False
        with service.guarded(f"fetching job {entry.id}", f"{REPEAT} To start afresh, delete {self._ledger.path}"):
            try:
                entry.results = _results(job, task, len(entry.rows))
            except RuntimeJobMaxTimeoutError:
                stopped = True
                reason = f"IBM stopped it at its limit of {entry.limit_seconds:,} s, so its rows need twice that"
            except RuntimeJobFailureError as error:
                reason = service.scrub(error.message.removeprefix("Unable to retrieve job result. "))
            except QsiftError as error:
                reason = str(error)
        entry.status = "stopped" if stopped else "failed" if reason else "done"
        self._ledger.save()
        self._say(f"Job {entry.id}: {entry.status}.")
        return reason


def _results(job: Any, task: Task, rows: int) -> list[Any]:
    if job.cancelled():
        raise QsiftError("it was cancelled")
    result = job.result()
    values = np.empty(0) if result is None else task.read(result)
    if values.shape[:1] != (rows,) or not np.isfinite(values).all():
        raise QsiftError("its results are incomplete or gone")
    return values.tolist()
