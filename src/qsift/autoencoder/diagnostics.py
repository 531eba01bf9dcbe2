"""Looking into a model: its loss and gradient anywhere, the gradient's variance, and a check of its scores."""

from typing import Any

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.export import qiskit_observable
from qsift.autoencoder.moments import principal_states, real_form, watched_states
from qsift.autoencoder.scorer import AutoencoderScorer

#: The amplitudes that go through the compiled program at once. It keeps a copy of them for every block.
_PART_AMPLITUDES = 2**14


def loss_and_gradient(circuit: GateList, states: np.ndarray, parameters: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the sum of the states' losses and its gradient, in double precision."""
    from qsift.autoencoder.backprop import compiled

    program = compiled(circuit, np.iscomplexobj(states), np.float64)
    width = min(program.size, _PART_AMPLITUDES // program.size)
    columns = np.pad(real_form(states).T, [(0, 0), (0, -len(states) % width)])  # so that one shape is compiled
    parts = np.hsplit(columns, columns.shape[1] // width)
    losses, gradients = zip(*(program.loss_and_gradient(parameters, part) for part in parts), strict=True)
    return sum(losses), np.sum(gradients, axis=0)


def gradient_variance(scorer: AutoencoderScorer, rows: np.ndarray, starts: int, rng: np.random.Generator) -> np.ndarray:
    """Return, for each parameter, the variance of the mean loss's slope over parameters drawn from 0 to 2 pi."""
    states = watched_states(principal_states(rows, scorer.encoding))
    draws = rng.uniform(0, 2 * np.pi, (starts, scorer.circuit.n_parameters))
    return np.var([loss_and_gradient(scorer.circuit, states, drawn)[1] for drawn in draws], axis=0, ddof=1)


def library_scores(scorer: AutoencoderScorer, ansatz: Any, rows: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the name of the ansatz's library, and the scores that its own simulator gives with its own gates."""
    from qibo import Circuit
    from qibo.backends import NumpyBackend
    from qiskit.quantum_info import Statevector

    from qsift.autoencoder.ansatz import build
    from qsift.autoencoder.qibo_circuits import with_parameters

    original = build(ansatz, scorer.n_qubits, scorer.layers, scorer.trash_qubits)
    states = scorer.states(rows).astype(complex)
    if not isinstance(original, Circuit):
        bound, observable = original.assign_parameters(scorer.parameters), qiskit_observable(scorer)
        scores = [Statevector(state).evolve(bound).expectation_value(observable).real for state in states]
        return "Qiskit's simulator", np.array(scores)
    bound, backend = with_parameters(original, scorer.parameters), NumpyBackend()
    results = (backend.execute_circuit(bound, state) for state in states)
    scores = [sum(result.probabilities([qubit])[0] for qubit in range(scorer.trash_qubits)) for result in results]
    return "Qibo's simulator", np.array(scores)
