"""The size of a job's request. The client builds the mitigation's circuits itself, and they can take megabytes."""

import json
from math import ceil
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime import EstimatorOptions
from qiskit_ibm_runtime.executor_estimator.prepare import prepare
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_to_2_0

from qsift.backends.ibm.cost import FILL, MAX_JOB_BYTES
from qsift.errors import QsiftError

#: A double that does not compress, written in base 64, with a little for the framing.
_VALUE_BYTES = 12
#: Circuits take at most this share of a request. The rest is for rows.
_CIRCUIT_SHARE = 0.9


def basis_bytes(circuit: QuantumCircuit, operator: SparsePauliOp, options: dict[str, Any], backend: Any) -> int:
    """Return the size of the Estimator's request for one basis and one row. It is built, and not sent."""
    row = np.zeros((1, circuit.num_parameters))
    program, executor_options = prepare([(circuit, operator, row)], EstimatorOptions(**options), backend=backend)
    return len(json.dumps(quantum_program_to_2_0(program, executor_options).model_dump(mode="json")))


def row_bytes(circuits: int, parameters: int) -> int:
    """Return what each row adds to a request."""
    return circuits * max(parameters, 1) * _VALUE_BYTES


def bases_in_a_job(size: int) -> int:
    """Return how many bases of ``size`` bytes fit in a request."""
    room = _CIRCUIT_SHARE * FILL * MAX_JOB_BYTES
    if size > room:
        raise QsiftError(
            f"backend.resilience_level: the circuits for one basis take {ceil(size / 1e6):,} MB, and a job has room "
            f"for {room / 1e6:,.0f} MB, so nothing was sent. Lower it, turn backend.twirling off, or use a shallower "
            "circuit."
        )
    return int(room / size)
