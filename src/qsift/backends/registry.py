"""From the ``backend`` settings to a device that a job can use. ``backend=exact`` imports no more than this file."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from qsift.config.backend import AerConfig, IbmConfig
from qsift.config.jobs import PredictConfig, RunConfig
from qsift.files import cache_dir
from qsift.jobs.protocol import Monitor

if TYPE_CHECKING:
    from qsift.backends.device import Device

#: Settings that change no result. A command that differs only in these goes on from an earlier one's paid jobs.
_INCIDENTAL: dict = dict.fromkeys(
    ["compute", "tracking", "baselines", "model_name", "alias", "promote", "output", "keep", "explain"], True
) | {"backend": {"budget", "mode", "rows"}}


@contextmanager
def open_device(config: RunConfig | PredictConfig, monitor: Monitor) -> Iterator["Device | None"]:
    """Yield the device, or None for exact simulation. Whatever happens, its batch or session is closed."""
    backend = config.backend
    if not isinstance(backend, AerConfig | IbmConfig):
        yield None
        return

    if isinstance(backend, AerConfig):
        from qsift.backends.aer.backend import AerDevice

        yield AerDevice(backend, config.seed, monitor)
        return

    from qsift.backends.ibm.backend import IbmDevice
    from qsift.backends.ibm.ledger import Ledger

    command = hashlib.sha256(config.model_dump_json(exclude=_INCIDENTAL).encode()).hexdigest()[:24]
    with closing(Ledger(cache_dir("ledgers") / f"{command}.json")) as ledger:
        device = IbmDevice(backend, monitor, ledger)
        with closing(device.dispatcher):
            yield device
