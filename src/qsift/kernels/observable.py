"""A kernel classifier as one observable: sum_t beta_t K(x_t, x) = <phi(x)|W|phi(x)>."""

from collections.abc import Iterable

import numpy as np


def weighted_projectors(states: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the Hermitian matrix W = sum_t weights_t |phi_t><phi_t| of rows x amplitudes of states."""
    total = (states.T * weights) @ states.conj()
    return (total + total.conj().T) / 2


def packed(observable: np.ndarray) -> np.ndarray:
    """Return the real matrix Re W + Im W. W is Hermitian, so these are its symmetric and antisymmetric parts."""
    return observable.real + observable.imag


def unpacked(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `packed`."""
    return (matrix + matrix.T) / 2 + 0.5j * (matrix - matrix.T)


def expectations(observable: np.ndarray, chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Return <phi|W|phi> for each row of each chunk of states.

    It is Re z - Im z for z = <phi|packed(W)|phi>, which takes half the arithmetic of a complex product.
    """
    matrix, parts = packed(observable), [np.empty(0)]
    for states in chunks:
        columns = np.ascontiguousarray(states.T)
        products = (matrix @ columns.view(float)).view(complex)
        products *= columns.conj()
        z = products.sum(axis=0)
        parts.append(z.real - z.imag)
    return np.concatenate(parts)


def fidelities(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the kernel matrix |<left_s|right_t>|^2."""
    kernel, step = np.empty((len(left), len(right))), max(64, 2**14 // max(1, len(right)))
    for start in range(0, len(left), step):  # in blocks that stay in the processor's cache
        parts = (left[start : start + step].conj() @ right.T).astype(complex, copy=False).view(float)
        parts *= parts
        np.add(parts[:, 0::2], parts[:, 1::2], out=kernel[start : start + step])
    return kernel
