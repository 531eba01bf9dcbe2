"""The budget as a real limit. IBM stops a job at its time limit, so the limits together must fit what is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from qsift.backends.ibm.cost import MAX_JOB_SECONDS, Cost
from qsift.backends.ibm.ledger import JobRecord, Ledger

#: A job's limit is at least this many times its estimate, as a job that is stopped is billed and gives nothing.
HEADROOM = 1.2
#: Where the budget allows, a job gets twice its estimate and this much more, which spares short jobs a slow start.
_AMPLE_FACTOR, _AMPLE_EXTRA_SECONDS = 2, 30


def least_limit(estimate: float) -> int:
    """Return the lowest time limit that a job is sent with."""
    return ceil(HEADROOM * estimate)


def needed_for(cost: Cost) -> int:
    """Return a budget that is sure to cover some work. Limits are whole seconds, so each job may add one."""
    return least_limit(cost.seconds) + cost.jobs


def limit_after_stop(estimate: float, stopped: JobRecord) -> int:
    """Return the lowest limit for rows of a job that was stopped: twice the time for each row that it had."""
    return min(MAX_JOB_SECONDS, ceil(2 * stopped.limit_seconds * min(1, estimate / stopped.estimated_seconds)))


def share_out(seconds: float, estimates: Sequence[float], least: Sequence[int]) -> list[int]:
    """Return each job's limit. Together they fit ``seconds``, if the ``least`` ones do."""
    spare = seconds - sum(least)
    limits = []
    for estimate, lowest in zip(estimates, least, strict=True):
        ample = max(lowest, ceil(_AMPLE_FACTOR * estimate + _AMPLE_EXTRA_SECONDS))
        share = int(spare * (lowest / sum(least)))
        limits.append(min(lowest + share, ample, MAX_JOB_SECONDS))
    return limits


@dataclass(frozen=True, eq=False)
class Budget:
    """The seconds of QPU time that all attempts at one command may use together."""

    seconds: float
    ledger: Ledger

    @property
    def pending(self) -> float:
        """What is held for bills that are not final. Each counts as the most that it can be."""
        sessions = [session for session in self.ledger.sessions if session.used_seconds is None]
        return sum(job.limit_seconds for job in self.ledger.unbilled()) + sum(each.limit_seconds for each in sessions)

    @property
    def spent(self) -> float:
        """The final bills and the pending ones."""
        bills = [record.used_seconds for record in self.ledger.entries]
        bills += [session.used_seconds for session in self.ledger.sessions]
        return sum(bill for bill in bills if bill is not None) + self.pending

    @property
    def left(self) -> float:
        return max(self.seconds - self.spent, 0)

    def shortfall(self, needed: float, remedy: str) -> str:
        """Say that ``needed`` seconds are more than is left, and what to do."""
        line = f"With room for an overrun that needs {ceil(needed):,} s, and {int(self.left):,} s are allowed"
        if self.spent:
            line += f" after the {ceil(self.spent):,} s of this command's earlier jobs"
        if self.pending:
            line += f" ({ceil(self.pending):,} s of them held until IBM's bills are final)"
        return f"{line}, so it was not sent. {remedy}, or set backend.budget={ceil(self.spent + needed)}."
