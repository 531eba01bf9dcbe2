"""The cache and the state folder."""

import os
import time

import pytest
from filelock import FileLock

from qsift.cli.cache import cache_limit, trim_cache
from qsift.errors import QsiftError


def test_the_cache_drops_what_was_used_longest_ago_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("QSIFT_CACHE", str(tmp_path))
    locked, oldest, old, just_used = (f"datasets/{digit * 32}" for digit in "0123")
    days_ago = {"ledgers/" + "a" * 24: 9, "datasets/my own": 9, locked: 8, oldest: 7, old: 6, just_used: 0}
    for name, days in days_ago.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_bytes(bytes(1000))
        os.utime(tmp_path / name / "file", (time.time() - days * 86400,) * 2)

    def dropped():
        return [name for name in days_ago if not (tmp_path / name).exists()]

    with FileLock(tmp_path / f"{locked}.lock"):
        monkeypatch.setenv("QSIFT_CACHE_GB", "0.0000035")
        trim_cache(cache_limit())
        assert dropped() == [oldest]
    trim_cache(0)
    assert dropped() == [locked, oldest, old]
    monkeypatch.setenv("QSIFT_CACHE_GB", "plenty")
    with pytest.raises(QsiftError, match='QSIFT_CACHE_GB: "plenty"'):
        cache_limit()


@pytest.mark.parametrize("variable", ["QSIFT_CACHE", "QSIFT_STATE"])
def test_an_unwritable_folder_stops_only_what_needs_it_and_names_the_remedy(
    qsift, quick, monkeypatch, claims, variable
):
    monkeypatch.setenv(variable, str(claims / "inside a file"))
    line = f"{quick['select']} backend=ibm backend.device=fake_manila"
    assert "fake_manila" in qsift(f"{line} --show").out
    assert f"Set {variable} to a folder that you can write to" in qsift(line, check=False).err
