"""From the ``backend`` settings to a backend. Only the chosen one's code is imported."""

from contextlib import closing
from pkgutil import resolve_name

from qsift.backends.interface import Backend
from qsift.config.jobs import PredictConfig, RunConfig
from qsift.monitor import Monitor

BACKENDS = {
    "exact": "qsift.backends.exact:ExactBackend",
    "aer": "qsift.backends.aer.backend:AerBackend",
    "ibm": "qsift.backends.ibm.backend:IbmBackend",
}


def open_backend(job: RunConfig | PredictConfig, monitor: Monitor) -> "closing[Backend]":
    """Return the job's backend, for a ``with`` block."""
    return closing(resolve_name(BACKENDS[job.backend.name])(job, monitor))
