"""How much data may be held in memory at once. ``qsift predict`` streams, and has no limit on rows."""

import psutil

from qsift.data.names import quote
from qsift.errors import QsiftError

MAX_COLUMNS = 10_000
MAX_CELLS = 1_000_000_000
#: Reading and encoding each hold two float64 copies for a moment.
_BYTES_PER_CELL = 16


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table, known by its header or estimated from its first rows, before it is read."""
    if columns > MAX_COLUMNS:
        raise QsiftError(f"{quote(name)} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some.")
    most = min(MAX_CELLS, psutil.virtual_memory().total // _BYTES_PER_CELL)
    if rows * columns > most:
        why = "the limit is" if most == MAX_CELLS else "this machine's memory holds"
        raise QsiftError(
            f"{quote(name)} has about {rows:,} rows of {columns:,} values, and {why} {most:,} values. "
            "Train on a sample of its rows; qsift predict can then score them all."
        )
