"""A trained encoder as a Qibo circuit, a Qiskit circuit or OpenQASM, and its decoder.

In every export, qubits 0 to ``trash_qubits - 1`` are the trash in Qibo's numbering, where qubit 0 is the most
significant bit of an amplitude's index. Qiskit counts from the least significant bit, so there and in OpenQASM
qubit j becomes qubit n - 1 - j. All three then have the same matrix and take ``scorer.states(X)`` as it is.
They hold the gate list's RX, RY, RZ, CNOT and CZ gates, into which any other gate of an ansatz was decomposed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.gates import ROTATIONS

if TYPE_CHECKING:
    from qibo import Circuit
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

    from qsift.autoencoder.scorer import AutoencoderScorer


def bound_gates(scorer: AutoencoderScorer) -> Iterator[tuple[str, tuple[int, ...], list[float]]]:
    """Return each gate's name, its qubits in Qibo's numbering, and its angle in a list if it has one."""
    return _with_angles(scorer.circuit, scorer.circuit.rotation_angles(scorer.parameters).tolist())


def _with_angles(circuit: GateList, angles: Sequence[Any]) -> Iterator[tuple[str, tuple[int, ...], list[Any]]]:
    remaining = iter(angles)
    for name, qubits in circuit.gates:
        yield name, qubits, [next(remaining)] if name in ROTATIONS else []


def to_qibo(scorer: AutoencoderScorer) -> Circuit:
    """Return the encoder with its trained angles. Its first qubits are the trash."""
    from qibo import Circuit, gates

    kinds = {"rx": gates.RX, "ry": gates.RY, "rz": gates.RZ, "cx": gates.CNOT, "cz": gates.CZ}
    circuit = Circuit(scorer.n_qubits)
    circuit.add(kinds[name](*qubits, *angle) for name, qubits, angle in bound_gates(scorer))
    return circuit


def to_qiskit(scorer: AutoencoderScorer) -> QuantumCircuit:
    """Return the encoder with its trained angles. Its last qubits are the trash."""
    circuit = qiskit_circuit(scorer.circuit, scorer.circuit.rotation_angles(scorer.parameters).tolist())
    circuit.name = f"{scorer.ansatz}_encoder"
    return circuit


def qiskit_circuit(gates: GateList, angles: Sequence[Any]) -> QuantumCircuit:
    """Return the gates with a number or a Qiskit parameter for each rotation."""
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(gates.n_qubits)
    for name, qubits, angle in _with_angles(gates, angles):
        getattr(circuit, name)(*angle, *(gates.n_qubits - 1 - qubit for qubit in qubits))
    return circuit


def qiskit_trash_qubits(scorer: AutoencoderScorer) -> list[int]:
    """Return the trash qubits of ``to_qiskit`` and ``to_qasm``."""
    return list(range(scorer.n_qubits - scorer.trash_qubits, scorer.n_qubits))


def qiskit_observable(scorer: AutoencoderScorer) -> SparsePauliOp:
    """Return the sum over trash qubits of (1 + Z) / 2, whose expectation after ``to_qiskit`` is the score."""
    from qiskit.quantum_info import SparsePauliOp

    terms = [("Z", [qubit], 0.5) for qubit in qiskit_trash_qubits(scorer)]
    return SparsePauliOp.from_sparse_list([("", [], scorer.trash_qubits / 2), *terms], scorer.n_qubits)


def to_qasm(scorer: AutoencoderScorer) -> str:
    """Return ``to_qiskit`` as OpenQASM 2, with angles in full precision. It needs no quantum library."""
    trash = ", ".join(f"q[{qubit}]" for qubit in qiskit_trash_qubits(scorer))
    lines = [
        "OPENQASM 2.0;",
        'include "qelib1.inc";',
        "// q[0] is the least significant bit of an amplitude's index.",
        f"// The anomaly score is the mean number of zeros read on {trash}.",
        f"qreg q[{scorer.n_qubits}];",
    ]
    for name, qubits, angle in bound_gates(scorer):
        argument = f"({np.format_float_positional(angle[0], trim='0')})" if angle else ""
        lines.append(f"{name}{argument} {','.join(f'q[{scorer.n_qubits - 1 - qubit}]' for qubit in qubits)};")
    return "\n".join(lines) + "\n"


def reconstruct(scorer: AutoencoderScorer, X: np.ndarray) -> np.ndarray:
    """Return the rows as the decoder gives them back, in their own units.

    The state is encoded, the part of it whose trash qubits all read 1 is kept, and the inverse circuit is applied.
    What the trash carried is lost, so an anomaly comes back fainter and more like the normal rows.
    """
    encoding = scorer.encoding
    decoded = scorer.filtered(scorer.states(X), scorer.circuit.trash_observable == 0)
    rows = np.asarray(X)
    lengths = np.linalg.norm(encoding.mix(encoding.values(rows)), axis=1, keepdims=True)
    amplitudes = decoded.real if encoding.is_real else decoded
    return encoding.decode(rows, amplitudes[:, : encoding.width] * lengths)
