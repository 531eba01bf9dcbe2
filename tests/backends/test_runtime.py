import json
from contextlib import suppress

import numpy as np
import pytest
from qiskit_ibm_runtime import Executor, IBMRuntimeError

from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip
from qsift.backends.ibm import cost
from qsift.backends.ibm.ledger import Ledger
from qsift.backends.ibm.search import fit_cost, measured_kernel
from qsift.backends.kernel import NoisyKernel, overlap_circuit
from qsift.errors import QsiftError
from qsift.kernels.maps.build import build_map

MAP = build_map("zz", 2, 1, "full", ())
ANGLES = np.pi + np.random.default_rng(0).uniform(-0.7, 0.7, (3, 2))


def kernel(device):
    return measured_kernel(device, MAP)(ANGLES, ANGLES)


def rows_sent(ibm):
    return [len(pubs[0][-1]) for pubs in ibm.pubs]


@pytest.fixture
def three_jobs(monkeypatch):
    """Make the nine pairs take three jobs."""
    monkeypatch.setattr(cost, "MAX_EXECUTIONS", 3 * 64)


def test_the_estimator_gives_what_the_simulation_does(attempt, ibm, autoencoder, classifier, manila):
    for (scorer, rows), tolerance in ((autoencoder, 0.04), (classifier(2), 0.15)):
        program = scorer.device_program(3)
        inputs = program.inputs(rows[:3])
        with attempt(shots=4096) as device:
            scores = device.read(program, inputs, compare=True, remedy="").scores
        expected = Simulator(manila, 10**9, 2, False, 0).read(program, inputs).scores
        assert scores["noisy"] == pytest.approx(expected["noisy"], abs=tolerance)
        assert [len(values) for _, _, values in ibm.pubs[-1]] == [3] * len(program.observable.bases)


def test_sampled_kernels_match_the_simulation_and_mitigation_lifts_them(attempt, ibm, manila):
    patch = manila.patch(2)
    expected = NoisyKernel.of(overlap_circuit(MAP, patch, 2), patch)(ANGLES, ANGLES)
    flips = np.prod([1 - patch.target["measure"][(qubit,)].error for qubit in range(2)])
    with attempt(shots=20_000) as device:
        assert kernel(device) == pytest.approx(expected, abs=0.012)
    with attempt(shots=20_000, level=1) as device:
        assert np.diag(kernel(device)) == pytest.approx(np.diag(expected) / flips, abs=0.007)
    assert rows_sent(ibm) == [9, 9] and [len(pubs) for pubs in ibm.pubs] == [1, 3]


@pytest.mark.parametrize(
    "options", [{"level": 0}, {"level": 1, "decoupling": True}, {"level": 2}, {"level": 0, "twirling": True}]
)
def test_the_estimate_is_what_runtime_would_send_to_a_large_device(attempt, ibm, classifier, monkeypatch, options):
    programs, ibm.devices = [], [fake_chip("fake_guadalupe").backend]

    def capture(executor, program, dry_run):
        programs.append(program)
        raise IBMRuntimeError("Far enough.")

    monkeypatch.setattr(Executor, "run", capture)
    scorer, rows = classifier(3)
    program = scorer.device_program(2)
    with attempt(shots=200, **options) as device:
        with suppress(QsiftError):
            device.read(program, program.inputs(rows[:5]), compare=False, remedy="")
        with suppress(QsiftError):
            kernel(device)
        estimates = [device.scoring_cost(5, 2, program, compare=False), fit_cost(device, MAP, 3, 0)]
    assert [sent.shots * sum(item.size() for item in sent.items) for sent in programs] == [e.shots for e in estimates]
    target = ibm.devices[0].target  # Local mode would accept gates between qubits that are not coupled.
    for circuit in (sent.items[0].circuit for sent in programs):
        assert ("delay" in circuit.count_ops()) == options.get("decoupling", False)
        for gate in circuit:
            on = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
            assert gate.name == "barrier" or target.instruction_supported(gate.name, on)


def test_jobs_stay_within_each_of_ibms_limits():
    assert cost.Load(1, 1000, 0.00035).cost(25_000) == cost.Cost(25_000, 25_000_000, 3, pytest.approx(8756))
    assert cost.Load(1, 1, 0.00035, instructions=26_800).rows_in_a_job == 900
    assert cost.Load(1, 1000, 0.004).rows_in_a_job * 4 <= cost.MAX_JOB_SECONDS / 3
    with pytest.raises(QsiftError, match="more than IBM allows"):
        cost.Load(27, 10**6, 0.00035).cost(1)


@pytest.mark.parametrize("mode", ["job", "batch", "session"])
def test_work_is_split_recorded_and_closed_in_each_mode(attempt, ibm, three_jobs, mode):
    with attempt(mode) as device:
        assert kernel(device).shape == (3, 3)
    assert rows_sent(ibm) == [3, 3, 3]
    assert list(attempt.tags.values()) == [job.job_id() for job in ibm.sent]
    expected = {"job": [], "batch": [("Batch", {}, True)], "session": [("Session", {"max_time": 300}, True)]}
    assert [(group.kind, group.arguments, group.closed) for group in ibm.groups] == expected[mode]


def test_nothing_is_sent_or_opened_above_the_budget(attempt, ibm):
    refusal = r"9 circuits, 576 shots, 1 job, about 3 s of QPU time, and 2 s are allowed.*backend.budget=3"
    with attempt(budget=2) as device, pytest.raises(QsiftError, match=refusal):
        kernel(device)
    assert not ibm.sent and not ibm.groups
    with attempt(budget=3) as device, pytest.raises(QsiftError, match=r"backend\.budget"):
        kernel(device)
        measured_kernel(device, MAP)(ANGLES + 1, ANGLES)
    assert len(ibm.sent) == 1


@pytest.mark.parametrize(
    ("faults", "jobs_in_all"),
    [
        ({"job": [None, "ERROR"]}, 4),
        ({"job": [None, "CANCELLED", "CANCELLED"]}, 5),
        ({"job": ["expired"]}, 4),
        ({"send": [None, IBMRuntimeError("The session is closed.")]}, 3),
        ({"reply": [None, TimeoutError("IBM took the job, but its answer was lost.")]}, 3),
        ({"wait": [None, ConnectionError("The network is down.")]}, 3),
        ({"wait": [KeyboardInterrupt()]}, 3),
    ],
)
def test_a_repeat_collects_what_was_paid_for_and_sends_only_the_rest(attempt, ibm, three_jobs, faults, jobs_in_all):
    ibm.faults = faults
    with pytest.raises((QsiftError, KeyboardInterrupt)) as failure, attempt("session") as device:
        kernel(device)
    assert "Repeat the command" in f"{failure.value} {attempt.said}"
    assert all(group.closed for group in ibm.groups)
    ibm.devices.reverse()  # Another device is now the least busy.
    with attempt("session") as device:
        found = kernel(device)
        assert device.dispatcher.chip.name == "fake_manila"
    assert rows_sent(ibm) == [3] * jobs_in_all
    assert found == pytest.approx(np.abs(MAP.states(ANGLES).conj() @ MAP.states(ANGLES).T) ** 2, abs=0.22)
    with attempt(budget=0) as device:
        assert (kernel(device) == found).all()


def test_a_job_that_ibm_no_longer_has_is_sent_again(attempt, ibm):
    ibm.faults = {"wait": [ConnectionError()]}
    with pytest.raises(QsiftError), attempt() as device:
        kernel(device)
    ibm.sent.clear()
    with attempt() as device:
        kernel(device)
    assert rows_sent(ibm) == [9, 9] and "no longer exists" in attempt.said[-1]


def test_other_options_do_not_reuse_results(attempt, ibm):
    for shots in (64, 65, 64):
        with attempt(shots=shots) as device:
            kernel(device)
    assert [options["default_shots"] for options in ibm.options] == [64, 65]


def test_a_batch_that_cannot_be_closed_costs_no_results(attempt, ibm):
    ibm.faults = {"close": [ConnectionError("down")]}
    with attempt() as device:
        assert np.isfinite(kernel(device)).all()
    assert "closing the batch" in attempt.said[-1]


def test_a_ledger_is_versioned_exclusive_and_never_silently_dropped(attempt, ibm, tmp_path):
    path = tmp_path / "ledger.json"
    with attempt() as device:
        kernel(device)
        with pytest.raises(QsiftError, match="already running"):
            Ledger(path)
    stored = json.loads(path.read_text())
    assert stored["format"] == 1 and ibm.token not in path.read_text()
    for text, message in ((json.dumps(stored | {"format": 2}), "has format 2"), (json.dumps(stored)[:50], "damaged")):
        path.write_text(text)
        with pytest.raises(QsiftError, match=message):
            Ledger(path)
