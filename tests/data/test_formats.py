"""Tables as they are published, beyond delimited text."""

import gzip
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.io import savemat

from qsift.config.dataset import ReadOptions
from qsift.data import limits
from qsift.data.chunks import TableChunks
from qsift.data.tables.read import count_columns, read_table
from qsift.errors import QsiftError
from qsift.jobs.prepare import prepare

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"amount": RNG.integers(0, 400, 30) / 4, "days": np.arange(30) % 3.0, "y": np.arange(30) % 2})
X, Y = TABLE[["amount", "days"]].to_numpy(), TABLE["y"].to_numpy()


def arff(frame):
    header = (
        "% Claims\n@relation claims\n@attribute 'amount' real\n@attribute days numeric\n@attribute y {0,1}\n@data\n"
    )
    return header + frame.to_csv(index=False, header=False)


def xport(frame):
    """A SAS transport file, version 5, of small numbers that are not negative."""

    def records(content):
        return content + b" " * (-len(content) % 80)

    def header(name, numbers="0" * 30):
        return records(f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{numbers}".encode())

    def ibm_float(number):
        exponent = next(power for power in range(9) if number < 16**power)
        return bytes([64 + exponent]) + int(number / 16**exponent * 2**56).to_bytes(7) if number else bytes(8)

    stamp = b"01JAN24:00:00:00"
    fields = [
        struct.pack(
            ">hhhh8s40s8shhh2s8shhl52s",
            1,
            0,
            8,
            i + 1,
            name.ljust(8).encode(),
            b"",
            b"",
            0,
            0,
            0,
            b"",
            b"",
            0,
            0,
            8 * i,
            b"",
        )
        for i, name in enumerate(frame)
    ]
    parts = [
        header("LIBRARY"),
        b"SAS     SAS     SASLIB  9.4     Linux".ljust(64) + stamp,
        stamp,
        header("MEMBER", "000000000000000001600000000140"),
        header("DSCRPTR"),
        b"SAS     CLAIMS  SASDATA 9.4     Linux".ljust(64) + stamp,
        stamp,
        header("NAMESTR", f"000000{frame.shape[1]:04}" + "0" * 20),
        b"".join(fields),
        header("OBS"),
        b"".join(map(ibm_float, frame.to_numpy(float).ravel())),
    ]
    return b"".join(map(records, parts))


def parts(folder):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number in range(15):
        TABLE[2 * number : 2 * number + 2].to_parquet(folder / f"part-{number}.parquet", index=False)


WRITERS = {
    "a.jsonl.gz": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "a.arff": lambda path: path.write_text(arff(TABLE)),
    "a.xpt": lambda path: path.write_bytes(xport(TABLE)),
    "a.xpt.gz": lambda path: path.write_bytes(gzip.compress(xport(TABLE))),
    "a.npz": lambda path: np.savez_compressed(path, X=X, y=Y),
    "a.mat": lambda path: savemat(path, {"X": X, "y": Y[:, None]}),
    "sparse.mat": lambda path: savemat(path, {"X": sparse.csc_matrix(X), "Y": Y}),
    "folder": parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_same_rows(name, tmp_path, load, stream):
    WRITERS[name](path := tmp_path / name)
    dataset = load("", path=path, label=None if path.suffix in (".npz", ".mat") else "y")
    np.testing.assert_array_equal(dataset.features, X)
    np.testing.assert_array_equal(dataset.labels, Y)
    np.testing.assert_array_equal(pd.concat(stream(path, dataset.schema.names)).astype(float), TABLE)
    assert count_columns(path, ReadOptions()) == 3


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_is_held_to_the_limits(name, tmp_path, monkeypatch):
    WRITERS[name](path := tmp_path / name)
    monkeypatch.setattr(limits, "MAX_CELLS", 50)
    with pytest.raises(QsiftError, match="the limit is 50 values"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["jsonl", "arff", "xpt", "sas7bdat", "npz", "mat"])
@pytest.mark.parametrize("content", ["", "a,b\n" + "1,2\n" * 100])
def test_a_damaged_file_is_named(suffix, content, save):
    with pytest.raises(QsiftError, match=f"claims.{suffix}"):
        read_table(save(content, f"claims.{suffix}"))


def test_arff_with_strings_quotes_comments_and_gaps(save):
    header = "@RELATION r\n@ATTRIBUTE 'home town' STRING\n@attribute\tgrade{1,2}\n@attribute n real\n\n@DATA\n"
    table = read_table(save(header + "Zürich,1,?\n% a, b, c\n'L\\'Aquila, AQ', 2, 1.5\n", "a.arff"))
    assert table.iloc[:, :2].to_dict("list") == {"home town": ["Zürich", "L'Aquila, AQ"], "grade": ["1", "2"]}
    np.testing.assert_array_equal(table["n"], [np.nan, 1.5])
    with pytest.raises(QsiftError, match="sparse"):
        read_table(save(header + "{1 2, 2 1.5}\n", "a.arff"))


def test_a_partitioned_folder_gets_its_column_back_and_takes_no_output(tmp_path, configure):
    TABLE.to_parquet(folder := tmp_path / "claims", partition_cols=["y"], index=False)
    np.testing.assert_array_equal(read_table(folder), TABLE.sort_values("y", kind="stable"))
    with pytest.raises(QsiftError, match="lies in the input"):
        prepare(configure("table", path=folder), folder / "new" / "claims.arrow")


def test_one_bad_json_line_or_cell_spoils_its_own_row_alone(save):
    path = save('{"a": 1.5, "b": "x"}\n{"a": "oops"}\n{"a": 2.\n{"b": "y", "a": 3}\n', "a.jsonl")
    chunks = TableChunks(path, ReadOptions(), ["a"])
    assert pd.concat(chunks)["a"].dropna().to_dict() == {0: 1.5, 1: "oops", 3: 3}
    assert list(chunks.bad_lines) == [2]
    with pytest.raises(QsiftError, match=r"line 3 is no JSON object.*skip_bad_lines=true"):
        read_table(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_small_file_that_unpacks_beyond_the_memory_is_refused_within_it(tmp_path):
    with pa.output_stream(tmp_path / "huge.csv.zst", "zstd") as file:
        file.write(b"a,b,c,d\n")
        for _ in range(30):
            file.write(b"1.5,2,3,4\n" * 1_000_000)
    code = """
import resource, sys, psutil, qsift
read_table = qsift.read_table
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31,) * 2)
try:
    read_table(sys.argv[1])
except qsift.QsiftError as error:
    print(error, psutil.Process().memory_info().rss < 2**29)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "huge.csv.zst"], text=True)
    assert "the memory here holds" in printed and printed.endswith("True\n")
