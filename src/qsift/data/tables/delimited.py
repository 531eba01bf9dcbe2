"""CSV and its relatives. ``csv.Sniffer`` works out the delimiter, and Arrow parses."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from qsift.config.dataset import ReadOptions
from qsift.data.limits import check_size
from qsift.data.names import quote
from qsift.data.tables import values
from qsift.data.tables.layout import TOP_ROWS, find_layout
from qsift.errors import QsiftError

_HEAD_BYTES = 1 << 21
_BLOCK_BYTES = 1 << 22
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
#: The first encoding that fits. Judged by how plausible the text looks, some valid UTF-8 would pass for cp1252.
_DETECTION: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": 100,
    "preemptive_behaviour": False,
}
_DECIMAL = re.compile(r"-?(0[.,]\d+|\d*[.,](\d{1,2}|\d{4,}))")
_TEXT = pa.large_string()


class DelimitedFile:
    """A text table, known by its first rows until ``read`` or ``batches`` is called."""

    def __init__(self, path: Path, options: ReadOptions, setting: str) -> None:
        self._path, self._setting, self._name = path, setting, quote(path.name)
        with path.open("rb") as file:
            magic = file.read(4)
        self._compression = next((name for key, name in _COMPRESSIONS.items() if magic.startswith(key)), None)
        self.notes: list[str] = []
        lines, share = self._first_lines(options.encoding)
        skipped = options.skip_rows or 0
        self.delimiter = options.delimiter or self._find_delimiter(lines[skipped:])
        reader = csv.reader(lines[skipped:], delimiter=self.delimiter, skipinitialspace=True)
        found = islice(((row, reader.line_num) for row in reader if "".join(row).strip()), TOP_ROWS)
        top = list(found)
        if not top:
            raise QsiftError(f"{self._name} is empty. Export it again.")
        check_size(path.name, 0, len(top[-1][0]))
        layout = find_layout([self._trimmed(row) for row, _ in top], options)
        self.names = layout.names
        self.notes += layout.notes
        self._skip = skipped + (top[layout.start - 1][1] if layout.start else 0)
        self._top = [row for row, _ in top[layout.start :] if len(row) == len(self.names)]
        # Arrow reads UTF-8 alone, and takes no quote that follows a space.
        padded = re.search(
            " {2}|^ " if self.delimiter == " " else re.escape(self.delimiter) + ' +"',
            "".join(lines[:TOP_ROWS]),
            re.M,
        )
        self._plain = self._encoding == "utf-8-sig" and not padded
        self.rows = round(len(lines) / share)

    def _first_lines(self, encoding: str | None) -> tuple[list[str], float]:
        """Return the file's first whole lines, and about what share of the file they are."""
        with pa.OSFile(str(self._path)) as raw:
            stream = pa.input_stream(raw, compression=self._compression)
            head = stream.read(_HEAD_BYTES)
            whole = len(head) < _HEAD_BYTES
            share = 1.0 if whole else raw.tell() / raw.size()
        end = len(head) if whole else len(head) - 2
        while not whole and end and head[end] >= 0x80:  # cut between two characters
            end -= 2
        if encoding is None:
            match = from_bytes(head[:end], **_DETECTION).best()
            encoding = match.encoding if match else "utf_8"
            if encoding == "cp1252":
                self.notes.append(f"The file is not UTF-8; read as cp1252 (set {self._setting}encoding if wrong).")
        self._encoding = "utf-8-sig" if encoding in ("utf_8", "utf-8") else encoding
        with self._decoding():
            lines = io.StringIO(head[:end].decode(self._encoding), newline="").readlines()
        if lines and lines[0].count("\0") > 2:
            raise QsiftError(
                f"{self._name} is not a CSV, Parquet or Excel table, or is damaged. Export it again; "
                f"if it is text, set {self._setting}encoding."
            )
        return lines if whole else lines[:-1] or lines, share

    @staticmethod
    def _find_delimiter(lines: list[str]) -> str:
        filled = [line.rstrip("\r\n") for line in lines[:TOP_ROWS] if line.strip()]
        # A space parts columns only where nothing else does: text is full of them.
        marks = [mark for mark in "\t;,|" if 2 * sum(mark in line for line in filled) > len(filled)]
        if len(marks) > 1:
            sniffer = csv.Sniffer()
            sniffer.preferred = marks  # in a tie the commas are decimal
            with suppress(csv.Error):
                return sniffer.sniff("\n".join(filled)[:20_000], "".join(marks)).delimiter
        return marks[0] if marks else " " if all(" " in line.strip() for line in filled) else ","

    def _trimmed(self, row: list[str]) -> list[str]:
        return row[:-1] if self.delimiter == " " and not row[-1] else row

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise QsiftError(
                f"{self._name} is not {self._encoding.removesuffix('-sig')} text. Set "
                f"{self._setting}encoding, such as cp1252 or gbk, or export it again as UTF-8."
            ) from None

    def _arrow_options(self, floats: Sequence[str] = (), decimal: str = ".") -> dict[str, Any]:
        spellings = {spell(word) for word in values.MISSING for spell in (str.lower, str.upper, str.title)}
        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=self.names, skip_rows=self._skip, block_size=_BLOCK_BYTES
            ),
            "parse_options": arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
            "convert_options": arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, _TEXT) | dict.fromkeys(floats, pa.float64()),
                null_values=sorted(spellings),
                decimal_point=decimal,
            ),
        }

    def read(self, text: list[str], decimal: str | None) -> tuple[pa.Table, str | None]:
        """Columns that start with plain decimals are parsed at once, unless they are in ``text``."""
        top = dict(zip(self.names, zip(*self._top, strict=True), strict=False))
        for mark in decimal or ".,":
            floats = [name for name in top if name not in text and _shows_decimals(top[name], mark)]
            if floats:
                break
        if self._plain:
            # Whatever Arrow rejects is read again below, where it is either understood or explained.
            with suppress(pa.ArrowInvalid), pa.input_stream(self._path, self._compression) as stream:
                table = arrow_csv.read_csv(stream, **self._arrow_options(floats, mark))
                return self._checked(table), mark if floats else decimal
        empty = pa.schema(dict.fromkeys(self.names, _TEXT)).empty_table()
        return pa.concat_tables([empty, *self.batches()]), decimal

    def batches(self) -> Iterator[pa.Table]:
        """Yield the rows in order, as text."""
        done = 0
        if self._plain:
            with suppress(pa.ArrowInvalid), pa.input_stream(self._path, self._compression) as stream:
                for batch in arrow_csv.open_csv(stream, **self._arrow_options()):
                    yield self._checked(pa.table(batch))
                    done += len(batch)
                return
        rows = islice(self._rows(), done, None)
        while block := list(islice(rows, max(1, 200_000 // len(self.names)))):
            columns = [pa.array(cells, _TEXT) for cells in zip(*block, strict=True)]
            yield self._checked(pa.table(columns, self.names))

    def _rows(self) -> Iterator[list[str]]:
        """The forgiving and slower parser, which also knows the line of a fault."""
        width = len(self.names)
        with self._decoding(), pa.input_stream(self._path, self._compression) as stream:
            lines = islice(io.TextIOWrapper(stream, self._encoding, newline=""), self._skip, None)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
            line = self._skip + 1
            for row in reader:
                if len(row) >= width and not "".join(row[width:]).strip():
                    yield row[:width]
                elif "".join(row).strip():
                    raise QsiftError(
                        f"{self._name}, line {line:,}: the table has {width} columns, but this line has "
                        f"{len(row)}. Correct or remove it, or set {self._setting}delimiter or "
                        f"{self._setting}skip_rows."
                    )
                line = self._skip + reader.line_num + 1

    def _checked(self, table: pa.Table) -> pa.Table:
        """Refuse a value that has swallowed whole rows, as it does after a quote that is never closed."""
        mark, last = re.escape(self.delimiter), len(self.names) - 1
        for position, column in enumerate(table.columns):
            if column.type != _TEXT or not 0 < last < 1000 or not any(map(_has_line_end, column.chunks)):
                continue
            rest, row = (rf"(?:[^{mark}\r\n]*{mark}){{{count}}}[^{mark}\r\n]*" for count in (last - position, last))
            swallowed = column.filter(pc.match_substring_regex(column, rf"^{rest}[\r\n]+{row}[\r\n]"))
            if len(swallowed):
                raise QsiftError(
                    f"{self._name}, column {quote(self.names[position])}: the quote before "
                    f"{quote(swallowed[0].as_py().splitlines()[0])} is not closed, and takes in the rows "
                    "below. Close or remove it."
                )
        return table


def _shows_decimals(cells: tuple[str, ...], mark: str) -> bool:
    """Whether these are plain numbers, one of them with the mark where it cannot part thousands."""
    filled = [cell for cell in cells if cell.lower() not in values.MISSING]
    return any(map(_DECIMAL.fullmatch, filled)) and values.plain_numbers(filled, mark) is not None


def _has_line_end(cells: pa.Array) -> bool:
    letters = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool(letters.size and letters.min() <= ord("\r"))
