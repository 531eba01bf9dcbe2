"""What work on an IBM device costs, and how much of it fits in one job.

The figures are from IBM's guides "Job limits" and "Workload usage".
"""

from collections import Counter
from dataclasses import dataclass
from math import ceil

from qiskit import QuantumCircuit

from qsift.errors import QsiftError

MAX_EXECUTIONS = 10_000_000
MAX_JOB_SECONDS = 3 * 3600
#: Control instructions that one qubit may get in a job, and how many each operation counts as.
MAX_INSTRUCTIONS = 26_800_000
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "cz": 5, "ecr": 5, "measure": 10}
_INITIALISING = 50
#: IBM's rule of thumb: a job takes 2 s, plus 0.35 ms for each shot of each circuit.
JOB_SECONDS, SHOT_SECONDS = 2.0, 0.00035


@dataclass(frozen=True)
class Cost:
    """``shots`` counts over all circuits."""

    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, times: int) -> "Cost":
        return Cost(*(value * times for value in vars(self).values()))

    def __str__(self) -> str:
        return (
            f"{self.circuits:,} circuits, {self.shots:,} shots, {self.jobs:,} {'job' if self.jobs == 1 else 'jobs'}, "
            f"about {ceil(self.seconds):,} s of QPU time"
        )


@dataclass(frozen=True)
class Load:
    """What one row asks of a device, and what every job adds for calibration."""

    circuits: int
    shots: int
    shot_seconds: float
    #: The most control instructions that any qubit gets for one row.
    instructions: int = 1
    calibration: Cost = Cost()

    @property
    def rows_in_a_job(self) -> int:
        """The most rows within all of IBM's limits. The time limit gets a wide margin, as time is estimated."""
        shots = min(MAX_EXECUTIONS, MAX_JOB_SECONDS / 3 / self.shot_seconds) - self.calibration.shots
        rows = int(min(shots / (self.circuits * self.shots), 0.9 * MAX_INSTRUCTIONS / self.instructions))
        if rows < 1:
            raise QsiftError(
                f"backend.shots: one row takes {self.circuits:,} circuits of {self.shots:,} shots, which is more than "
                "IBM allows in a job. Lower it, or backend.bases."
            )
        return rows

    def cost(self, rows: int) -> Cost:
        """Return the cost of some rows, in as few jobs as they fit in."""
        jobs = ceil(rows / self.rows_in_a_job)
        work = Cost(self.circuits, self.circuits * self.shots) * rows + self.calibration * jobs
        return Cost(work.circuits, work.shots, jobs, jobs * JOB_SECONDS + work.shots * self.shot_seconds)


def randomizations(shots: int) -> tuple[int, int]:
    """Return the number of random circuits that twirling spreads shots over, and the shots of each."""
    each = min(shots, max(64, ceil(shots / 32)))
    return ceil(shots / each), each


def instructions(circuit: QuantumCircuit, *, dressed: bool) -> int:
    """Return the control instructions of the busiest qubit. Twirling and decoupling dress each two-qubit gate."""
    counts: Counter[object] = Counter()
    for gate in circuit.data:
        dressing = 14 if dressed and len(gate.qubits) == 2 else 0
        counts.update(dict.fromkeys(gate.qubits, _INSTRUCTIONS.get(gate.name, 0) + dressing))
    return _INITIALISING + _INSTRUCTIONS["measure"] + max(counts.values(), default=0)
