"""Keeping the user's cache within its size limit."""

import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from qsift.errors import QsiftError
from qsift.files import cache_root

_DEFAULT_GIGABYTES = 10
#: The folders whose entries can be made again. Journals keep to a limit of their own.
_TRIMMED = ("datasets", "downloads", "numba")
#: qsift names each entry by digests. Anything else there is the user's, as the cache can be put in any folder.
_ENTRY_NAME = re.compile(r"[0-9a-f]{16}[0-9a-f-]*")
#: An entry that was used this recently may be in use by a running job, and stays.
_IN_USE_SECONDS = 3600


@dataclass(frozen=True)
class _Entry:
    folder: Path
    size: int
    last_used: float


def cache_limit() -> float:
    """Return the most bytes that the cache should hold."""
    text = os.environ.get("QSIFT_CACHE_GB") or str(_DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise QsiftError(f'QSIFT_CACHE_GB: "{text}" should be a number of gigabytes, such as {_DEFAULT_GIGABYTES}.')


def trim_cache(limit: float) -> None:
    """Delete the entries that were used longest ago, until the rest take no more than ``limit`` bytes."""
    entries = sorted(_entries(), key=lambda entry: entry.last_used)
    total = sum(entry.size for entry in entries)
    for entry in entries:
        if total <= limit or time.time() - entry.last_used < _IN_USE_SECONDS:
            return
        # Whoever builds or reads an entry holds this lock. Failing to get it is an OSError too.
        with suppress(OSError), FileLock(entry.folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(entry.folder)
            total -= entry.size


def _entries() -> list[_Entry]:
    entries = []
    for name in _TRIMMED:
        for folder in cache_root().glob(f"{name}/*"):
            with suppress(OSError):  # Another command may be trimming too.
                if _ENTRY_NAME.fullmatch(folder.name) and folder.is_dir():
                    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
                    last_used = max((max(file.st_atime, file.st_mtime) for file in files), default=0)
                    entries.append(_Entry(folder, sum(file.st_size for file in files), last_used))
    return entries
