import os
import sqlite3

import pytest

from qsift.cli.second_process import second_process
from qsift.errors import QsiftError, for_the_record
from qsift.evaluation.figures import new_figure, render


def test_a_second_process_draws_the_same_figure_and_reports_errors_and_its_own_death(tmp_path):
    figure = new_figure()
    figure.subplots().xaxis.set_major_formatter(lambda value, _: f"{value:.0%}")
    with second_process("tempfile:TemporaryFile") as (elsewhere, file):
        assert elsewhere.submit(os.getpid).result() != os.getpid()
        assert (file.write(b"four"), file.tell()) == (4, 4)
        elsewhere.submit(render, figure, [tmp_path / "there.png"]).result()
        with pytest.raises(QsiftError, match="no such table: DE89") as raised:
            elsewhere.submit(lambda: sqlite3.connect(":memory:").execute("select * from DE89")).result()
        with pytest.raises(OSError, match="has died"):
            elsewhere.submit(os._exit, 1).result()
    assert for_the_record(raised.value) == "OperationalError: [value]"
    render(figure, [tmp_path / "here.png"])
    assert (tmp_path / "there.png").read_bytes() == (tmp_path / "here.png").read_bytes()
