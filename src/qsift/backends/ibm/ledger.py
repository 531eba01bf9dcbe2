"""The record of one command's jobs on a device, from which a repeat collects what was paid for.

It is a JSON file that holds job ids, digests of rows and results: no token, and no row.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock, Timeout

from qsift.circuits.programs import rounded
from qsift.errors import QsiftError
from qsift.files import atomic_path

FORMAT = 1


@dataclass
class JobRecord:
    """One job. It is written with its ``tag`` before it is sent, so that no crash can lose track of it."""

    #: The digest of the circuit, observable and options, and those of each row's parameter values.
    task: str
    rows: list[str]
    tag: str
    calibrated: str
    estimated_seconds: float
    status: Literal["sending", "sent", "done", "failed"] = "sending"
    id: str | None = None
    used_seconds: float | None = None
    results: list[float] = field(default_factory=list)


class Ledger:
    """Open from construction to `close`. Only one process can have it open, so two cannot pay for the same work."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, FileLock(path.with_suffix(".lock"))
        #: The device, and its qubits for each circuit width. A repeat stays on them, so that results match.
        self.device: str | None = None
        self.patches: dict[str, list[int]] = {}
        self.entries: list[JobRecord] = []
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
            version = stored["format"]
            if version == FORMAT:
                self.entries = [JobRecord(**entry) for entry in stored["jobs"]]
                if any(entry.status != "failed" for entry in self.entries):
                    self.device, self.patches = stored["device"], stored["patches"]
        except (ValueError, KeyError, TypeError):
            raise QsiftError(
                f"{self.path}, the record of this command's paid jobs, is damaged. Delete it to send all work again."
            ) from None
        if version != FORMAT:
            raise QsiftError(
                f"{self.path}, the record of this command's paid jobs, has format {version}, and this qsift reads "
                f"{FORMAT}. Upgrade qsift, or delete the file to send all work again."
            )

    def save(self) -> None:
        jobs = [asdict(entry) for entry in self.entries]
        with atomic_path(self.path) as scratch:
            scratch.write_text(
                json.dumps({"format": FORMAT, "device": self.device, "patches": self.patches, "jobs": jobs})
            )

    def results(self, task: str) -> dict[str, float]:
        """Return what has been collected for a task, by row digest."""
        done = (entry for entry in self.entries if entry.task == task and entry.status == "done")
        return {row: value for entry in done for row, value in zip(entry.rows, entry.results, strict=True)}

    def close(self) -> None:
        self._lock.release()


def row_digests(values: np.ndarray) -> list[str]:
    """Identify rows of parameter values."""
    return [hashlib.blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rounded(values)]
