"""Candidates' KPIs on disk, so that a killed search resumes and a large one needs little memory.

Each set size has one file, named by the format and a hash of everything that decides its contents. Record
i lies at a fixed offset and carries a checksum, so an unwritten or torn record is simply not there yet.
Two processes that run the same search write the same bytes to the same places, and need no lock.
"""

import hashlib
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from qsift.config.selection import KPIS

FORMAT = 1
#: A record is a 32-bit word for each KPI, and one for its checksum.
_WORDS = len(KPIS) + 1
_RECORD = 4 * _WORDS
#: Odd multipliers of the checksum: one for each KPI, and one for the record's number. Stored journals depend on them.
_MIXERS = np.frombuffer(hashlib.shake_128(b"qsift").digest(_RECORD), "<u4") | 1
#: The records that are read at once.
_CHUNK = 1 << 16
_KEPT_FILES, _KEPT_BYTES = 400, 2 << 30


def _checksums(start: int, words: np.ndarray) -> np.ndarray:
    """A checksum is never 0, which is what an unwritten record holds."""
    numbers, total = np.arange(start, start + len(words), dtype="<u4"), np.zeros(len(words), "<u4")
    for column, mixer in zip([*words.T, numbers], _MIXERS, strict=True):  # NumPy is slow at sums of short rows.
        mixed = column * mixer
        total += mixed ^ (mixed >> 15)
    return np.maximum(total, 1)


class KpiRecords:
    """The float32 KPIs of ``count`` candidates. It stays readable after its file is deleted."""

    def __init__(self, count: int, path: Path | None = None) -> None:
        self.count, self.path = count, path
        self._file: IO[bytes]
        if path is not None:
            self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "r+b")
            os.utime(path)
        else:
            self._file = io.BytesIO() if count <= _CHUNK else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, start: int, kpis: np.ndarray) -> None:
        words = kpis.astype("<f4", order="C").view("<u4")
        self._file.seek(start * _RECORD)
        self._file.write(np.column_stack([words, _checksums(start, words)]).astype("<u4").tobytes())
        self._file.flush()

    def chunks(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each piece's first number, its KPIs, and which of its records are there."""
        for start in range(0, self.count, _CHUNK):
            size = min(_CHUNK, self.count - start) * _RECORD
            self._file.seek(start * _RECORD)
            words = np.frombuffer(self._file.read(size).ljust(size, b"\0"), "<u4").reshape(-1, _WORDS)
            yield start, words[:, :-1].view("<f4"), words[:, -1] == _checksums(start, words[:, :-1])

    def done(self) -> int:
        return sum(int(present.sum()) for _, _, present in self.chunks())

    def missing(self, batch: int) -> Iterator[range]:
        """Yield the numbers of the records that are not there, at most ``batch`` at a time."""
        for start, _, present in self.chunks():
            edges = start + np.flatnonzero(np.diff(~present, prepend=False, append=False))
            for first, end in edges.reshape(-1, 2).tolist():
                yield from (range(at, min(at + batch, end)) for at in range(first, end, batch))

    def delete(self) -> None:
        """Delete the file and keep the records. They move out of it first, as Windows cannot delete an open file."""
        if self.path is None:
            return
        journal, self._file = self._file, tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        with journal:
            journal.seek(0)
            shutil.copyfileobj(journal, self._file)
        with suppress(PermissionError):  # Another search has it open, and deletes it in its turn.
            self.path.unlink(missing_ok=True)
        self.path = None

    def __getstate__(self) -> dict[str, Any]:
        self._file.seek(0)
        return {"count": self.count, "path": None, "_file": io.BytesIO(self._file.read())}


class Journal:
    """A folder of records, of which the least recently used are dropped. Without a folder nothing lasts."""

    def __init__(self, folder: str | os.PathLike[str] | None, key: str) -> None:
        self._folder, self._key = None if folder is None else Path(folder), key

    def records(self, count: int, contents: str) -> KpiRecords:
        """Open the records of the candidates that ``contents`` identifies."""
        if self._folder is None:
            return KpiRecords(count)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = hashlib.sha256(repr((self._key, KPIS, count, contents)).encode()).hexdigest()[:40]
        return KpiRecords(count, self._folder / f"v{FORMAT}-{name}.qfis")

    def prune(self) -> None:
        found = []
        for path in self._folder.glob("v*-*.qfis") if self._folder else ():
            with suppress(OSError):  # Another search may be pruning too.
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
        kept = 0
        for rank, (_, size, path) in enumerate(sorted(found, reverse=True)):
            if rank >= _KEPT_FILES or kept > _KEPT_BYTES:
                with suppress(OSError):
                    path.unlink()
            kept += size
