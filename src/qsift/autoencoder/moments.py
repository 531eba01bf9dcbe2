"""A set of states, reduced to what the mean loss depends on.

The mean of <x| U^dagger H U |x> over rows x is Tr(H U rho U^dagger), with rho the mean of x x^T. Any vectors
whose outer products sum to rho give the same loss, and 2^n of them are enough, however many rows there are.
"""

from collections.abc import Iterator

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encoding import Encoding


def amplitude_parts(rows: np.ndarray, encoding: Encoding) -> Iterator[np.ndarray]:
    """Encode the rows a few at a time, so that no float64 copy of them all is made."""
    size = max(encoding.width, 2**15 // encoding.width)
    return (encoding.amplitudes(rows[start : start + size]) for start in range(0, len(rows), size))


def principal_states(rows: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Return rho's eigenvectors as rows, each times the root of its eigenvalue, the largest first."""
    if len(rows) < encoding.width:
        states = encoding.amplitudes(rows)
        factor = np.linalg.eigh(states @ states.T)[1].T @ states
    else:
        values, vectors = np.linalg.eigh(sum(part.T @ part for part in amplitude_parts(rows, encoding)))
        factor = (vectors * np.sqrt(values.clip(0))).T
    return np.pad(factor[::-1] / np.sqrt(len(rows)), [(0, 0), (0, 2**encoding.n_qubits - encoding.width)])


def watched_states(principal: np.ndarray) -> np.ndarray:
    """Return the states that each epoch's loss is measured on: up to 10 qubits, all of them.

    From 9 qubits on that costs as much as training, so they are in single precision. Beyond 10, the weaker states
    are also summed with random signs into 64, which leaves the loss unbiased and within about 1%.
    """
    if principal.shape[1] <= 2**8:
        return principal
    if principal.shape[1] <= 2**10 or len(principal) <= 192:
        return principal.astype(np.float32)
    signs = np.random.default_rng(0).choice([-1, 1], (64, len(principal) - 128)) / 8
    return np.vstack([principal[:128], signs @ principal[128:]], dtype=np.float32)


def loss_floor(circuit: GateList, principal: np.ndarray) -> float:
    """Return the lowest mean loss of any unitary: the largest eigenvalues of rho on the lowest of H."""
    return float(np.square(principal).sum(axis=1) @ np.sort(circuit.trash_observable)[: len(principal)])
