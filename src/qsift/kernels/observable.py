"""A kernel classifier as one observable: sum_t beta_t K(x_t, x) = <phi(x)|W|phi(x)>."""

import numpy as np


def weighted_projectors(states: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the Hermitian matrix W = sum_t weights_t |phi_t><phi_t| of rows x amplitudes of states."""
    total = (states.T * weights) @ states.conj()
    return (total + total.conj().T) / 2


def expectations(observable: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return <phi|W|phi> for each row of states."""
    states = np.ascontiguousarray(states)
    return np.einsum("ij,ij->i", states.view(float), (states @ observable.T).view(float))


def fidelities(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the kernel matrix |<left_s|right_t>|^2."""
    overlaps = left.conj() @ right.T
    return overlaps.real**2 + overlaps.imag**2
