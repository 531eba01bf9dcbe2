"""The exchange with IBM's service: every row is measured once, and the bill stays within the budget."""

import json
import re
import shutil
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_ibm_runtime.api.session import RetrySession

from qsift.backends.ibm import cost, remote
from qsift.backends.ibm.ledger import Ledger, ledger_path
from qsift.errors import QsiftError

#: A qubit turned by an odd multiple of pi reads 0 for sure, and by an even one never, so each row has one right result.
TURNS = np.array([1, 2, 4, 3, 5, 6])
ROWS, RIGHT = np.pi * TURNS[:, None], list(TURNS % 2)
#: A job of two rows is estimated at 2.04 s, and so gets a limit of 3 s at least and 35 s at most.
ESTIMATE = 2 + 2 * 64 * 0.00035


def measure(device, rows=ROWS):
    circuit = QuantumCircuit(1)
    circuit.sx(0)
    circuit.rz(Parameter("angle"), 0)
    circuit.sx(0)
    circuit.measure_all()
    device.connection.take_over([device.sampling_key("turn")], rows)
    return list(device.zeros(device.patch(1), circuit, "turn")(rows))


def times_measured(ibm):
    """Return how often each row was in a job that gave results."""
    jobs = [job for job in ibm.jobs if job.status == "Completed" and job.fate != "gone"]
    return Counter(round(angle / np.pi) for job in jobs for angle in job.program.items[0].circuit_arguments.flat)


@pytest.fixture(autouse=True)
def two_rows_in_a_job(monkeypatch):
    monkeypatch.setattr(cost, "MAX_EXECUTIONS", 2 * 64)


@pytest.mark.parametrize("mode", ["job", "batch", "session"])
def test_the_limits_together_fit_the_budget_however_slow_the_device(attempt, ibm, paid, mode):
    ibm.pace = 1000
    with attempt(mode, budget=40) as device, pytest.raises(QsiftError, match="stopped it at its limit of 13 s"):
        measure(device)
    assert ibm.billed() == 39 and list(attempt.tags.values()) == [job.id for job in ibm.jobs]
    expected = {"job": [], "batch": [("batch", 600, False)], "session": [("dedicated", 40 - 13, False)]}
    assert [(group.mode, group.lifetime, group.accepting) for group in ibm.groups] == expected[mode]


def test_nothing_is_sent_or_opened_above_the_budget_and_real_bills_count(attempt, ibm):
    refusal = r"6 circuits, 384 shots, 3 jobs, about 7 s of QPU time.* 9 s, and 8 s are allowed.*backend.budget=9"
    with attempt(budget=8) as device, pytest.raises(QsiftError, match=refusal):
        measure(device)
    assert not ibm.jobs and not ibm.groups
    ibm.pace = 4
    with attempt(budget=10) as device:
        measure(device, ROWS[:2])
        with pytest.raises(QsiftError, match="1 s are allowed after the 9 s of this command's earlier jobs"):
            measure(device, ROWS[2:4])


def test_a_pending_bill_counts_as_the_jobs_limit(attempt, ibm):
    ibm.bills_pending = True
    with attempt(budget=20) as device, pytest.raises(QsiftError, match="20 s of them held until IBM's bills are final"):
        measure(device, ROWS[:2])
        measure(device)
    ibm.bills_pending = False
    with attempt(budget=20) as device:
        assert measure(device) == RIGHT


def test_a_stopped_job_is_sent_again_only_with_twice_the_time(attempt, ibm):
    ibm.pace = 25
    with attempt() as device, pytest.raises(QsiftError, match="stopped it at its limit of 35 s"):
        measure(device, ROWS[:2])
    with attempt(budget=100) as device, pytest.raises(QsiftError, match=r"backend\.budget=105"):
        measure(device, ROWS[:2])
    with attempt(budget=105) as device:
        assert measure(device, ROWS[:2]) == RIGHT[:2]
    assert [job.limit for job in ibm.jobs] == [35, 70]


def test_gateway_errors_make_no_second_job_and_a_duplicate_is_cancelled(attempt, ibm):
    ibm.replies = ["lost", "refused", "lost", "twice"]
    with attempt() as device:
        assert measure(device) == RIGHT
        statuses = [entry.status for entry in device.connection.ledger.entries]
    assert [job.status for job in ibm.jobs] == ["Completed", "Completed", "Cancelled", "Completed"]
    assert statuses == ["done", "done", "done", "duplicate"] and "was a duplicate" in " ".join(attempt.said)


def test_a_format_1_ledger_recovers_the_copy_that_ran_from_any_instance(attempt, ibm, monkeypatch):
    ibm.replies, ibm.fates, ibm.broken = ["twice"], [None, "error"], "GET .*/jobs$"
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "company")
    with attempt(device="ibm_manila") as device, pytest.raises(QsiftError):
        measure(device, ROWS[:2])
    ibm.broken, stored = None, json.loads(ledger_path("").read_text())
    ibm.billed()
    job = {key: stored["jobs"][0][key] for key in ("task", "rows", "tag", "calibrated", "estimated_seconds", "id")}
    job |= {"status": "failed", "used_seconds": 0, "results": []}
    ledger_path("").write_text(json.dumps({"format": 1, "device": "ibm_manila", "patches": {}, "jobs": [job]}))

    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    with attempt(budget=0) as device:
        assert measure(device, ROWS[:2]) == RIGHT[:2] and len(ibm.jobs) == 2


def test_spent_time_is_said_before_sending_and_while_waiting(attempt, ibm, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    ibm.instances[1].seconds_left = 5
    with attempt() as device, pytest.raises(QsiftError, match=r'"mine" \(open plan, free\) has 5 s left'):
        measure(device)
    assert not ibm.jobs

    ibm.queue_stuck, ibm.device_status = True, "maintenance"
    monkeypatch.setattr(remote, "time", type("Clock", (), {"sleep": interrupt, "monotonic": lambda: 0}))
    for seconds_left in (5, 0):
        ibm.instances[1].seconds_left = seconds_left
        with pytest.raises(KeyboardInterrupt), attempt() as device:
            measure(device, ROWS[:2])
    said = "\n".join(attempt.said)
    assert "WARNING from IBM Quantum: The backend ibm_manila currently has a status of maintenance" in said
    assert re.search(r"queued\.\n(.*\n)*.*queued\. WARNING: .* has no time left.*\nJobs that were sent go on", said)
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize("trouble", [{"batch_lifetime": 3}, {"replies": [None, "closed"]}])
def test_a_batch_that_has_ended_is_reopened(attempt, ibm, trouble):
    vars(ibm).update(trouble)
    with attempt() as device:
        assert measure(device) == RIGHT
    assert len(ibm.groups) == 2 and ibm.billed() == pytest.approx(3 * ESTIMATE)


def test_the_free_plans_lack_of_sessions_is_explained(attempt, ibm):
    with attempt("session") as device, pytest.raises(QsiftError, match=r"Try backend\.mode=batch"):
        measure(device)


def test_a_batch_that_cannot_be_closed_costs_no_results(attempt, ibm):
    ibm.broken = "PATCH"
    with attempt() as device:
        assert measure(device, ROWS[:2]) == RIGHT[:2]
    assert "closing the batch" in attempt.said[-1]


def test_a_job_that_ibm_no_longer_has_is_sent_again(attempt, ibm):
    ibm.broken = "results"
    with pytest.raises(QsiftError, match="Repeat the command"), attempt() as device:
        measure(device, ROWS[:2])
    ibm.broken, ibm.jobs = None, []
    with attempt() as device:
        assert measure(device, ROWS[:2]) == RIGHT[:2]
    assert len(ibm.jobs) == 1 and "no longer exists" in " ".join(attempt.said)


def test_paid_jobs_are_found_under_any_name_and_other_work_leaves_them_alone(attempt, ibm):
    with attempt(command="before an upgrade") as device:
        measure(device, ROWS[:4])
    ibm.instances[1].devices["ibm_lima"] = 0  # Another device is now the least busy.
    with attempt(command="another file") as device:
        measure(device, ROWS[3:5])
        assert device.connection.chip.name == "ibm_lima"
        assert f"this one cannot use: {ledger_path('before an upgrade')}" in " ".join(attempt.said)
    with attempt(command="after an upgrade", budget=0) as device:
        assert measure(device, ROWS[:4]) == RIGHT[:4] and device.connection.chip.name == "ibm_manila"
    assert not ledger_path("before an upgrade").exists() and ledger_path("another file").exists()


def test_a_ledger_is_versioned_exclusive_and_never_silently_dropped(attempt, ibm):
    path = ledger_path("")
    with attempt() as device:
        measure(device, ROWS[:2])
        with pytest.raises(QsiftError, match="already running"):
            Ledger(path)
    stored = json.loads(path.read_text())
    assert stored["format"] == 2 and ibm.token not in path.read_text()
    for text, message in ((json.dumps(stored | {"format": 3}), "has format 3"), (json.dumps(stored)[:50], "damaged")):
        path.write_text(text)
        with pytest.raises(QsiftError, match=message):
            Ledger(path)


class Killed(BaseException):
    pass


def kill_after(steps, patch):
    """Let the process die just before or just after a request or a write. Nothing that it then tries has any effect."""

    def step():
        nonlocal steps
        steps -= 1
        if steps < 0:
            raise Killed

    def mortal(function):
        def call(*arguments, **keywords):
            step()
            result = function(*arguments, **keywords)
            step()
            return result

        return call

    patch.setattr(RetrySession, "request", mortal(RetrySession.request))
    patch.setattr(Ledger, "save", mortal(Ledger.save))


TROUBLES = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(["job", "batch", "session"]),
        "killed_after": st.none() | st.integers(10, 130),
        "replies": st.lists(st.sampled_from([None, "lost", "refused", "closed"]), max_size=4),
        "fates": st.lists(st.sampled_from([None, "error", "cancelled", "slow", "gone", "expired"]), max_size=3),
        "broken": st.sampled_from([None, None, "GET .*/jobs$", "results", "metrics", "cancel", "PATCH", "/jobs"]),
        "pace": st.sampled_from([1, 0.5, 3]),
        "bills_pending": st.booleans(),
    }
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(budget=st.sampled_from([12, 30, 150]), troubles=st.lists(TROUBLES, min_size=1, max_size=3))
def test_any_errors_kills_and_repeats_measure_each_row_once_within_the_budget(attempt, ibm, paid, budget, troubles):
    ibm.reset()
    shutil.rmtree(ledger_path("").parent)
    for trouble in troubles:
        vars(ibm).update(trouble, replies=list(trouble["replies"]), fates=list(trouble["fates"]))
        with pytest.MonkeyPatch.context() as patch, suppress(QsiftError, Killed):
            patch.setattr("qsift.backends.ibm.dispatch._BILL_POLLS", 1)
            if trouble["killed_after"]:
                kill_after(trouble["killed_after"], patch)
            with attempt(trouble["mode"], budget) as device:
                assert measure(device) == RIGHT
    assert ibm.billed() <= budget

    vars(ibm).update(replies=[], fates=[], broken=None, pace=1, bills_pending=False)
    with attempt(budget=10_000) as device:
        assert measure(device) == RIGHT
    assert times_measured(ibm) == dict.fromkeys(TURNS, 1)
    assert not any(group.accepting for group in ibm.groups if group.mode == "dedicated" and group.seconds)
