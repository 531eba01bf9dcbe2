"""A trained encoder as a Qibo circuit, a Qiskit circuit or OpenQASM, and its decoder.

In every export, qubits 0 to ``trash_qubits - 1`` are the trash in Qibo's numbering, where qubit 0 is the most
significant bit of an amplitude's index. Qiskit counts from the least significant bit, so there and in OpenQASM
qubit j becomes qubit n - 1 - j. All three then have the same matrix and take ``scorer.states(X)`` as it is.
They hold the gate list's RX, RY, RZ, CNOT and CZ gates, into which any other gate of an ansatz was decomposed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from qsift.autoencoder.circuit import ROTATIONS

if TYPE_CHECKING:
    from qibo import Circuit
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp

    from qsift.autoencoder.scorer import AutoencoderScorer
    from qsift.circuits.programs import DeviceProgram


def bound_gates(scorer: AutoencoderScorer) -> Iterator[tuple[str, tuple[int, ...], list[float]]]:
    """Yield each gate's name, its qubits in Qibo's numbering, and its angle in a list if it has one."""
    angles = iter(scorer.circuit.rotation_angles(scorer.parameters).tolist())
    for name, qubits in scorer.circuit.gates:
        yield name, qubits, [next(angles)] if name in ROTATIONS else []


def to_qibo(scorer: AutoencoderScorer) -> Circuit:
    """Return the encoder with its trained angles. Its first qubits are the trash."""
    from qibo import Circuit, gates

    kinds = {"rx": gates.RX, "ry": gates.RY, "rz": gates.RZ, "cx": gates.CNOT, "cz": gates.CZ}
    circuit = Circuit(scorer.n_qubits)
    circuit.add(kinds[name](*qubits, *angle) for name, qubits, angle in bound_gates(scorer))
    return circuit


def to_qiskit(scorer: AutoencoderScorer) -> QuantumCircuit:
    """Return the encoder with its trained angles. Its last qubits are the trash."""
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(scorer.n_qubits, name=f"{scorer.ansatz}_encoder")
    for name, qubits, angle in bound_gates(scorer):
        getattr(circuit, name)(*angle, *(scorer.n_qubits - 1 - qubit for qubit in qubits))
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
    return encoding.decode(rows, decoded.real[:, : encoding.width] * lengths)


def device_program(scorer: AutoencoderScorer) -> DeviceProgram:
    """Return state preparation and the encoder as one circuit, and the score as its observable."""
    from qsift.circuits.preparation import preparation_angles, preparation_circuit
    from qsift.circuits.programs import DeviceProgram, Observable

    n, encoder = scorer.n_qubits, to_qiskit(scorer)
    trash = qiskit_trash_qubits(scorer)
    weights = np.zeros((1, 2**n))
    weights[0, 2 ** np.array(trash)] = 0.5
    matrix = scorer.score_matrix(2**n)

    def final(states: np.ndarray) -> np.ndarray:
        return states @ scorer.unitary / np.linalg.norm(states, axis=1, keepdims=True)

    def exact(states: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", states @ matrix, states) / np.einsum("ij,ij->i", states, states)

    circuit = preparation_circuit(n).compose(encoder)
    observable = Observable(np.full((1, n), 3), weights, len(trash) / 2)
    return DeviceProgram(
        circuit, observable, scorer.states, preparation_angles, final, exact, np.linalg.eigh(matrix)[1].T
    )
