"""What each of qsift's processes sets up first."""

import gc
import os
import signal
from types import FrameType


def prepare_process() -> None:
    """Call this before any library is imported."""
    gc.set_threshold(20_000, 1000)  # It spares the collector many sweeps over the libraries' objects.
    # Idle threads of OpenBLAS and OpenMP otherwise spin, on cores that other threads and the second process need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Each signal that ends a process raises KeyboardInterrupt, so that its run is ended too.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # On Ctrl-C, `mlflow run` sends SIGTERM too, which must not cut short the ending of the run.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt
