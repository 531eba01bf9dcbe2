"""How much data may be held in memory at once. ``qsift predict`` streams, and has no limit on rows."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from qsift.data.names import quote
from qsift.errors import QsiftError

MAX_COLUMNS = 10_000
MAX_CELLS = 1_000_000_000
#: Reading and encoding each hold two float64 copies for a moment, and a cell that is text has an offset too.
_BYTES_PER_CELL = 32
#: Text is held as it was read, trimmed and typed, all at once.
_COPIES_OF_TEXT = 4
#: Where a container's limit stands, in either version of Linux's control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def usable_memory() -> int:
    """Return the machine's memory in bytes, or less where a container or ``ulimit`` allows less."""
    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            limits.append(int(Path(file).read_text()))
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (allowed := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                limits.append(max(0, allowed - taken))
    return min(limits)


def _most_cells() -> int:
    return min(MAX_CELLS, usable_memory() // _BYTES_PER_CELL)


def surely_fits(text_bytes: int) -> bool:
    """Whether this much delimited text is within the limits even if every byte ends a cell."""
    return text_bytes <= _most_cells()


def check_size(name: str, rows: int = 0, columns: int = 0, text_bytes: int = 0) -> None:
    """Refuse a table by what is known of it so far: from its header, or from the part that has been counted."""
    if columns > MAX_COLUMNS:
        raise QsiftError(f"{quote(name)} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some.")
    remedy = "Train on a sample of its rows; qsift predict can then score them all."
    if rows * columns > (most := _most_cells()):
        why = "the limit is" if most == MAX_CELLS else "the memory here holds"
        raise QsiftError(
            f"{quote(name)} has {rows:,} rows or more, of {columns:,} values, and {why} {most:,} values. {remedy}"
        )
    if text_bytes > (most := usable_memory() // _COPIES_OF_TEXT):
        raise QsiftError(f"{quote(name)} unpacks to over {most / 1e6:,.0f} MB, too much for the memory here. {remedy}")
