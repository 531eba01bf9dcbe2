import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from qsift.config.dataset import ReadOptions
from qsift.data.chunks import TableChunks
from qsift.data.output import write_chunks
from qsift.data.tables import delimited
from qsift.data.tables.encode import fit_encoder
from qsift.data.tables.screening import identifier_columns
from qsift.errors import QsiftError
from qsift.threads import map_ahead


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 2000)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_ids_pass_through_exactly_and_in_order(name, small_chunks, save, stream, tmp_path):
    ids = [str(i) for i in range(500)] + [
        "007",
        "1e5",
        "NA",
        "1.50",
        "-3",
        "+4179",
        "12345678901234567890",
        'a,"b"\nc',
    ]
    parts = stream(save(pd.DataFrame({"id": ids, "x": 1.5})))
    assert len(parts) > 3
    assert pd.concat(parts).index.tolist() == list(range(len(ids)))
    assert write_chunks(tmp_path / name, parts) == len(ids)
    assert pd.concat(stream(tmp_path / name))["id"].tolist() == ids


def test_long_parquet_ids_with_gaps_stay_exact(save, stream, tmp_path):
    frame = pd.DataFrame({"id": pd.array([2**62 + 1, None], "Int64")})
    write_chunks(tmp_path / "out.parquet", stream(save(frame.to_parquet())))
    assert pd.read_parquet(tmp_path / "out.parquet", dtype_backend="numpy_nullable").equals(frame)


def test_a_late_fault_is_named_by_its_row_in_the_file(small_chunks, save, stream):
    encoder, _ = fit_encoder(pd.DataFrame({"x": [1.0, 2.0]}))
    with pytest.raises(QsiftError, match='row 401: "oops"'):
        for chunk in stream(save("x,y\n" + "1.5,2\n" * 400 + "oops,2\n")):
            encoder.transform(chunk)


def test_the_order_of_dates_cannot_change_between_chunks(small_chunks, save, stream):
    encoder, _ = fit_encoder(pd.DataFrame({"day": ["01/31/2024"]}))
    with pytest.raises(QsiftError, match='"13/02/2024" is not a date'):
        for chunk in stream(save("day,y\n" + "01/02/2024,2\n" * 400 + "13/02/2024,2\n")):
            encoder.transform(chunk)


def test_work_ahead_keeps_its_order_and_its_bound():
    drawn = []
    results = map_ahead(lambda n: time.sleep(0.002 * (n % 3)) or -n, (drawn.append(n) or n for n in range(20)), 3)
    assert [(result, len(drawn)) for result in results] == [(-n, min(20, n + 4)) for n in range(20)]


def test_every_line_below_the_header_is_a_row(small_chunks, save):
    lines = ["Fuel, May", "merchant,litres,price", ",l,EUR", *["x,1,2"] * 400, ",,", "y,2", "Total,400,800"]
    chunks = TableChunks(save("\n".join(lines)), ReadOptions(), ["litres", "price"])
    assert pd.concat(chunks)["merchant"].tolist() == ["", *["x"] * 400, "", "y", "Total"]
    assert list(chunks.bad_lines) == [402]
    assert chunks.bad_lines[402].describe().startswith("line 405: the table has 3 columns, but this line has 2")


def test_no_cell_has_a_say_in_the_layout(save):
    chunks = TableChunks(save('a,b,note\n1,2,"w,x|y"\n3,4,"w,x,x|y"\n'), ReadOptions(), ["a", "b"])
    assert pd.concat(chunks)["b"].tolist() == ["2", "4"]
    chunks = TableChunks(save("a,b\n1,234.5,6\n"), ReadOptions(), ["a", "b"])
    assert len(pd.concat(chunks)) == 1 and list(chunks.bad_lines) == [0]


def test_a_spoilt_first_row_is_no_header(save, stream):
    assert len(stream(save("oops,x\n1,2\n3,4\n"), ["column0", "column1"])[0]) == 3


@pytest.mark.parametrize("rows", [1, 60])
def test_identifier_columns(rows, claims, save, stream):
    table = claims.assign(claim_no=[f"{i:05}" for i in range(60)], CustomerId=7).iloc[:rows]
    assert identifier_columns(stream(save(table))[0]) == identifier_columns(table) == ["claim_no", "CustomerId"]


def test_formulas_stay_text_in_csv(tmp_path):
    cells = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "$x", "<script>"]
    write_chunks(tmp_path / "out.csv", [pd.DataFrame({"=name": cells, "kind": pd.Categorical(cells), "score": -1.5})])
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["'=name"].tolist() == written["kind"].tolist() == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert (written["score"] == -1.5).all()


def test_a_failure_midway_keeps_the_old_output(save):
    def failing():
        yield pd.DataFrame({"x": [1]})
        raise QsiftError("bad row")

    target = save("old", "out/scores.csv")
    with pytest.raises(QsiftError, match="bad row"):
        write_chunks(target, failing())
    assert [path.read_text() for path in target.parent.iterdir()] == ["old"]


def test_a_kill_midway_keeps_the_old_output(save):
    target = save("old", "scores.csv")
    code = """
import os, sys, pathlib, pandas
from qsift.data.output import write_chunks
def rows():
    yield pandas.DataFrame({"x": range(100_000)})
    os.kill(os.getpid(), 9)
write_chunks(pathlib.Path(sys.argv[1]), rows())
"""
    assert subprocess.run([sys.executable, "-c", code, target]).returncode == -signal.SIGKILL
    assert target.read_text() == "old"


@pytest.mark.parametrize("name", ["scores.csv", "scores.csv.gz", "scores.parquet"])
def test_a_full_disk_leaves_nothing(name, tmp_path, full_disk):
    with full_disk(), pytest.raises(QsiftError, match=f"cannot write .*{name}"):
        write_chunks(tmp_path / name, [pd.DataFrame({"x": np.random.default_rng(0).random(500_000)})])
    assert not list(tmp_path.iterdir())
