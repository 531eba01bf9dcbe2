"""The record of one command's jobs on a device, from which a repeat collects what was paid for.

It is a JSON file that holds job ids, digests of rows, results and bills: no token, and no row.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock, Timeout

from qsift.circuits.programs import rounded
from qsift.errors import QsiftError
from qsift.files import atomic_path, cache_root, state_dir

FORMAT = 2


@dataclass(eq=False)
class JobRecord:
    """One job. It is written with its ``tag`` before it is sent, so that no crash can lose track of it."""

    #: The digest of the circuit, observable and options, and those of each row's parameter values.
    task: str
    rows: list[str]
    tag: str
    calibrated: str
    estimated_seconds: float
    #: IBM stops the job after this much QPU time. It is then "stopped", and billed.
    limit_seconds: int
    #: The CRN of the instance that it went to, if that is known.
    instance: str | None = None
    #: A job in a session has no bill of its own.
    in_session: bool = False
    status: Literal["sending", "sent", "done", "failed", "stopped", "duplicate"] = "sending"
    id: str | None = None
    #: None until IBM's bill is final.
    used_seconds: float | None = None
    #: For each row a number or, for Bloch vectors, a list of them.
    results: list[float | list[float]] = field(default_factory=list)

    @property
    def unfinished(self) -> bool:
        return self.status in ("sending", "sent")

    @property
    def useful(self) -> bool:
        """Whether it has results, or may yet have."""
        return self.unfinished or self.status == "done"


@dataclass(eq=False)
class SessionRecord:
    """One session, which is billed for the time that it is open. ``limit_seconds`` is the most that this can be."""

    id: str
    instance: str
    limit_seconds: int
    used_seconds: float | None = None


class Ledger:
    """Open from construction to `close`. Only one process can have it open, so two cannot pay for the same work."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, FileLock(path.with_suffix(".lock"))
        #: The device, its qubits for each circuit width, and what ``backend.rows=auto`` came to. A repeat keeps all.
        self.device: str | None = None
        self.patches: dict[str, list[int]] = {}
        self.test_rows: int | None = None
        self.entries: list[JobRecord] = []
        self.sessions: list[SessionRecord] = []
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise QsiftError("backend: the same command is already running on a device. Wait for it.") from None
        try:
            if path.exists():
                self._read()
        except BaseException:
            self.close()
            raise

    def _read(self) -> None:
        try:
            stored = json.loads(self.path.read_text())
            if stored["format"] == 1:
                stored = _from_format_1(stored)
            version = stored["format"]
            if version == FORMAT:
                self.entries = [JobRecord(**entry) for entry in stored["jobs"]]
                self.sessions = [SessionRecord(**entry) for entry in stored["sessions"]]
                if any(entry.useful for entry in self.entries):
                    self.device, self.patches, self.test_rows = stored["device"], stored["patches"], stored["test_rows"]
        except (ValueError, KeyError, TypeError):
            raise QsiftError(
                f"{self.path}, the record of this command's paid jobs, is damaged. Delete it to send all work again."
            ) from None
        if version != FORMAT:
            raise QsiftError(
                f"{self.path}, the record of this command's paid jobs, has format {version}, and this qsift reads "
                f"up to {FORMAT}. Upgrade qsift, or delete the file to send all work again."
            )

    def save(self) -> None:
        stored = {
            "format": FORMAT,
            "device": self.device,
            "patches": self.patches,
            "test_rows": self.test_rows,
            "jobs": [asdict(entry) for entry in self.entries],
            "sessions": [asdict(session) for session in self.sessions],
        }
        with atomic_path(self.path) as scratch:
            scratch.write_text(json.dumps(stored))

    def keep(self, entry: JobRecord, kept: str, duplicates: list[str]) -> None:
        """Note which of the jobs with a record's tag gives its results. The others stay on record for their bills."""
        bills = {each.id: each.used_seconds for each in self.entries if each.tag == entry.tag and each.id}
        bills = dict.fromkeys(duplicates) | bills
        if entry.status == "sent" and entry.id == kept and len(bills) == 1:
            return
        entry.id, entry.status, entry.used_seconds = kept, "sent", bills.pop(kept, None)
        self.entries = [each for each in self.entries if each is entry or each.tag != entry.tag]
        self.entries += [replace(entry, id=job, status="duplicate", used_seconds=bill) for job, bill in bills.items()]
        self.save()

    def results(self, task: str) -> dict[str, float | list[float]]:
        """Return what has been collected for a task, by row digest."""
        done = (entry for entry in self.entries if entry.task == task and entry.status == "done")
        return {row: value for entry in done for row, value in zip(entry.rows, entry.results, strict=True)}

    def rows(self, task: str) -> set[str]:
        """Return the rows of a task that have results, or may yet have. Tasks for some of its bases count too."""
        return {row for entry in self.entries if entry.useful and entry.task.startswith(task) for row in entry.rows}

    def unbilled(self) -> list[JobRecord]:
        """Return the jobs that IBM may still bill for."""
        return [entry for entry in self.entries if entry.used_seconds is None and not entry.in_session]

    def others(self) -> Iterator["Ledger"]:
        """Yield each other ledger that has useful jobs and is not in use. It is open until the next is asked for."""
        # Format 1 was kept in the cache.
        for path in [*self.path.parent.glob("*.json"), *cache_root().glob("ledgers/*.json")]:
            other = None
            with suppress(QsiftError, OSError):  # It is in use or unreadable, which its own command will report.
                other = Ledger(path) if path != self.path else None
            if other:
                try:
                    if other.device:
                        yield other
                finally:
                    other.close()

    def take_over(self, other: "Ledger") -> None:
        """Move another ledger's contents into this one."""
        self.device, self.patches = other.device, other.patches
        self.entries += other.entries
        self.sessions += other.sessions
        self.save()
        other.path.unlink()

    def close(self) -> None:
        self._lock.release()


def ledger_path(settings: str) -> Path:
    """Return where the ledger of a command with these settings is kept."""
    return state_dir("ledgers") / f"{hashlib.sha256(settings.encode()).hexdigest()[:24]}.json"


def row_digests(values: np.ndarray) -> list[str]:
    """Identify rows of parameter values."""
    return [hashlib.blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rounded(values)]


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    for job in stored["jobs"]:
        job["limit_seconds"] = ceil(2 * job["estimated_seconds"] + 30)  # what every job was given
        job["used_seconds"] = job["used_seconds"] or None  # A pending bill was written as 0.
        if job["status"] == "failed" and job["id"]:
            job["status"] = "sent"  # It is looked up again: it may have been stopped, or have a duplicate that ran.
    return stored | {"format": FORMAT, "test_rows": None, "sessions": []}
