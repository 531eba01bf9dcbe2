"""Which of an account's instances pays, and on which device. An instance is IBM's unit of access and billing."""

import math
import os
from dataclasses import dataclass
from typing import Any

from qiskit.providers.exceptions import QiskitBackendNotFoundError

from qsift.backends.chips import Chip
from qsift.backends.ibm.account import Account
from qsift.errors import QsiftError, did_you_mean

#: The pricing types in IBM's catalog that cost no money. One that cannot be looked up counts as paid.
_FREE = ("free", "trial")
#: What IBM's client takes in place of a name, to open all of an account's instances.
_ANY = "auto"


@dataclass(frozen=True, eq=False)
class Instance:
    """One instance of an account."""

    account: Account
    crn: str
    name: str
    plan: str
    free: bool
    tags: tuple[str, ...]

    def __str__(self) -> str:
        return f'instance "{self.name}" ({self.plan} plan, {"free" if self.free else "PAID"})'

    @property
    def service(self) -> Any:
        return self.account.service(self.crn)

    def seconds_left(self) -> float:
        """Return the QPU time that the instance has left, which is infinite if it has no limit."""
        with self.account.guarded("asking for the remaining time", "Try again."):
            usage = self.service.usage()
        return 0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds", math.inf)

    def device(self, name: str | None) -> Chip | None:
        """Return the named device or the least busy one, if the instance has it."""
        with self.account.guarded("finding a device", "Try again, or name another backend.device."):
            try:
                chip = Chip(self.service.backend(name) if name else self.service.least_busy())
            except QiskitBackendNotFoundError:
                return None
            _ = chip.calibrated, chip.backend.target  # Both are fetched on first use.
        return chip

    def device_names(self) -> list[str]:
        with self.account.guarded("listing the devices", "Try again."):
            return [backend.name for backend in self.service.backends()]


def all_instances(account: Account) -> list[Instance]:
    """Return every instance that the account can see."""
    with account.guarded("listing the instances", "Check the token and the network."):
        listed = account.service(_named(account) or _ANY).instances()
    return [
        Instance(
            account, each["crn"], each["name"], each["plan"], each["pricing_type"] in _FREE, (*(each["tags"] or ()),)
        )
        for each in listed
    ]


def choose(account: Account, device: str | None) -> tuple[Instance, Chip]:
    """Return the first allowed instance that has the device, or any device. Those with time left come first."""
    everything = all_instances(account)
    allowed = _allowed(account, everything)
    for instance in sorted(allowed, key=lambda each: each.seconds_left() == 0):
        if chip := instance.device(device):
            return instance, chip

    paid = [each for each in everything if not each.free and each not in allowed]
    hint = ""
    if paid:
        hint = f" A paid instance is used only if you name it: set QISKIT_IBM_INSTANCE to {_either(paid)}."
    if not allowed:
        raise QsiftError(f"backend=ibm: the account has no free instance that matches its saved preferences.{hint}")
    known = sorted({name for instance in allowed for name in instance.device_names()})
    wanted = f'no device "{device}".{did_you_mean(device, known)}' if device else "no device that is online."
    raise QsiftError(
        f"backend.device: the instance {_either(allowed)} has {wanted} It has: {', '.join(known) or 'none'}.{hint}"
    )


def _named(account: Account) -> str | None:
    name = os.environ.get("QISKIT_IBM_INSTANCE") or _ANY
    if account.saved.instance not in (None, "", _ANY):
        name = account.saved.instance
    return None if name == _ANY else name


def _allowed(account: Account, instances: list[Instance]) -> list[Instance]:
    """Return the instance that the user named, else those of the plans that the user prefers, else the free ones."""
    saved = account.saved
    if name := _named(account):
        return sorted((each for each in instances if name in (each.crn, each.name)), key=lambda each: not each.free)
    tags = {tag.lower() for tag in saved.tags or ()}
    instances = [each for each in instances if (saved.region or "") in each.crn and tags <= set(each.tags)]
    if saved.plans_preference:
        return [each for plan in saved.plans_preference for each in instances if each.plan == plan.lower()]
    return [each for each in instances if each.free]


def _either(instances: list[Instance]) -> str:
    return " or ".join(f'"{instance.name}"' for instance in instances)
