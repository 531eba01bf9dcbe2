"""The autoencoder as what a device runs: a circuit that prepares a row's state, the encoder, and the trash's zeros."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.quantum import CircuitEncoding
from qsift.autoencoder.export import qiskit_circuit, to_qiskit
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.circuits import preparation
from qsift.circuits.programs import DeviceProgram, Observable
from qsift.kernels.maps.angles import evaluate

#: The random angles that stand for the range of a model whose rows are a circuit's parameters.
_LANDMARKS = 256


@dataclass(frozen=True)
class Preparation:
    """A circuit with free parameters, and the ways from rows to inputs, and from those to its values and its states."""

    circuit: QuantumCircuit
    inputs: Callable[[np.ndarray], np.ndarray]
    values: Callable[[np.ndarray], np.ndarray]
    states: Callable[[np.ndarray], np.ndarray]


def scoring_program(scorer: AutoencoderScorer) -> DeviceProgram:
    """Return the trained model's program."""
    encoding, prepared = scorer.encoding, _preparation(scorer.encoding)

    def final(inputs: np.ndarray) -> np.ndarray:
        return prepared.states(inputs) @ scorer.unitary

    def exact(inputs: np.ndarray) -> np.ndarray:
        return np.square(np.abs(final(inputs))) @ scorer.circuit.trash_observable

    if isinstance(encoding, CircuitEncoding):
        landmarks = np.random.default_rng(0).uniform(0, np.pi, (_LANDMARKS, encoding.n_features))
    elif encoding.is_real:
        landmarks = np.linalg.eigh(scorer.score_matrix(2**scorer.n_qubits))[1].T
    else:
        landmarks = scorer.unitary.conj().T  # the states that end as basis states
    circuit = prepared.circuit.compose(to_qiskit(scorer))
    inputs = prepared.inputs if isinstance(encoding, CircuitEncoding) else scorer.states
    return DeviceProgram(circuit, _trash_zeros(scorer.circuit), inputs, prepared.values, final, exact, landmarks)


def training_program(circuit: GateList, encoding: Encoding) -> DeviceProgram:
    """Return the program whose encoder is still free, so that one transpiled circuit serves a whole training.

    What ``inputs`` makes of a row must be followed by the angles of ``circuit.trained_rotations``.
    """
    prepared, trained = _preparation(encoding), circuit.trained_rotations
    fixed, untied = circuit.rotation_angles(np.zeros(circuit.n_parameters)), replace(circuit, ties=None)
    free = fixed.astype(object)
    free[trained] = list(ParameterVector("z", len(trained)))  # Qiskit orders parameters by name, so these come last.

    def values(inputs: np.ndarray) -> np.ndarray:
        of_rows, of_encoder = np.hsplit(inputs, [-len(trained)])
        return np.hstack([prepared.values(of_rows), of_encoder.real])

    def final(inputs: np.ndarray) -> np.ndarray:
        of_rows, of_encoder = np.hsplit(inputs, [-len(trained)])
        states, angles, parts = prepared.states(of_rows), fixed.copy(), []
        changes = 1 + np.flatnonzero((of_encoder[1:] != of_encoder[:-1]).any(axis=1))
        for start, end in pairwise([0, *changes, len(inputs)]):  # Rows with the same encoder go through it together.
            angles[trained] = of_encoder[start].real
            parts.append(untied.apply(angles, states[start:end]))
        return np.vstack(parts)

    def exact(inputs: np.ndarray) -> np.ndarray:
        return np.square(np.abs(final(inputs))) @ circuit.trash_observable

    whole = prepared.circuit.compose(qiskit_circuit(circuit, free.tolist()))
    return DeviceProgram(whole, _trash_zeros(circuit), prepared.inputs, values, final, exact, np.empty((0, 0)))


def _preparation(encoding: Encoding) -> Preparation:
    n = encoding.n_qubits
    if isinstance(encoding, CircuitEncoding):
        circuit, features = QuantumCircuit(n), ParameterVector("x", encoding.n_features)
        for name, qubits, angle in encoding.feature_map.gates:
            getattr(circuit, name)(*([] if angle is None else [evaluate(angle, features)]), *qubits)
        used = [parameter.index for parameter in circuit.parameters]
        return Preparation(circuit, encoding.angles, lambda angles: angles[:, used], encoding.feature_map.states)

    def normalised(states: np.ndarray) -> np.ndarray:
        return states / np.linalg.norm(states, axis=1, keepdims=True)

    if encoding.is_real:
        circuit, values = preparation.preparation_circuit(n), preparation.preparation_angles
    else:
        circuit, values = preparation.complex_preparation_circuit(n), preparation.complex_preparation_angles
    return Preparation(circuit, encoding.states, values, normalised)


def _trash_zeros(circuit: GateList) -> Observable:
    """Return the sum of (1 + Z) / 2 over the trash, which is Qiskit's last qubits."""
    n = circuit.n_qubits
    weights = np.zeros((1, 2**n))
    weights[0, 2 ** np.arange(n - circuit.trash_qubits, n)] = 0.5
    return Observable(np.full((1, n), 3), weights, circuit.trash_qubits / 2)
