"""Times one library's quantum-kernel SVC on the candidates that qfis_candidates.py saved.

It imports nothing from qsift, so that it runs in the peer's own environment.
"""

import json
import sys
import time
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score


def qiskit_ml(qubits: int, C: float) -> Any:
    from qiskit.circuit.library import zz_feature_map
    from qiskit_machine_learning.algorithms import QSVC
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    kernel = FidelityStatevectorKernel(feature_map=zz_feature_map(qubits, reps=2), enforce_psd=False)
    return QSVC(quantum_kernel=kernel, C=C)


def squlearn(qubits: int, C: float, simulator: str) -> Any:
    from qiskit.circuit.library import zz_feature_map
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.kernel import QSVC, FidelityKernel

    circuit = QiskitEncodingCircuit(zz_feature_map(qubits, reps=2))
    return QSVC(quantum_kernel=FidelityKernel(circuit, Executor(simulator)), C=C)


def main() -> None:
    name, data = sys.argv[1], np.load(sys.argv[2])
    labels, times, kpis = data["labels"], [], []

    def decide(train: np.ndarray, labels: np.ndarray, validation: np.ndarray) -> np.ndarray:
        shape = (train.shape[1], float(data["C"]))
        model = qiskit_ml(*shape) if name == "qiskit" else squlearn(*shape, name)
        return model.fit(train, labels).decision_function(validation)

    decide(data["train"][0, :8], np.arange(8) % 2, data["validation"][0, :8])  # Imports are not timed.
    for train, validation in zip(data["train"], data["validation"], strict=True):
        started = time.perf_counter()
        kpis.append(average_precision_score(data["validation_labels"], decide(train, labels, validation)))
        times.append(time.perf_counter() - started)
    print(json.dumps({"seconds": float(np.mean(times)), "kpis": kpis}))


if __name__ == "__main__":
    main()
