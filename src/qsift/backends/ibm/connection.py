"""A command's device, the service behind it, and what earlier attempts left there."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from qsift.backends.chips import Chip, fake_chip
from qsift.backends.ibm.account import Account
from qsift.backends.ibm.instances import choose
from qsift.backends.ibm.ledger import JobRecord, Ledger, row_digests
from qsift.backends.ibm.rehearsal import Rehearsal
from qsift.backends.ibm.remote import Remote

#: Two sets of rows are the same work if this share of the smaller is in the larger. Samples of any size are nested,
#: while two files scored by one model share only their few boundary rows.
_SAME_WORK = 0.9


def is_fake(device: str | None) -> bool:
    """Return whether a device runs on this machine."""
    return device is not None and device.startswith("fake_")


class Connection:
    """``device`` and ``account`` are the user's settings. Without a device, the ledger's or the least busy is taken."""

    chip: Chip
    service: Remote | Rehearsal

    def __init__(self, device: str | None, account: str | None, ledger: Ledger, say: Callable[[str], None]) -> None:
        self.ledger, self.say, self.rehearsing = ledger, say, is_fake(device)
        self._device = device
        self._account = None if self.rehearsing else Account(account, say)
        self._connect()

    def other_ledgers(self) -> Iterator[Ledger]:
        """Yield the ledgers of unfinished commands whose jobs are on a device that this command may use."""
        for other in self.ledger.others():
            if other.device == self._device or (self._device is None and not is_fake(other.device)):
                yield other

    def take_over(self, tasks: Sequence[str], values: np.ndarray) -> None:
        """Go on from any ledger that holds jobs for these tasks and rows, and move to its device.

        A ledger is named by its command's settings, and an upgrade adds settings and changes defaults. So before a
        command first pays, its earlier attempts are also sought by what they measured.
        """
        if any(entry.useful for entry in self.ledger.entries):
            return
        wanted, unrelated = set(row_digests(values)), []
        for other in self.other_ledgers():
            theirs = {row for task in tasks for row in other.rows(task)}
            if theirs and len(theirs & wanted) >= _SAME_WORK * min(len(theirs), len(wanted)):
                self.ledger.take_over(other)
                self._connect()
                return
            unrelated.append(str(other.path))
        if unrelated:
            self.say(
                "Unfinished commands have paid jobs for other circuits or rows, which this one cannot use: "
                f"{', '.join(unrelated)}. Finish each with the qsift that began it, or delete its file."
            )

    def give_up(self, entry: JobRecord) -> None:
        """Record that IBM has no job for a record. One that never arrived costs nothing."""
        if entry.id:
            self.say(f"Job {entry.id} no longer exists.")
        else:
            entry.used_seconds = 0
        entry.status = "failed"
        self.ledger.save()

    def _connect(self) -> None:
        if self._account is None:
            self.service, self.chip = Rehearsal(self.ledger), fake_chip(str(self._device))
        else:
            instance, self.chip = choose(self._account, self._device or self.ledger.device)
            self.service = Remote(instance, self.ledger, self.say)
            self.say(f"Using {self.chip.name} through the {instance}.")
        # What an earlier attempt left may be costing money, so it is dealt with before any local work.
        self.service.close_sessions()
        for entry in [entry for entry in self.ledger.entries if entry.unfinished]:
            if self.service.find(entry) is None:
                self.give_up(entry)
