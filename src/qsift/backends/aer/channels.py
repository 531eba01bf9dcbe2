"""Which error follows each gate of a target, and how each qubit is misread."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.transpiler import Target
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors
from qiskit_aer.utils import insert_noise

#: By a gate's name and qubits.
Errors = dict[tuple[str, tuple[int, ...]], Instruction]


def errors_of(target: Target, model: Any) -> tuple[Errors, list[np.ndarray]]:
    """Return the errors of a ``NoiseModel``, or without one those of the target's calibration.

    The list has a matrix for each qubit: the probability of reading the row when the state is the column.
    """
    readout = [np.eye(2)] * target.num_qubits
    if model is None:
        for (qubit,), error in basic_device_readout_errors(target=target):
            readout[qubit] = error.probabilities.T
        listed = basic_device_gate_errors(target=target)
        return {(name, tuple(on)): error.to_instruction() for name, on, error in listed if name != "measure"}, readout

    errors: Errors = {}
    for name in target:
        for on in target[name]:
            probe, operation = QuantumCircuit(target.num_qubits, 1), target.operation_from_name(name)
            probe.append(operation, on, range(operation.num_clbits))
            for inserted in insert_noise(probe, model).data[1:]:
                errors[name, on] = inserted.operation
    misreadings = [error for error in model.to_dict()["errors"] if error["type"] == "roerror"]
    everywhere = [(qubit,) for qubit in range(target.num_qubits)]
    for error in sorted(misreadings, key=lambda error: "gate_qubits" in error):  # A qubit's own error wins.
        for (qubit,) in error.get("gate_qubits", everywhere):
            if qubit < target.num_qubits:
                readout[qubit] = np.array(error["probabilities"]).T
    return errors, readout
