"""The constant tables from which a block's matrix, and the loss's slopes, follow by a few products.

A qubit's fused rotations are a quaternion, its weights on ``UNITS``. A quaternion is linear in the products of its
half angles' cosines and sines, and a block's matrix is linear in the outer product of its qubits' quaternions.

Turning one angle changes a qubit's matrix u by du, and the block's matrix M by M times u^dagger du on that qubit.
The loss's slope is therefore <adjoint| u^dagger du |state> at the block's input, whatever the other qubits' angles.

With two ``parts`` a complex matrix is written as a real one of twice the side; with one it must be real.
"""

from functools import reduce
from itertools import product

import numpy as np

from qsift.autoencoder.blocks import SLOTS, UNITS

#: Every choice of cosine (0) or sine (1) for the slots of one qubit.
_SINES = np.array(list(product((0, 1), repeat=SLOTS)))


def quaternion_table(axes: np.ndarray) -> np.ndarray:
    """Return what each product of cosines and sines adds to each quaternion, and to its slope in each slot."""
    terms = [
        reduce(np.matmul, [UNITS[axes[:, slot] * sines[slot]] for slot in reversed(range(SLOTS))]) for sines in _SINES
    ]
    table = np.einsum("uij,tqij->tuq", UNITS.conj(), np.array(terms)).real / 2
    # Differentiating swaps a slot's cosine and sine: the cosine gives -sine / 2, the sine cosine / 2.
    slopes = [
        table[np.arange(len(table)) ^ (1 << (SLOTS - 1 - slot))] * (0.5 - _SINES[:, slot, None, None])
        for slot in range(SLOTS)
    ]
    return np.concatenate([table, *slopes], axis=1).transpose(2, 0, 1)


def matrix_table(width: int, parts: int) -> np.ndarray:
    """Return every Kronecker product of ``width`` units, each flattened into a row."""
    return _real_rows(reduce(np.kron, [UNITS] * width), parts)


def pair_table(width: int, parts: int) -> np.ndarray:
    """Return, for each qubit and each pair of units u and v, u^dagger v on that qubit, flattened into a column."""
    pairs = np.array([first.conj().T @ second for first, second in product(UNITS, UNITS)])
    on_each = [np.kron(np.kron(np.eye(2**qubit), pairs), np.eye(2 ** (width - 1 - qubit))) for qubit in range(width)]
    return _real_rows(np.concatenate(on_each), parts).T


def _real_rows(matrices: np.ndarray, parts: int) -> np.ndarray:
    real, imaginary = matrices.real, matrices.imag
    written = real if parts == 1 else np.block([[real, -imaginary], [imaginary, real]])
    return written.reshape(len(matrices), -1)
