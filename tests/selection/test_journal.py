import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from qsift.selection import journal
from qsift.selection.events import Progress
from qsift.selection.journal import Journal, KpiRecords

KILLED = """
import os, pickle, signal, sys
selector, X, y = pickle.load(sys.stdin.buffer)
selector.fit(X, y, callback=lambda event: getattr(event, "done", 0) > 10 and os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_killed_search_resumes_with_the_same_result(select, planted, tmp_path):
    expected = select()
    job = pickle.dumps((select().set_params(journal=tmp_path), *planted))
    assert subprocess.run([sys.executable, "-c", KILLED], input=job).returncode == -signal.SIGKILL
    events = []
    resumed = select(journal=tmp_path, n_jobs=1, fit={"callback": events.append})
    assert 10 < resumed.resumed_candidates_ == events[0].resumed < 56
    pd.testing.assert_frame_equal(resumed.candidates_, expected.candidates_, check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"random_state": 1},
        {"reps": 1},
        {"entanglement": "linear"},
        {"feature_map": "z"},
        {"bandwidth": 0.6},
        {"C": 2},
        {"loss": "hinge", "class_weight": None},
        {"scaling": "robust"},
        {"class_weight": {True: 2}},
        {"train_rows": 190},
        {"folds": 2},
        {"exclude": [0]},
        {"false_positive_rate": 0.1},
        {"fit": {"prevalence": 0.01}},
    ],
)
def test_other_settings_never_reuse_a_journal(select, tmp_path, change):
    assert select(journal=tmp_path).resumed_candidates_ == 0
    assert select(journal=tmp_path, **change).resumed_candidates_ == 0
    assert select(journal=tmp_path).resumed_candidates_ == 61


def test_other_data_never_reuses_a_journal(select, planted, tmp_path):
    X, y = planted
    changed = X.copy()
    changed.iloc[0, 0] += 1e-6
    for table, labels in [(X, y), (changed, y), (X, np.r_[~y[:1], y[1:]])]:
        held_out = {"X_val": table[:100], "y_val": labels[:100]}
        assert select(table[100:], labels[100:], held_out, journal=tmp_path).resumed_candidates_ == 0


def test_damaged_records_are_scored_again(select, tmp_path):
    expected = select(journal=tmp_path, max_features=3).candidates_
    (path,) = tmp_path.iterdir()
    damaged = bytearray(path.read_bytes()[:-5])
    damaged[40] ^= 1
    path.write_bytes(damaged)
    selector = select(journal=tmp_path, max_features=3)
    assert selector.resumed_candidates_ == 54
    pd.testing.assert_frame_equal(selector.candidates_, expected)


def test_two_searches_can_share_a_journal(select, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda jobs: select(journal=tmp_path, n_jobs=jobs), [1, 2])
    first.clear_journal()
    assert not list(tmp_path.iterdir())
    for selector in (first, second, pickle.loads(pickle.dumps(second))):
        pd.testing.assert_frame_equal(selector.candidates_, select().candidates_, check_exact=True)


def test_a_journal_is_closed_before_it_is_deleted(select, tmp_path, monkeypatch):
    """Windows refuses to delete an open file."""
    selector, held_open = select(journal=tmp_path, max_features=3), []
    monkeypatch.setattr(
        Path, "unlink", lambda path, **_: held_open.append(str(path) in str(psutil.Process().open_files()))
    )
    selector.clear_journal()
    assert held_open == [False] and len(selector.candidates_) == 56


def test_an_interrupted_search_keeps_its_work(select, tmp_path):
    def interrupt(event):
        if isinstance(event, Progress) and event.size == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        select(journal=tmp_path, fit={"callback": interrupt})
    assert select(journal=tmp_path).resumed_candidates_ == 56


def test_a_ledger_lists_its_gaps_across_chunks(monkeypatch):
    monkeypatch.setattr(journal, "_CHUNK", 4)
    ledger = KpiRecords(11)
    ledger.write(3, np.zeros((2, 8)))
    ledger.write(9, np.full((1, 8), np.nan))
    assert [list(run) for run in ledger.missing(2)] == [[0, 1], [2], [5, 6], [7], [8], [10]]
    assert ledger.done() == 3


def test_only_the_least_recently_used_journals_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_KEPT_FILES", 2)
    paths = [Journal(tmp_path, key).records(1, "").path for key in "abc"]
    (notes := tmp_path / "notes.txt").touch()
    for moment, path in enumerate([notes, *paths]):
        os.utime(path, (moment, moment))
    Journal(tmp_path, "a").records(1, "")
    Journal(tmp_path, "a").prune()
    assert set(tmp_path.iterdir()) == {notes, paths[0], paths[2]}
