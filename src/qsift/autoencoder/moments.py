"""A set of states, reduced to what the mean loss depends on.

The mean of <x| U^dagger H U |x> over rows x is Tr(H U rho U^dagger), with rho the mean of x x^T. Any vectors
whose outer products sum to rho give the same loss, and 2^n of them are enough, however many rows there are.
"""

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encoding import Encoding


def principal_states(rows: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Return rho's eigenvectors as rows, each times the root of its eigenvalue, the largest first."""
    if len(rows) < encoding.width:
        states = encoding.amplitudes(rows)
        factor = np.linalg.eigh(states @ states.T)[1].T @ states
    else:
        size = max(encoding.width, 2**17 // encoding.width)
        chunks = (encoding.amplitudes(rows[start : start + size]) for start in range(0, len(rows), size))
        values, vectors = np.linalg.eigh(sum(chunk.T @ chunk for chunk in chunks))
        factor = (vectors * np.sqrt(values.clip(0))).T
    return np.pad(factor[::-1] / np.sqrt(len(rows)), [(0, 0), (0, 2**encoding.n_qubits - encoding.width)])


def loss_floor(circuit: GateList, principal: np.ndarray) -> float:
    """Return the lowest mean loss of any unitary: the largest eigenvalues of rho on the lowest of H."""
    return float(np.square(principal).sum(axis=1) @ np.sort(circuit.trash_observable)[: len(principal)])
