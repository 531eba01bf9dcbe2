"""Write results so that a file is either whole or absent, and users' text stays text."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv, parquet

from qsift.errors import QsiftError
from qsift.files import atomic_path

_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet")
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?$"


@contextmanager
def writing(target: Path) -> Iterator[Path]:
    """``atomic_path``, with one line for a full disk or a folder that cannot be written."""
    try:
        with atomic_path(target) as scratch:
            yield scratch
    except OSError as error:
        raise QsiftError(
            f"output: cannot write {target} ({error.strerror or error}). Free space or choose another path."
        ) from None


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """Stop if ``output`` is one of the inputs, under any name, or lies in a folder that is one."""
    places = [output, *output.resolve().parents]
    for source in inputs:
        if source.exists() and any(place.exists() and place.samefile(source) for place in places):
            relation = "lies in the input" if source.is_dir() else "is the input"
            raise QsiftError(f"output: {output} {relation} {source}, which is never overwritten. Name another place.")


def check_ending(path: Path) -> None:
    if not path.name.lower().endswith(_SUFFIXES):
        raise QsiftError(f"output: {path} must end in one of {', '.join(_SUFFIXES)}. Rename it.")


def _as_text(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)) or cells.null_count == len(cells):
        return cells
    risky = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(risky).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _as_table(chunk: pd.DataFrame) -> pa.Table:
    """Columns of Python objects become text, so that every chunk has the same types whatever its cells."""
    arrays = []
    for _, column in chunk.items():
        if column.dtype != object:
            arrays.append(pa.array(column))
        elif column.isna().all():  # as ``problem`` mostly is
            arrays.append(pa.nulls(len(column), pa.large_string()))
        else:
            arrays.append(pa.array(column.astype("str"), pa.large_string()))
    return pa.table(arrays, [str(name) for name in chunk.columns])


def write_chunks(path: Path, chunks: Iterable[pd.DataFrame]) -> int:
    """Write the chunks as CSV, TSV or Parquet, by the path's ending, and return the number of rows.

    ``path`` appears, or is replaced, only once the last chunk is written.
    """
    check_ending(path)
    name = path.name.lower()
    rows, writer, schema = 0, None, None
    with writing(path) as scratch, ExitStack() as stack:
        for chunk in chunks:
            table = _as_table(chunk)
            if not name.endswith(".parquet"):
                names = _as_text(pa.array(table.column_names)).to_pylist()
                table = pa.table([_as_text(column) for column in table.columns], names)
            if writer is None:
                schema = table.schema
                sink = stack.enter_context(pa.output_stream(scratch, "gzip" if name.endswith(".gz") else None))
                options = csv.WriteOptions(delimiter="\t" if name.endswith((".tsv", ".tsv.gz")) else ",")
                writer = stack.enter_context(
                    parquet.ParquetWriter(sink, schema)
                    if name.endswith(".parquet")
                    else csv.CSVWriter(sink, schema, write_options=options)
                )
            writer.write_table(table.cast(schema))
            rows += len(table)
        if writer is None:
            raise QsiftError(f"output: there are no rows to write to {path}. Check the input.")
    return rows
