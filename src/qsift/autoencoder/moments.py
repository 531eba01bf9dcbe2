"""A set of states, reduced to what the mean loss depends on.

The mean of <x| U^dagger H U |x> over rows x is Tr(H U rho U^dagger), with rho the mean of x x^dagger. Any vectors
whose outer products sum to rho give the same loss, and 2^n of them are enough, however many rows there are.
"""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.local import LocalEncoding

#: Amplitudes that are computed at once: they stay in the processor's cache.
_PART = 2**15
#: Finding each row's prototypes would outweigh the training, so rho is then taken from about this many rows.
_LOCAL_ROWS = 10_000
#: The widest states whose losses are logged in double precision, and the widest of which all are measured.
_DOUBLE_PRECISION_WIDTH, _EXACT_WIDTH = 2**8, 2**10
#: Of wider ones, the leading states are measured as they are, and the rest as random sums.
_LEADING_STATES, _SUMMED_STATES = 128, 64
#: An eigenvalue of rho below this is rounding error.
_NEGLIGIBLE = 1e-14
#: Gives a singular rho a Cholesky factor. It is far above double precision's rounding error, and far below single's.
_REGULARISER = 1e-11


def amplitude_parts(rows: np.ndarray, encoding: Encoding) -> Iterator[np.ndarray]:
    """Encode the rows a few at a time, so that no float64 copy of them all is made."""
    return (encoding.amplitudes(rows[part]) for part in _parts(len(rows), encoding))


def principal_states(rows: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Return rho's eigenvectors as rows, each times the root of its eigenvalue, the largest first."""
    if isinstance(encoding, LocalEncoding) and len(rows) > _LOCAL_ROWS:
        rows = rows[np.linspace(0, len(rows) - 1, _LOCAL_ROWS).astype(int)]
    if len(rows) < encoding.width:
        states = encoding.amplitudes(rows)
        factor = np.linalg.eigh(states @ states.conj().T)[1].conj().T @ states
    else:
        values, vectors = np.linalg.eigh(sum(part.T @ part.conj() for part in amplitude_parts(rows, encoding)))
        factor = (vectors * np.sqrt(values.clip(0))).T
    return np.pad(factor[::-1] / np.sqrt(len(rows)), [(0, 0), (0, 2**encoding.n_qubits - encoding.width)])


def equivalent_states(batches: np.ndarray) -> np.ndarray:
    """Return, for each batch of states, as many rows as a state has entries, whose outer products have the same sum."""
    batches = batches.astype(np.result_type(batches, float))
    moments = batches.mT @ batches.conj() + _REGULARISER * np.eye(batches.shape[-1])
    return np.linalg.cholesky(moments).mT


def encoded_states(rows: np.ndarray, encoding: Encoding, pool: Executor) -> np.ndarray:
    """Return every row's amplitudes in single precision."""
    states = np.empty((len(rows), encoding.width), np.float32 if encoding.is_real else np.complex64)

    def encode(part: slice) -> None:
        states[part] = encoding.amplitudes(rows[part])

    list(pool.map(encode, _parts(len(rows), encoding)))
    return states


def real_form(states: np.ndarray) -> np.ndarray:
    """Return real rows as they are, and complex ones as their real parts and then their imaginary parts."""
    return np.concatenate([states.real, states.imag], axis=-1) if np.iscomplexobj(states) else states


def _single_precision(states: np.ndarray) -> np.ndarray:
    return states.astype(np.complex64 if np.iscomplexobj(states) else np.float32)


def principal_axes(principal: np.ndarray, width: int) -> np.ndarray:
    """Return, as unit rows of this width, the principal states that the rows occupy."""
    eigenvalues = np.vecdot(principal, principal).real
    occupied = eigenvalues > _NEGLIGIBLE
    return principal[occupied, :width] / np.sqrt(eigenvalues[occupied, None])


def watched_states(principal: np.ndarray) -> np.ndarray:
    """Return the states that each epoch's loss is measured on: up to 10 qubits, all of them.

    From 9 qubits on that costs as much as training, so they are in single precision. Beyond 10, the weaker states
    are also summed with random signs, which leaves the loss unbiased and within about 1%.
    """
    if principal.shape[1] <= _DOUBLE_PRECISION_WIDTH:
        return principal
    if principal.shape[1] <= _EXACT_WIDTH or len(principal) <= _LEADING_STATES + _SUMMED_STATES:
        return _single_precision(principal)
    leading, weaker = principal[:_LEADING_STATES], principal[_LEADING_STATES:]
    signs = np.random.default_rng(0).choice([-1, 1], (_SUMMED_STATES, len(weaker)))
    return _single_precision(np.vstack([leading, signs @ weaker / np.sqrt(_SUMMED_STATES)]))


def loss_floor(circuit: GateList, principal: np.ndarray) -> float:
    """Return the lowest mean loss of any unitary: the largest eigenvalues of rho on the lowest of H."""
    return float(np.square(np.abs(principal)).sum(axis=1) @ np.sort(circuit.trash_observable)[: len(principal)])


def best_unitary_scores(rows: np.ndarray, encoding: Encoding, principal: np.ndarray, pool: Executor) -> np.ndarray:
    """Return the rows' scores under a unitary that reaches the loss floor, with the default trash qubits.

    What lies outside the states that the training rows occupy counts with the mean of the levels that are left.
    """
    levels = np.sort(GateList(encoding.n_qubits, encoding.default_trash_qubits, ()).trash_observable)
    axes = principal_axes(principal, encoding.width)
    outside = levels[min(len(axes), len(levels) - 1) :].mean()

    def score(part: slice) -> np.ndarray:
        return outside + np.square(encoding.amplitudes(rows[part]) @ axes.T) @ (levels[: len(axes)] - outside)

    return np.concatenate(list(pool.map(score, _parts(len(rows), encoding))))


def _parts(count: int, encoding: Encoding) -> Iterator[slice]:
    size = max(encoding.width, _PART // encoding.width)
    return (slice(start, start + size) for start in range(0, count, size))
