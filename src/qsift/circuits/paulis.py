"""Operators as real vectors over Pauli strings.

A string's index has the digit 0, 1, 2 or 3 (I, X, Y, Z) of qubit j in base-4 place j, as in Qiskit's ``PTM``.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

#: Row p, applied to a flattened 2 x 2 matrix M, gives Tr(P_p M).
_TRACES = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, 1j, -1j, 0], [1, 0, 0, -1]])
_HADAMARD = np.array([[1.0, 1.0], [1.0, -1.0]])


def on_each_qubit(matrices: Sequence[np.ndarray], vectors: np.ndarray) -> np.ndarray:
    """Apply ``matrices[j]`` to qubit j along the last axis, where qubit 0 is the least significant digit."""
    shape = vectors.shape
    for matrix in matrices:  # Each step moves the digit that it has transformed to the front.
        vectors = matrix @ vectors.reshape(-1, shape[-1] // len(matrix), len(matrix)).swapaxes(1, 2)
    return vectors.reshape(shape)


def walsh(values: np.ndarray) -> np.ndarray:
    """Return sum_s (-1)^popcount(s & t) values[s] for each t, along the last axis."""
    return on_each_qubit([_HADAMARD] * (values.shape[-1].bit_length() - 1), values)


def pauli_traces(matrices: np.ndarray) -> np.ndarray:
    """Return Tr(P M) for every string P, for a stack of Hermitian matrices in Qiskit's qubit order."""
    n = matrices.shape[-1].bit_length() - 1
    paired = matrices.reshape(-1, *[2] * (2 * n)).transpose(0, *(1 + j + side for j in range(n) for side in (0, n)))
    return on_each_qubit([_TRACES] * n, paired.reshape(len(matrices), -1)).real


def product(factors: Sequence[Sequence[float] | np.ndarray]) -> np.ndarray:
    """Return the tensor product of one vector for each qubit, qubit 0 first."""
    return reduce(np.kron, [np.asarray(factor, float) for factor in reversed(factors)])


def subsets(n_qubits: int) -> np.ndarray:
    """Return 2^n x n zeros and ones: row s has the bits of s."""
    return np.arange(2**n_qubits)[:, None] >> np.arange(n_qubits) & 1


def strings_in(bases: np.ndarray, places: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return bases x 2^n indices: the string that each subset of a basis reads, with qubit j at ``places[j]``."""
    return (bases * 4 ** np.asarray(places)) @ subsets(bases.shape[1]).T
