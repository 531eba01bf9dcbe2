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
#: A job's time is only estimated, so its plan leaves a wide margin.
_PLANNED_JOB_SECONDS = MAX_JOB_SECONDS / 3
#: Control instructions that one qubit may get in a job, and how many each operation counts as.
MAX_INSTRUCTIONS = 26_800_000
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "cz": 5, "ecr": 5, "measure": 10}
_INITIALISING = 50
#: The most instructions that twirling and decoupling add to a qubit for each of its two-qubit gates.
_DRESSING = 14
#: The largest request that IBM takes.
MAX_JOB_BYTES = 50_000_000
#: Instructions and bytes are estimates, so a job fills only this share of each limit.
FILL = 0.8
#: IBM's rule of thumb: a job takes 2 s, plus 0.35 ms for each shot of each circuit.
JOB_SECONDS, SHOT_SECONDS = 2.0, 0.00035
#: The client's own way to twirl: this many random circuits, unless that leaves each fewer than the least shots.
_RANDOMIZATIONS, _LEAST_SHOTS_EACH = 32, 64


@dataclass(frozen=True)
class Cost:
    """``shots`` counts over all circuits."""

    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.circuits + other.circuits,
            self.shots + other.shots,
            self.jobs + other.jobs,
            self.seconds + other.seconds,
        )

    def __mul__(self, times: int) -> "Cost":
        return Cost(self.circuits * times, self.shots * times, self.jobs * times, self.seconds * times)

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
    #: The size of a request: its circuits, and what each row adds.
    circuit_bytes: int = 0
    row_bytes: int = 1

    @property
    def rows_in_a_job(self) -> int:
        """The most rows within all of IBM's limits."""
        shots = min(MAX_EXECUTIONS, _PLANNED_JOB_SECONDS / self.shot_seconds) - self.calibration.shots
        by_shots = shots / (self.circuits * self.shots)
        by_instructions = FILL * MAX_INSTRUCTIONS / self.instructions
        by_size = (FILL * MAX_JOB_BYTES - self.circuit_bytes) / self.row_bytes
        rows = int(min(by_shots, by_instructions, by_size))
        if rows < 1:
            raise QsiftError(
                f"backend.shots: one row takes {self.circuits:,} circuits of {self.shots:,} shots, which is more than "
                "IBM allows in a job. Lower it, or backend.bases."
            )
        return rows

    def split(self, rows: int) -> list[int]:
        """Return the rows of each job, when some rows go in as few jobs as they fit in."""
        return [min(self.rows_in_a_job, rows - start) for start in range(0, rows, self.rows_in_a_job)]

    def cost(self, rows: int) -> Cost:
        """Return the cost of some rows, in as few jobs as they fit in."""
        jobs = len(self.split(rows))
        work = Cost(self.circuits, self.circuits * self.shots) * rows + self.calibration * jobs
        return Cost(work.circuits, work.shots, jobs, jobs * JOB_SECONDS + work.shots * self.shot_seconds)


def randomizations(shots: int) -> tuple[int, int]:
    """Return the number of random circuits that twirling spreads shots over, and the shots of each."""
    each = min(shots, max(_LEAST_SHOTS_EACH, ceil(shots / _RANDOMIZATIONS)))
    return ceil(shots / each), each


def instructions(circuit: QuantumCircuit, *, dressed: bool) -> int:
    """Return the control instructions of the busiest qubit. Twirling and decoupling dress each two-qubit gate."""
    counts: Counter[object] = Counter()
    for gate in circuit.data:
        dressing = _DRESSING if dressed and len(gate.qubits) == 2 else 0
        counts.update(dict.fromkeys(gate.qubits, _INSTRUCTIONS.get(gate.name, 0) + dressing))
    return _INITIALISING + _INSTRUCTIONS["measure"] + max(counts.values(), default=0)
