"""What is sent to IBM, and what the results mean."""

import numpy as np
import pytest

from qsift.backends.aer.simulator import Simulator
from qsift.backends.ibm import cost, payload
from qsift.backends.ibm.search import fit_cost, measured_kernel
from qsift.backends.kernel import NoisyKernel, overlap_circuit
from qsift.errors import QsiftError
from qsift.kernels.maps.build import build_map

MAP = build_map("zz", 2, 1, "full", ())
ANGLES = np.pi + np.random.default_rng(0).uniform(-0.7, 0.7, (3, 2))


def kernel(device):
    return measured_kernel(device, MAP)(ANGLES, ANGLES)


def scores(device, program, rows):
    return device.read(program, program.inputs(rows), compare=False, remedy="").scores


def test_the_estimator_gives_what_the_simulation_does(attempt, ibm, autoencoder, classifier, manila):
    ibm.noisy = True
    for (scorer, rows), tolerance in ((autoencoder, 0.04), (classifier(2), 0.15)):
        program = scorer.device_program(3)
        inputs = program.inputs(rows[:3])
        with attempt(shots=4096) as device:
            found = scores(device, program, rows[:3])
        expected = Simulator(manila, 10**9, 2, False, 0).read(program, inputs).scores
        assert found["noisy"] == pytest.approx(expected["noisy"], abs=tolerance)
        assert ibm.jobs[-1].shots == 3 * len(program.observable.bases) * 4096


def test_sampled_kernels_match_the_simulation_and_mitigation_lifts_them(attempt, ibm, manila):
    patch, ibm.noisy = manila.patch(2), True
    expected = NoisyKernel.of(overlap_circuit(MAP, patch, 2), patch)(ANGLES, ANGLES)
    flips = np.prod([1 - patch.target["measure"][(qubit,)].error for qubit in range(2)])
    with attempt(shots=20_000) as device:
        assert kernel(device) == pytest.approx(expected, abs=0.012)
    with attempt(shots=20_000, level=1) as device:
        assert np.diag(kernel(device)) == pytest.approx(np.diag(expected) / flips, abs=0.007)
    assert [job.shots for job in ibm.jobs] == [9 * 20_000, (9 + 2) * 20_000]


@pytest.mark.parametrize(
    "options", [{"level": 0}, {"level": 1, "decoupling": True}, {"level": 2}, {"level": 0, "twirling": True}]
)
def test_the_estimate_is_what_the_client_sends(attempt, ibm, classifier, options):
    ibm.fates = ["error", "error"]  # which spares the simulation
    scorer, rows = classifier(3)
    program = scorer.device_program(2)
    with attempt(shots=200, device="ibm_lima", **options) as device:
        for work in (lambda: scores(device, program, rows[:5]), lambda: kernel(device)):
            with pytest.raises(QsiftError, match="The control system refused"):
                work()
        (load,) = device.scoring_loads(program, compare=False)
        assert [job.shots for job in ibm.jobs] == [load.cost(5).shots, fit_cost(device, MAP, 3, 0).shots]
        target = device.connection.chip.backend.target
    assert 0.4 < ibm.jobs[0].size / (load.circuit_bytes + 5 * load.row_bytes) < 1 / cost.FILL
    for circuit in (job.program.items[0].circuit for job in ibm.jobs):
        assert ("delay" in circuit.count_ops()) == options.get("decoupling", False)
        for gate in circuit:
            on = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
            assert gate.name == "barrier" or target.instruction_supported(gate.name, on)


def test_jobs_stay_within_each_of_ibms_limits():
    assert cost.Load(1, 1000, 0.00035).cost(25_000) == cost.Cost(25_000, 25_000_000, 3, pytest.approx(8756))
    assert cost.Load(1, 1, 0.00035, instructions=26_800).rows_in_a_job == 800
    assert cost.Load(1, 1, 0.00035, circuit_bytes=30_000_000, row_bytes=1000).rows_in_a_job == 10_000
    assert cost.Load(1, 1000, 0.004).rows_in_a_job * 4 <= cost.MAX_JOB_SECONDS / 3
    with pytest.raises(QsiftError, match="more than IBM allows"):
        cost.Load(27, 10**6, 0.00035).cost(1)


def test_bases_are_split_to_fit_a_request_and_a_repeat_keeps_the_split(attempt, ibm, classifier, monkeypatch):
    scorer, rows = classifier(2)
    program = scorer.device_program(9)
    with attempt(shots=4096) as device:
        (whole,) = device.scoring_loads(program, compare=False)
    monkeypatch.setattr(payload, "MAX_JOB_BYTES", whole.circuit_bytes / 100)
    with attempt(shots=4096) as device, pytest.raises(QsiftError, match="circuits for one basis take"):
        scores(device, program, rows[:2])
    assert not ibm.jobs and not ibm.groups

    most = 0.65 * whole.circuit_bytes
    monkeypatch.setattr(payload, "MAX_JOB_BYTES", most)
    ibm.fates = [None, "error"]
    with attempt(shots=4096) as device, pytest.raises(QsiftError, match="1 of 3 jobs"):
        scores(device, program, rows[:2])
    monkeypatch.setattr(payload, "MAX_JOB_BYTES", 10 * most)
    with attempt(shots=4096) as device:
        assert scores(device, program, rows[:2])["noisy"] == pytest.approx(scorer.scores(rows[:2]), abs=0.15)
    assert [len(job.program.items) for job in ibm.jobs] == [4, 4, 1, 4] and max(job.size for job in ibm.jobs) < most


def test_other_options_do_not_reuse_results(attempt, ibm):
    for shots in (64, 65, 64):
        with attempt(shots=shots) as device:
            kernel(device)
    assert [job.program.shots for job in ibm.jobs] == [64, 65]
