"""Open a table of any supported format behind one interface."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from qsift.config.dataset import ReadOptions
from qsift.data.limits import check_size
from qsift.data.names import fold, listing, quote, unique_names
from qsift.data.tables.layout import TOP_ROWS, find_layout
from qsift.errors import QsiftError

_BATCH_CELLS = 2_000_000


class TableFile(Protocol):
    """A table whose names and rough length are known, and whose rows are yet to be read."""

    names: list[str]
    rows: int
    notes: list[str]

    @property
    def delimiter(self) -> str | None: ...

    def read(self, text: list[str], decimal: str | None) -> tuple[pa.Table, str | None]:
        """Return every row, and the decimal mark if one is given or has shown."""

    def batches(self) -> Iterator[pa.Table]: ...


@contextmanager
def reading(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Turn what libraries raise for a missing or damaged file into one line."""
    try:
        yield
    except QsiftError:
        raise
    except FileNotFoundError:
        raise QsiftError(f"there is no file {path.absolute()}. Check the path.") from None
    except (
        OSError,
        EOFError,
        ValueError,
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
        pa.ArrowException,
        *faults,
    ) as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200].rstrip(".")
        raise QsiftError(f"cannot read {quote(path.name)} ({reason}). Check the file, or export it again.") from None


class ParquetTable:
    delimiter: str | None = None

    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        self._open = lambda: ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
        with self._open() as file:
            self.names = unique_names(file.schema_arrow.names)
            self.rows = file.metadata.num_rows
        self.notes: list[str] = []

    def read(self, text: list[str], decimal: str | None) -> tuple[pa.Table, str | None]:
        with self._open() as file:
            return file.read().rename_columns(self.names), decimal

    def batches(self) -> Iterator[pa.Table]:
        with self._open() as file:
            for batch in file.iter_batches(max(1, _BATCH_CELLS // len(self.names))):
                yield pa.table(batch).rename_columns(self.names)


def _cell_text(cell: Any) -> str:
    """Spreadsheets hold every number as a float; a whole one is shown, and matched, without ``.0``."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


class Sheet:
    """One sheet of a workbook, which is read whole: it has about a million rows at most."""

    delimiter: str | None = None

    def __init__(self, path: Path, options: ReadOptions, setting: str) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        with reading(path, CalamineError), path.open("rb") as file:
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
        filled = (number for number, row in enumerate(grid) if any(str(cell).strip() for cell in row))
        top = list(islice(filled, TOP_ROWS))
        if not top:
            raise QsiftError(f"{quote(path.name)} is empty. Export it again.")
        layout = find_layout([[_cell_text(cell) for cell in grid[number]] for number in top], options)
        rows = grid[top[layout.start] :] if layout.start < len(top) else []
        self.names, self.notes, self.rows = layout.names, layout.notes, len(rows)
        if sum(bool(sheet.height) for sheet in sheets) > 1:
            self.notes.append(f"Read the largest sheet, {quote(sheet.name)} (set {setting}sheet for another).")
        self._columns = list(zip(*rows, strict=True)) or [()] * len(self.names)

    def read(self, text: list[str], decimal: str | None) -> tuple[pa.Table, str | None]:
        arrays = []
        for cells in self._columns:
            if all(type(cell) is float or cell == "" for cell in cells) and any(cell and cell % 1 for cell in cells):
                arrays.append(pa.array([None if cell == "" else cell for cell in cells], pa.float64()))
            else:
                arrays.append(pa.array(map(_cell_text, cells), pa.large_string()))
        return pa.table(arrays, self.names), decimal

    def batches(self) -> Iterator[pa.Table]:
        return map(pa.table, self.read([], None)[0].to_batches(max(1, _BATCH_CELLS // len(self.names))))


def open_table(path: Path, options: ReadOptions, setting: str) -> TableFile:
    """Choose the format by the file's first bytes, since exports often have the wrong extension."""
    with path.open("rb") as file:
        magic = file.read(6)
    if path.suffix.lower() in (".npy", ".npz"):
        raise QsiftError(f"{quote(path.name)} holds arrays, not a table. Use dataset=images.")
    if path.suffix.lower() in (".zip", ".xz", ".7z", ".tar", ".json", ".jsonl", ".pkl", ".feather"):
        raise QsiftError(f"{quote(path.name)} is not a CSV, Parquet or Excel table. Unpack or convert it.")
    if magic.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return ParquetTable(path)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Sheet(path, options, setting)
    from qsift.data.tables.delimited import DelimitedFile

    return DelimitedFile(path, options, setting)
