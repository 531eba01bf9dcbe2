"""The peers' side of benchmarks/kernels.py. It imports nothing from qsift, so that it runs in their own environment.

python kernels_peer.py TASK PEER INPUT.npz OUTPUT.npz
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qiskit.circuit.library import zz_feature_map


def projected(peer: str, data: Any) -> Callable[[int], np.ndarray]:
    """sQUlearn's projected kernel with one of its simulators: a fit on X, and the decision values of X_test."""
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.kernel import QSVC, ProjectedQuantumKernel

    def run(rows: int) -> np.ndarray:
        circuit = QiskitEncodingCircuit(zz_feature_map(data["X"].shape[1], reps=2))
        model = QSVC(quantum_kernel=ProjectedQuantumKernel(circuit, Executor(peer), gamma=1.0))
        return model.fit(data["X"][:rows], data["y"][:rows]).decision_function(data["X_test"][:rows])

    return run


def aer_states(X: np.ndarray, states: np.ndarray) -> None:
    from qiskit_aer import AerSimulator

    circuit = zz_feature_map(X.shape[1], reps=2)
    circuit.save_statevector()
    simulator = AerSimulator(method="statevector", precision="single")
    for start in range(0, len(X), 16):
        part = X[start : start + 16]
        result = simulator.run(circuit, parameter_binds=[dict(zip(circuit.parameters, part.T, strict=True))]).result()
        states[start : start + 16] = [result.get_statevector(row).data for row in range(len(part))]


def lightning_states(X: np.ndarray, states: np.ndarray) -> None:
    import pennylane as qml

    qubits = X.shape[1]

    @qml.qnode(qml.device("lightning.qubit", wires=qubits, c_dtype=np.complex64), diff_method=None)
    def state(x: np.ndarray) -> Any:
        for _ in range(2):
            for j in range(qubits):
                qml.Hadamard(j)
                qml.RZ(2 * x[j], j)
            for j, k in zip(*np.triu_indices(qubits, 1), strict=True):
                qml.IsingZZ(2 * (np.pi - x[j]) * (np.pi - x[k]), [int(j), int(k)])
        return qml.state()

    for row, x in enumerate(X):
        states[row] = state(x)


def wide(peer: str, data: Any) -> Callable[[int], np.ndarray]:
    """Each row's state in single precision, and one Hermitian matrix product."""
    from scipy.linalg.blas import cherk

    def run(rows: int) -> np.ndarray:
        X = data["X"][:rows]
        states = np.empty((len(X), 2 ** X.shape[1]), np.complex64)
        {"aer": aer_states, "lightning": lightning_states}[peer](X, states)
        upper = np.abs(cherk(1, states.T, trans=2)) ** 2
        return upper + np.triu(upper, 1).T

    return run


def training(peer: str, data: Any) -> Callable[[int], np.ndarray]:
    """Qiskit Machine Learning's trainer on its state-vector kernel: a scale for each feature, by centred alignment."""
    from qiskit.circuit import ParameterVector
    from qiskit_machine_learning.kernels import TrainableFidelityStatevectorKernel
    from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
    from qiskit_machine_learning.utils.loss_functions import KernelLoss
    from scipy.optimize import minimize
    from sklearn.preprocessing import KernelCenterer

    class Misalignment(KernelLoss):
        def evaluate(self, parameter_values: Any, quantum_kernel: Any, data: Any, labels: Any) -> float:
            quantum_kernel.assign_training_parameters(parameter_values)
            matrices = quantum_kernel.evaluate(data), 1.0 * (labels[:, None] == labels)
            gram, target = map(KernelCenterer().fit_transform, matrices)
            return -np.vdot(gram, target) / np.linalg.norm(gram) / np.linalg.norm(target)

    def run(rows: int) -> np.ndarray:
        n = data["X"].shape[1]
        scales, x = ParameterVector("a", n), ParameterVector("z", n)
        circuit = zz_feature_map(n, reps=2).assign_parameters([np.pi + scales[j] * x[j] for j in range(n)])
        kernel = TrainableFidelityStatevectorKernel(feature_map=circuit, training_parameters=scales, enforce_psd=False)
        optimizer = partial(minimize, method="L-BFGS-B", bounds=[(0, 4)] * n, options={"maxiter": 50})
        trainer = QuantumKernelTrainer(kernel, Misalignment(), optimizer, np.ones(n))
        result = trainer.fit(data["X"][:rows] - np.pi, data["y"][:rows])
        return np.array([-result.optimal_value])

    return run


def main() -> None:
    task, peer, source, destination = sys.argv[1:]
    data = dict(np.load(source))
    run = {"projected": projected, "wide": wide, "training": training}[task](peer, data)
    run(2)  # Imports are not timed.
    started = time.perf_counter()
    values = run(len(data["X"]))
    np.savez(destination, values=values, seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main()
