"""The formats whose cells come typed, each read by its own library, and the choice of a file's format."""

import codecs
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qsift.config.dataset import ReadOptions
from qsift.data.limits import check_size
from qsift.data.names import fold, listing, quote, unique_names
from qsift.data.tables.arff import ArffFile
from qsift.data.tables.delimited import DelimitedFile
from qsift.data.tables.layout import TOP_ROWS, find_layout
from qsift.data.tables.problems import Problem
from qsift.data.tables.source import Source, TableFile, reading, to_frame
from qsift.errors import QsiftError

#: The lines of a JSON Lines file whose keys name its columns.
_NAMING_LINES = 10_000
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html|table)\b", re.IGNORECASE)


def open_table(path: Path, options: ReadOptions, setting: str, expected: Collection[str] = ()) -> TableFile:
    """Open a table; to score it, pass the model's columns as ``expected``.

    The first bytes count for more than the name, since exports often have the wrong ending.
    """
    if path.is_dir():
        return ParquetFolder(path)
    source = Source(path)
    with source.open() as stream:
        magic = stream.read(16).removeprefix(codecs.BOM_UTF8)
    if magic.startswith(b"PAR1") or source.suffix == ".parquet":
        return Parquet(source)
    if source.suffix in (".npy", ".npz", ".mat"):
        return _open_arrays(source)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _open_workbook(source, options, setting, expected)
    if source.suffix in (".sas7bdat", ".xpt"):
        return Sas(source, options)
    if source.suffix == ".arff":
        return ArffFile(source, options, setting, expected)
    if source.suffix in (".jsonl", ".ndjson") or magic.startswith(b'{"'):
        return JsonLines(source, options, setting, scoring=bool(expected))
    if _MARKUP.match(magic):  # Web applications often export a page under the name of a workbook.
        raise QsiftError(f"{quote(path.name)} is a web page or XML. Open it in a spreadsheet and save it as CSV.")
    if source.suffix in (".7z", ".tar", ".tgz", ".json", ".pkl", ".feather"):
        raise QsiftError(
            f"{quote(path.name)} is in no format that qsift reads. Unpack it, or save it as CSV or Parquet."
        )
    return DelimitedFile(source, options, setting, expected)


class Parquet(TableFile):
    def __init__(self, source: Source) -> None:
        from pyarrow.parquet import ParquetFile

        content = source.seekable() if source.packing else source.path
        self._file = ParquetFile(content, pre_buffer=False, buffer_size=1 << 20)
        super().__init__(source.path, unique_names(self._file.schema_arrow.names), self._file.metadata.num_rows)

    def chunks(self) -> Iterator[pd.DataFrame]:
        for batch in self._file.iter_batches(self.chunk_rows):
            yield to_frame(pa.table(batch).rename_columns(self.names))


class ParquetFolder(TableFile):
    """Parts in the order of their names and numbers. A subfolder such as ``year=2024`` gives a column."""

    def __init__(self, folder: Path) -> None:
        from pyarrow import dataset

        found = [path.relative_to(folder) for path in folder.rglob("*.parquet") if path.is_file()]
        parts = [str(folder / path) for path in found if not any(name.startswith(("_", ".")) for name in path.parts)]
        if not parts:
            raise QsiftError(f"{quote(folder.name)} holds no .parquet file. For pictures, use dataset=images.")
        parts.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
        whole = dataset.dataset(parts, format="parquet", partitioning="hive", partition_base_dir=str(folder))
        self._parts = list(whole.get_fragments())
        schemas = [whole.schema, *(part.physical_schema for part in self._parts)]
        self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        super().__init__(folder, unique_names(self._schema.names), whole.count_rows())

    def chunks(self) -> Iterator[pd.DataFrame]:
        for part in self._parts:
            for batch in part.to_batches(self._schema, batch_size=self.chunk_rows, batch_readahead=1):
                yield to_frame(pa.table(batch).rename_columns(self.names))


class Sas(TableFile):
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        # A transport file does not say what its encoding is.
        self._format, encoding = ("xport", "utf-8") if source.suffix == ".xpt" else ("sas7bdat", "infer")
        self._encoding = options.encoding or encoding
        with self._reader(1) as reader:
            super().__init__(source.path, unique_names(next(reader, pd.DataFrame()).columns))

    def _reader(self, rows: int) -> Any:
        content = io.BytesIO(self._source.seekable().read()) if self._source.packing else self._source.path
        return pd.read_sas(content, format=self._format, encoding=self._encoding, chunksize=rows, compression=None)

    def chunks(self) -> Iterator[pd.DataFrame]:
        with self._reader(self.chunk_rows) as reader:
            for chunk in reader:
                # pandas reads a transport file's zero as this, the smallest number that the format has.
                yield chunk.replace(16.0**-65, 0.0).set_axis(self.names, axis=1)


class JsonLines(TableFile):
    """An object on each line. Cells stay Python objects, so that one wrong type spoils its own row alone."""

    def __init__(self, source: Source, options: ReadOptions, setting: str, scoring: bool) -> None:
        self._source, self._options, self._setting, self._scoring = source, options, setting, scoring
        top = [record for _, record in islice(self._records(), _NAMING_LINES) if record]
        self._keys = list(dict.fromkeys(key for record in top for key in record))
        if not top:
            raise QsiftError(f"{quote(source.path.name)} has no line with a JSON object. Export it again.")
        super().__init__(source.path, unique_names(self._keys))

    def _records(self) -> Iterator[tuple[int, dict[str, Any] | None]]:
        for number, line in enumerate(self._source.lines(self._options.encoding, self._setting), 1):
            if line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                yield number, record if isinstance(record, dict) else None

    def check_limits(self) -> None:
        self._source.check_lines(len(self.names))

    def chunks(self) -> Iterator[pd.DataFrame]:
        records, done, skipped, keys = self._records(), 0, 0, set[str]()
        while block := list(islice(records, self.chunk_rows)):
            rows: list[dict[str, Any]] = []
            for number, record in block:
                reason = f"line {number:,} is no JSON object. Correct or remove it"
                if record is None and self._scoring:
                    self.bad_lines[done + len(rows)] = Problem(f"{reason}.")
                elif record is None and self._options.skip_bad_lines:
                    skipped += 1
                    continue
                elif record is None:
                    raise QsiftError(f"{quote(self.path.name)}: {reason}, or set {self._setting}skip_bad_lines=true.")
                rows.append(record or {})
            keys.update(*rows)
            done += len(rows)
            yield pd.DataFrame(rows, columns=self._keys, dtype=object).set_axis(self.names, axis=1)
        if skipped:
            self.notes.append(f"Lines that are no JSON object skipped: {skipped:,}.")
        if late := sorted(keys - set(self._keys)):
            self.notes.append(f"Left out, since none of the first {_NAMING_LINES:,} lines has them: {listing(late)}.")


class Loaded(TableFile):
    """A table of a format whose library reads it whole."""

    def __init__(self, path: Path, frame: pd.DataFrame) -> None:
        super().__init__(path, unique_names(frame.columns), len(frame))
        self._frame = frame.set_axis(self.names, axis=1)

    def chunks(self) -> Iterator[pd.DataFrame]:
        for start in range(0, len(self._frame), self.chunk_rows):
            yield self._frame.iloc[start : start + self.chunk_rows]


def _open_workbook(source: Source, options: ReadOptions, setting: str, expected: Collection[str]) -> Loaded:
    from python_calamine import CalamineError, CalamineWorkbook

    path = source.path
    with reading(path, CalamineError), source.seekable() as file:
        book = CalamineWorkbook.from_filelike(file)
        wanted = [name for name in book.sheet_names if options.sheet is None or fold(name) == fold(options.sheet)]
        if not wanted:
            raise QsiftError(
                f"{setting}sheet: no sheet {quote(options.sheet)} in {quote(path.name)}. "
                f"It has {listing(book.sheet_names)}."
            )
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    check_size(path.name, sheet.height, sheet.width)
    grid = sheet.to_python(skip_empty_area=False)[options.skip_rows or 0 :] if sheet.height else []
    grid = [[_sheet_cell(cell) for cell in row] for row in grid]
    filled = (number for number, row in enumerate(grid) if any(cell is not None for cell in row))
    top = list(islice(filled, TOP_ROWS))
    if not top:
        raise QsiftError(f"{quote(path.name)} is empty. Export it again.")
    layout = find_layout([["" if cell is None else str(cell) for cell in grid[i]] for i in top], options, expected)
    start = top[layout.start - 1] + 1 if layout.start else top[0]
    table = Loaded(path, pd.DataFrame(grid[start:], columns=layout.names, dtype=object))
    table.notes += layout.notes
    if sum(bool(sheet.height) for sheet in sheets) > 1:
        table.notes.append(f"Read the largest sheet, {quote(sheet.name)} (set {setting}sheet for another).")
    return table


def _sheet_cell(cell: Any) -> Any:
    """Spreadsheets hold every number as a float; a whole one is shown, and matched, without ``.0``."""
    if isinstance(cell, str):
        return cell if cell.strip() else None
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def _open_arrays(source: Source) -> Loaded:
    """Open a matrix ``X`` with a row for each case, and its labels ``y`` if there are any."""
    with source.seekable() as file:
        arrays = _matlab_arrays(source.path, file) if source.suffix == ".mat" else np.load(file)
        arrays = {"X": arrays} if isinstance(arrays, np.ndarray) else arrays
        by_letter = {name.lower(): arrays[name] for name in arrays if name.lower() in ("x", "y")}
        matrix, labels = by_letter.get("x"), by_letter.get("y")
        if matrix is None or matrix.ndim != 2 or (labels is not None and labels.size != len(matrix)):
            raise QsiftError(
                f"{quote(source.path.name)} must hold a matrix X with a row for each case, and may hold y with a "
                f"label for each row. It has {listing(arrays) or 'neither'}. For images, use dataset=images."
            )
    frame = pd.DataFrame(matrix, columns=unique_names([""] * matrix.shape[1]), copy=False)
    table = Loaded(source.path, frame if labels is None else frame.assign(y=labels.ravel()))
    table.label = None if labels is None else "y"
    return table


def _matlab_arrays(path: Path, file: Any) -> Mapping[str, np.ndarray]:
    from scipy import io as scipy_io
    from scipy import sparse

    with reading(path, scipy_io.matlab.MatReadError, NotImplementedError):
        shapes = {name: shape for name, shape, _ in scipy_io.whosmat(file)}
        for shape in shapes.values():
            check_size(path.name, prod(shape), 1)
        arrays = scipy_io.loadmat(file)
    return {name: arrays[name].toarray() if sparse.issparse(arrays[name]) else arrays[name] for name in shapes}
