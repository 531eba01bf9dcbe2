"""The five gates into which every encoder circuit is decomposed."""

from typing import NamedTuple

ROTATIONS = ("rx", "ry", "rz")
ENTANGLERS = ("cx", "cz")


class Gate(NamedTuple):
    """A gate by its OpenQASM name. Each rotation takes the next angle; a control comes before its target."""

    name: str
    qubits: tuple[int, ...]
