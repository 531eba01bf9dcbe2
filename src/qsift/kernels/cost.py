"""The time and the memory of a wide kernel, estimated before it is computed."""

import time
from datetime import timedelta
from math import ceil
from typing import NamedTuple

import numpy as np
import psutil

from qsift.errors import QsiftError
from qsift.kernels.pairwise import HELD_BYTES, PASSING_BYTES, FidelityKernel, QuantumKernel, squared_overlaps

#: A simulation's working copies, in bytes for each amplitude.
_WORKING_BYTES = 400
#: The rows whose states are timed, and the shape of the states whose product is.
_TIMED_ROWS, _TIMED_PRODUCT = 16, (128, 2, 8192)


class Cost(NamedTuple):
    seconds: float
    bytes: int

    def __str__(self) -> str:
        return f"about {timedelta(seconds=round(self.seconds))} and {self.bytes / 1e9:.1f} GB"


def memory_of(kernel: QuantumKernel, rows: int, others: int) -> int:
    """Return the bytes that the kernel of ``rows`` with as many or fewer ``others`` takes at its peak."""
    needed = (_WORKING_BYTES << kernel.feature_map.qubits) + np.dtype(float).itemsize * rows * others
    if isinstance(kernel, FidelityKernel):
        needed += min(HELD_BYTES, others * kernel.state_bytes) + min(PASSING_BYTES, rows * kernel.state_bytes)
    return needed


def check_memory(needed: int, qubits: int, remedy: str) -> None:
    if needed > (free := psutil.virtual_memory().available):
        raise QsiftError(f"{qubits} qubits need {needed / 1e9:.1f} GB here, and {free / 1e9:.1f} GB are free. {remedy}")


def cost_of(kernel: QuantumKernel, angles: np.ndarray, others: int) -> Cost:
    """Time a few rows and a small product, and scale them up to the kernel of all these rows with ``others``."""
    rows, sample = len(angles), angles[:_TIMED_ROWS]
    simulate = kernel.states if isinstance(kernel, FidelityKernel) else kernel.points
    simulate(sample[:1])  # The map's tables and code are made once, and are not timed.
    started = time.perf_counter()
    simulate(sample)
    seconds = (time.perf_counter() - started) / len(sample) * rows
    if isinstance(kernel, FidelityKernel):
        states = np.ones(_TIMED_PRODUCT, np.finfo(kernel.precision).dtype)
        started = time.perf_counter()
        squared_overlaps(states, states)
        each_amplitude = (time.perf_counter() - started) / (len(states) ** 2 * states.shape[2])
        products = each_amplitude * rows * others * 2**kernel.feature_map.qubits
        blocks = ceil(others * kernel.state_bytes / HELD_BYTES)  # The rows are simulated again for each block.
        if others == rows:  # Only one triangle is worked out, as in the timed product.
            seconds = seconds * (blocks + 1) / 2 + products
        else:
            seconds = seconds * (blocks + others / rows) + 2 * products
    return Cost(seconds, memory_of(kernel, rows, others))
