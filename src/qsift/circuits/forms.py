"""One circuit, as each library takes it."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from qibo import Circuit
    from qiskit import QuantumCircuit


class Circuits(NamedTuple):
    """One circuit in three forms. A feature map has free parameters, and so no Qibo form."""

    qibo: "Circuit | None"
    qiskit: "QuantumCircuit"
    qasm: str
