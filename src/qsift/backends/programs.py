"""A trained model as what a device runs: one parameterised circuit, and one observable after it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qsift.autoencoder import export as autoencoder_export
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.backends.paulis import pauli_traces, strings_in, subsets
from qsift.backends.preparation import preparation_angles, preparation_circuit
from qsift.errors import QsiftError
from qsift.kernels import export as kernel_export
from qsift.kernels.scorer import KernelScorer, decision_values

#: The widest noisy simulation, and the widest W: both hold 4^qubits numbers for each row.
MAX_DENSE_QUBITS = 8
#: Strings that carry less than this share of the score's variance are not worth measuring in a truncated W.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class Observable:
    """``constant`` plus, for each basis b and subset s of the qubits, ``weights[b, s]`` times the Pauli string
    that has ``bases[b, j]`` (1, 2, 3 for X, Y, Z) on each qubit j in s. One circuit measures one basis.
    """

    bases: np.ndarray
    weights: np.ndarray
    constant: float
    #: False if strings were left out.
    whole: bool = True

    def operators(self) -> list[SparsePauliOp]:
        """Return one operator for each basis, without the constant."""
        n = self.bases.shape[1]
        return [
            SparsePauliOp.from_list(
                ("".join("IXYZ"[digit] for digit in string[::-1]), weight)
                for string, weight in zip(subsets(n) * basis, weights, strict=True)
                if weight
            )
            for basis, weights in zip(self.bases, self.weights, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Program:
    """A row's *input* is its amplitudes for an autoencoder, and its angles for a classifier.

    Any weighted mean of two inputs is an input too.
    """

    circuit: QuantumCircuit
    observable: Observable
    #: Encoded rows to inputs. Then inputs to: the circuit's parameter values, its final states, the exact scores.
    inputs: Callable[[np.ndarray], np.ndarray]
    values: Callable[[np.ndarray], np.ndarray]
    states: Callable[[np.ndarray], np.ndarray]
    exact: Callable[[np.ndarray], np.ndarray]
    #: Inputs, made from the model alone, whose scores span the model's range.
    landmarks: np.ndarray

    def digest(self) -> str:
        """Identify what is computed, whichever qubits and gates it is transpiled to."""
        observable = self.observable
        return circuit_digest(self.circuit, observable.bases.tobytes(), rounded(observable.weights).tobytes())


def program_of(scorer: AutoencoderScorer | KernelScorer, max_bases: int) -> Program:
    """Return a model's program, with its observable in at most ``max_bases`` bases."""
    return _autoencoder(scorer) if isinstance(scorer, AutoencoderScorer) else _classifier(scorer, max_bases)


def circuit_digest(circuit: QuantumCircuit, *extras: bytes) -> str:
    """Hash a circuit's gates. Qiskit's own serialisations hold random identifiers."""
    gates = [(gate.name, [circuit.find_bit(q).index for q in gate.qubits], *map(str, gate.params)) for gate in circuit]
    return hashlib.sha256(b"".join([repr(gates).encode(), *extras])).hexdigest()[:32]


def rounded(values: np.ndarray) -> np.ndarray:
    """Drop the last bits, which depend on how a matrix product was blocked, before values are hashed."""
    return np.round(values, 7) + 0.0


def _autoencoder(scorer: AutoencoderScorer) -> Program:
    n, encoder = scorer.n_qubits, autoencoder_export.to_qiskit(scorer)
    trash = autoencoder_export.qiskit_trash_qubits(scorer)
    weights = np.zeros((1, 2**n))
    weights[0, 2 ** np.array(trash)] = 0.5
    matrix = scorer.score_matrix(2**n)

    def final(states: np.ndarray) -> np.ndarray:
        return states @ scorer.unitary / np.linalg.norm(states, axis=1, keepdims=True)

    def exact(states: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", states @ matrix, states) / np.einsum("ij,ij->i", states, states)

    circuit = preparation_circuit(n).compose(encoder)
    observable = Observable(np.full((1, n), 3), weights, len(trash) / 2)
    return Program(circuit, observable, scorer.states, preparation_angles, final, exact, np.linalg.eigh(matrix)[1].T)


def _classifier(scorer: KernelScorer, max_bases: int) -> Program:
    n = scorer.feature_map.qubits
    if n > MAX_DENSE_QUBITS:
        raise QsiftError(
            f"backend: the model has {n} features, and a device scores at most {MAX_DENSE_QUBITS}. "
            f"Use backend=exact, or select with selection.max_features={MAX_DENSE_QUBITS}."
        )
    spread = 2 * np.pi if scorer.scaling is None else scorer.bandwidth
    landmarks = np.pi + spread * (np.random.default_rng(0).random((256, n)) - 0.5)
    observable = _decompose(scorer, scorer.feature_map.states(landmarks), max_bases)
    exact = partial(decision_values, scorer.feature_map, scorer.observable, scorer.intercept)
    circuit = kernel_export.to_qiskit(scorer)
    return Program(circuit, observable, scorer.angles, np.asarray, scorer.feature_map.states, exact, landmarks)


def _decompose(scorer: KernelScorer, states: np.ndarray, max_bases: int) -> Observable:
    """Return W + b. All of W takes 3^n bases; with fewer, those that move the score most over ``states`` are
    kept, and each string that is left out counts with its mean.
    """
    n = scorer.feature_map.qubits
    coefficients = pauli_traces(scorer.observable[None])[0] / 2**n
    bases = 1 + np.arange(3**n)[:, None] // 3 ** np.arange(n) % 3
    strings, means = strings_in(bases, range(n)), np.eye(1, 4**n)[0]
    measured = np.arange(4**n) > 0
    if len(bases) > max_bases:
        moments = np.zeros((2, 4**n))
        for part in np.array_split(states, 16):
            traces = pauli_traces(part[:, :, None] * part[:, None, :].conj())
            moments += np.array([traces.sum(axis=0), (traces**2).sum(axis=0)]) / len(states)
        means = moments[0]
        variances = coefficients**2 * np.maximum(moments[1] - means**2, 0)
        measured &= variances >= _NEGLIGIBLE * variances.sum()
        left, chosen = variances * measured, list[int]()
        while len(chosen) < max_bases and (left.any() or not chosen):
            chosen.append(int(left[strings].sum(axis=1).argmax()))
            left[strings[chosen[-1]]] = 0
        bases, strings = bases[chosen], strings[chosen]
    # A string that several bases read is shared among them, so that all their shots count.
    readings = np.bincount(strings.ravel(), minlength=4**n) * measured
    weights = np.where(readings > 0, coefficients / np.maximum(readings, 1), 0)[strings]
    constant = scorer.intercept + float((coefficients * means)[readings == 0].sum())
    needed = np.abs(weights).max(axis=1) > 1e-7
    if not needed.any():
        raise QsiftError("backend: the model gives every row the same score, so a device has nothing to measure.")
    return Observable(bases[needed], weights[needed], constant, whole=max_bases >= 3**n)
