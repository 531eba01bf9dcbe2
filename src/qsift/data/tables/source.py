"""The bytes of a table's file, unpacked as they are read, and what every format of table has in common."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import pandas as pd
import pyarrow as pa

from qsift.data.limits import check_size
from qsift.data.names import listing, quote
from qsift.data.tables.problems import Problems
from qsift.errors import QsiftError

#: About how many values a chunk of rows holds.
CHUNK_CELLS = 2_000_000
#: The longest line or cell, in characters.
LONGEST_LINE = 1 << 26
_BLOCK_BYTES = 1 << 22
#: A library's own message is cut to this many characters.
_LONGEST_REASON = 200

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",  # pzstd starts with a frame that holds no data
    "xz": rb"\xfd7zXZ",
    "zip": rb"PK\x03\x04",
}
_PACKED_SUFFIXES = (".gz", ".gzip", ".bz2", ".zst", ".zstd", ".xz")
#: Members that show a zip file to be a workbook, from Excel or in the OpenDocument format.
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
#: What archives hold beside their table.
_NO_TABLE = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e|index$)|(/|\.(names|md|pdf|html?|docx?))$", re.IGNORECASE)
_FAULTS = (OSError, EOFError, ValueError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowException)


@contextmanager
def reading(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Turn what libraries raise for a missing or damaged file into one line."""
    try:
        yield
    except QsiftError:
        raise
    except FileNotFoundError:
        raise QsiftError(f"there is no file {path.absolute()}. Check the path.") from None
    except MemoryError:
        raise QsiftError(f"{quote(path.name)} does not fit in memory. Train on a sample of its rows.") from None
    except (*_FAULTS, *faults) as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:_LONGEST_REASON].rstrip(".")
        raise QsiftError(
            f"cannot read {quote(path.name)} ({reason}). Check the file, or export it again.", private=[reason]
        ) from None


class Source:
    """A file that may be compressed, or the one table in a zip archive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            magic = file.read(16)
        self.packing = next((name for name, pattern in _MAGIC.items() if re.match(pattern, magic)), None)
        self._member = _table_in_archive(path) if self.packing == "zip" else None
        if self.packing == "zip" and self._member is None:
            self.packing = None
        name = PurePosixPath((self._member or path.name).lower())
        #: The ending that tells the format, such as ``.jsonl`` for ``a.jsonl.gz``.
        self.suffix = name.with_suffix("").suffix if name.suffix in _PACKED_SUFFIXES else name.suffix

    def open(self) -> IO[bytes]:
        if self._member is not None:
            with zipfile.ZipFile(self.path) as archive:
                return archive.open(self._member)
        return lzma.open(self.path) if self.packing == "xz" else pa.input_stream(self.path, self.packing)

    def lines(self, encoding: str | None, setting: str) -> Iterator[str]:
        """Yield the lines of text with their line ends."""
        name = quote(self.path.name)
        with io.TextIOWrapper(
            self.open(), "utf-8-sig" if encoding in (None, "utf-8") else encoding, newline=""
        ) as text:
            try:
                while line := text.readline(LONGEST_LINE):
                    if len(line) == LONGEST_LINE:
                        raise QsiftError(f"{name} has a line of over {LONGEST_LINE:,} characters. Export it again.")
                    yield line
            except UnicodeError:
                raise QsiftError(
                    f"{name} is not {encoding or 'UTF-8'} text. Set {setting}encoding, such as cp1252 or utf-16, "
                    "or export it again as UTF-8."
                ) from None

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while block := stream.read(_BLOCK_BYTES):
                yield block

    def seekable(self) -> IO[bytes]:
        """Open the file for a library that jumps about in it, which a packed one allows only from memory."""
        if self.packing is None:
            return self.path.open("rb")
        content = pa.BufferOutputStream()
        for block in self.blocks():
            content.write(block)
            check_size(self.path.name, text_bytes=content.tell())
        return pa.BufferReader(content.getvalue())

    def check_lines(self, columns: int) -> None:
        """Refuse text that is too large, by counting its lines in constant memory before any is parsed."""
        lines = size = 0
        for block in self.blocks():
            lines += block.count(b"\n") or block.count(b"\r")
            size += len(block)
            check_size(self.path.name, lines, columns, size)


def _table_in_archive(path: Path) -> str | None:
    """Return the member that is the table; None where the archive as a whole is one: a workbook or arrays."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    names = [member.filename for member in members]
    if _WORKBOOK_PARTS & set(names) or all(name.endswith(".npy") for name in names):
        check_size(path.name, text_bytes=sum(member.file_size for member in members))
        return None
    tables = [name for name in names if not _NO_TABLE.search(name)]
    if len(tables) != 1:
        raise QsiftError(f"{quote(path.name)} must hold one table, but holds {listing(tables or names)}. Unpack it.")
    if members[names.index(tables[0])].flag_bits & 1:
        raise QsiftError(f"{quote(path.name)} needs a password. Unpack it.")
    return tables[0]


class TableFile(ABC):
    """A table whose names are known, and whose rows are yet to be read. Its cells keep the type that they have."""

    delimiter: str | None = None
    #: The column that the format itself marks as the label.
    label: str | None = None
    #: The columns that the format itself declares to be categories.
    text: Sequence[str] = ()

    def __init__(self, path: Path, names: list[str], rows: int = 0) -> None:
        """``rows`` is given where the file says how many it has."""
        check_size(path.name, columns=len(names))
        self.path, self.names, self._rows = path, names, rows
        #: What was assumed about the file.
        self.notes: list[str] = []
        #: The rows, so far, that stand for lines which could not be parsed.
        self.bad_lines: Problems = {}

    @property
    def chunk_rows(self) -> int:
        return max(1, CHUNK_CELLS // max(1, len(self.names)))

    @abstractmethod
    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the rows in order."""

    def check_limits(self) -> None:
        """Refuse a table that is too large to be read whole."""
        check_size(self.path.name, self._rows, len(self.names))

    def read(self, text: Collection[str], decimal: str | None) -> tuple[pd.DataFrame, str | None]:
        """Return every row, and the decimal mark if any text outside ``text`` was parsed on the way."""
        chunks, rows, text_bytes = [], 0, 0
        for chunk in self.chunks():
            chunks.append(chunk)
            rows += len(chunk)
            text_bytes += chunk.select_dtypes(exclude="number").memory_usage(index=False).sum()
            check_size(self.path.name, rows, len(self.names), text_bytes)
        return pd.concat(chunks, ignore_index=True) if chunks else pd.DataFrame(columns=self.names), None


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert to columns that can be written to. Decimals, and whole numbers with gaps, stay exact."""

    def exact(kind: pa.DataType) -> pd.ArrowDtype | None:
        return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_decimal(kind) else None

    return table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=exact)
