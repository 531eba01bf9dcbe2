"""CSV and its relatives. Arrow parses them, and Python's slower parser takes over where Arrow cannot go on."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from qsift.config.dataset import ReadOptions
from qsift.data.limits import check_size, surely_fits
from qsift.data.names import quote
from qsift.data.tables import values
from qsift.data.tables.layout import TOP_ROWS, find_delimiter, find_layout, find_quote
from qsift.data.tables.problems import Problem
from qsift.data.tables.source import LONGEST_LINE, Source, TableFile, to_frame
from qsift.errors import QsiftError

_BLOCK_BYTES = 1 << 20
#: Arrow has a fixed cost for each column of each block, so blocks grow once for every this many columns.
_COLUMNS_A_BLOCK = 256
#: Blocks are joined up to this size, to spread the cost of each chunk's many calls.
_CHUNK_BYTES = 1 << 25
#: Python's parser makes an object of every cell, so its blocks are counted in cells.
_SLOW_BLOCK_CELLS = 200_000
#: A first line with more of these is binary, or UTF-16.
_MOST_ZERO_BYTES = 2
#: The most repetitions that Arrow's regular expressions take.
_MOST_REPEATS = 1000
#: A number whose mark cannot part thousands.
_DECIMAL = re.compile(r"-?(0[.,]\d+|\d*[.,](\d{1,2}|\d{4,}))")
_TEXT = pa.large_string()


class DelimitedFile(TableFile):
    """A text table. With ``expected`` columns it is to be scored, and then no line below the header is left out."""

    delimiter: str
    _escape: str | None = None

    def __init__(self, source: Source, options: ReadOptions, setting: str, expected: Collection[str]) -> None:
        self._source, self._options, self._setting, self._scoring = source, options, setting, bool(expected)
        self._name = quote(source.path.name)
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        names, notes = self._read_top(expected)
        super().__init__(source.path, names)
        self.notes += notes

    def _read_top(self, expected: Collection[str]) -> tuple[list[str], list[str]]:
        """Work out how the rows are to be parsed, and return the columns' names and notes for the user."""
        options, setting = self._options, self._setting
        skipped = options.skip_rows or 0
        lines = self._top_lines(skipped)
        if lines and lines[0].count("\0") > _MOST_ZERO_BYTES:
            raise QsiftError(
                f"{self._name} is no table, or is damaged. Export it again; if it is text, set {setting}encoding."
            )
        self.delimiter = options.delimiter or find_delimiter(lines, expected)
        self._quote = find_quote(lines, self.delimiter)
        top = list(islice(self._filled_rows(skipped), TOP_ROWS))
        if not top:
            raise QsiftError(f"{self._name} is empty. Export it again.")
        layout = find_layout([self._trimmed(row) for row, _ in top], options, expected)
        self._skip = skipped + (top[layout.start - 1][1] if layout.start else 0)
        self._top = [row for row, _ in top[layout.start :] if len(row) == len(layout.names)]
        self._suits_arrow = not self._is_padded("".join(lines))
        return layout.names, layout.notes

    def _is_padded(self, text: str) -> bool:
        """Whether spaces align the cells. Arrow neither joins runs of them nor takes a quote that follows one."""
        mark, quote = re.escape(self.delimiter), self._quote
        padding = re.compile("(?m) {2}|^ " if self.delimiter == " " else f"{mark} +{quote}")
        quoted_cell = re.compile(f"(?m)(^|{mark})(?:{quote}[^{quote}]*{quote})+")
        return bool(padding.search(text) and padding.search(quoted_cell.sub(r"\1x", text)))

    def _lines(self, skip: int) -> Iterator[str]:
        return islice(self._source.lines(self._options.encoding, self._setting), skip, None)

    def _top_lines(self, skip: int) -> list[str]:
        lines, size = [], 0
        for line in islice(filter(str.strip, self._lines(skip)), TOP_ROWS):
            lines.append(line.rstrip("\r\n") + "\n")
            size += len(line)
            if size > _BLOCK_BYTES and len(lines) > 1:
                break
        return lines

    def _parser(self, skip: int) -> Any:
        return csv.reader(
            self._lines(skip),
            delimiter=self.delimiter,
            quotechar=self._quote,
            escapechar=self._escape,
            skipinitialspace=True,
        )

    def _filled_rows(self, skip: int) -> Iterator[tuple[list[str], int]]:
        """Yield the rows that are not blank, each with the number of its last line."""
        reader, size = self._parser(skip), 0
        for row in reader:
            size += len(text := "".join(row))
            check_size(self._source.path.name, columns=len(row), text_bytes=size)
            if text.strip():
                yield row, reader.line_num

    def _trimmed(self, row: list[str]) -> list[str]:
        return row[:-1] if self.delimiter == " " and not row[-1] else row

    def _arrow_options(
        self, types: Mapping[str, pa.DataType], decimal: str = ".", multiline: bool = True
    ) -> dict[str, Any]:
        spellings = {spell(word) for word in values.MISSING for spell in (str.lower, str.upper, str.title)}
        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=self.names,
                skip_rows=self._skip,
                block_size=_BLOCK_BYTES * (1 + len(self.names) // _COLUMNS_A_BLOCK),
                encoding=self._options.encoding or "utf8",
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.delimiter, quote_char=self._quote, newlines_in_values=multiline
            ),
            "convert_options": arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, _TEXT) | dict(types),
                null_values=sorted(spellings),
                decimal_point=decimal,
            ),
        }

    def check_limits(self) -> None:
        if self._source.packing or not surely_fits(self.path.stat().st_size):
            self._source.check_lines(len(self.names))

    def read(self, text: Collection[str], decimal: str | None) -> tuple[pd.DataFrame, str | None]:
        """Columns that start with plain decimals are parsed at once, unless they are in ``text``."""
        top = dict(zip(self.names, zip(*self._top, strict=True), strict=False))
        for mark in decimal or ".,":
            floats = {name: pa.float64() for name in top if name not in text and _shows_decimals(top[name], mark)}
            if floats:
                break
        # Cutting blocks at any line end is faster. If that cuts a quoted cell, a quote or a line end shows in the text.
        # Whatever Arrow rejects is read again at the end, where it is either understood or explained.
        signs_of_cuts = "\r\n" + self._quote
        top_text = "".join(map("".join, self._top))
        attempts = [True] if any(letter in top_text for letter in signs_of_cuts) else [False, True]
        for multiline in attempts if self._suits_arrow else ():
            with suppress(pa.ArrowInvalid, UnicodeError), self._source.open() as stream:
                table = arrow_csv.read_csv(stream, **self._arrow_options(floats, mark, multiline))
                if multiline or not any(_holds(column, signs_of_cuts) for column in table.columns):
                    return to_frame(self._checked(table) if multiline else table), mark if floats else None
        return super().read(text, decimal)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the rows in order, as text."""
        held, size = [], 0
        for block in self._blocks():
            held.append(self._checked(block))
            size += block.nbytes
            if size >= _CHUNK_BYTES:
                yield to_frame(pa.concat_tables(held))
                held, size = [], 0
        if held:
            yield to_frame(pa.concat_tables(held))

    def _blocks(self) -> Iterator[pa.Table]:
        done = 0
        if self._suits_arrow:
            with suppress(pa.ArrowInvalid, UnicodeError), self._source.open() as stream:
                for batch in arrow_csv.open_csv(stream, **self._arrow_options({})):
                    yield pa.table(batch)
                    done += len(batch)
                return
        rows = islice(self._rows_slowly(), done, None)
        while block := list(islice(rows, max(1, _SLOW_BLOCK_CELLS // len(self.names)))):
            yield pa.table([pa.array(cells, _TEXT) for cells in zip(*block, strict=True)], self.names)

    def _rows_slowly(self) -> Iterator[list[str]]:
        """The forgiving parser, which also knows the line of a fault."""
        width, reader = len(self.names), self._parser(self._skip)
        line, done, skipped = self._skip + 1, 0, 0
        for row in reader:
            fits = len(row) >= width and not "".join(row[width:]).strip()
            if not fits and "".join(row).strip():
                reason = f"line {line:,}: the table has {width} columns, but this line has {len(row)}"
                # A row over several lines may come of an open quote, and then hides other rows.
                one_line = self._skip + reader.line_num == line
                if one_line and self._scoring:
                    self.bad_lines[done] = Problem(f"{reason}. Correct or remove it.")
                    row, fits = row + [""] * width, True
                elif one_line and self._options.skip_bad_lines:
                    skipped += 1
                else:
                    remedy = f"set {self._setting}skip_bad_lines=true" if one_line else "close its quote"
                    raise QsiftError(f"{self._name}, {reason}. Correct it, or {remedy}.")
            if fits:
                yield row[:width]
                done += 1
            line = self._skip + reader.line_num + 1
        if skipped:
            self.notes.append(f"Lines with too few or too many values skipped: {skipped:,}.")

    def _checked(self, table: pa.Table) -> pa.Table:
        """Refuse a value that has swallowed whole rows, as it does after a quote that is never closed."""
        mark, last = re.escape(self.delimiter), len(self.names) - 1
        for position, column in enumerate(table.columns):
            if not (0 < last < _MOST_REPEATS and _holds(column, "\r\n")):
                continue
            cell = rf"[^{mark}\r\n]*"
            rest_of_row = f"(?:{cell}{mark}){{{last - position}}}{cell}"
            whole_row = f"(?:{cell}{mark}){{{last}}}{cell}"
            swallowed = column.filter(pc.match_substring_regex(column, rf"^{rest_of_row}[\r\n]+{whole_row}[\r\n]"))
            if len(swallowed):
                start = quote(swallowed[0].as_py().splitlines()[0])
                raise QsiftError(
                    f"{self._name}, column {quote(self.names[position])}: the quote before {start} is not closed, "
                    "and takes in the rows below. Close or remove it.",
                    private=[start],
                )
        return table


def _shows_decimals(cells: tuple[str, ...], mark: str) -> bool:
    """Whether these are plain numbers, one of them with the mark where it cannot part thousands."""
    if mark not in "".join(cells) or not any(map(_DECIMAL.fullmatch, cells)):
        return False
    filled = [cell for cell in cells if cell.lower() not in values.MISSING]
    return values.plain_numbers(filled, mark) is not None


def _holds(column: pa.ChunkedArray, letters: str) -> bool:
    """Whether any cell of text has one of these letters."""
    if column.type != _TEXT:
        return False
    pieces = (bytes(cells.buffers()[2] or b"") for cells in column.chunks)
    return any(letter in piece for piece in pieces for letter in letters.encode())
