"""Noisy circuits, simulated exactly for many parameter values at once.

A state is its 4^n Pauli expectations, and a gate followed by its error is a sparse real matrix. The errors are
those of Aer's model of the device, or the user's. Fixed gates are fused; a transpiled circuit's only free gates
are RZ. Read backwards with transposed matrices, the same circuit turns a measurement
into the operator that it amounts to at the start.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.quantum_info import PTM
from qiskit.transpiler import Target

from qsift.circuits.paulis import product
from qsift.errors import QsiftError
from qsift.kernels.maps.angles import evaluate
from qsift.kernels.maps.conversion import from_qiskit
from qsift.kernels.solvers.compiled import entry, keep_machine_code

#: Rows that go through the circuit side by side, in the processor's vector registers.
_LANES = 32
#: Matrix entries that single precision cannot tell from zero.
_TINY = 1e-8
#: The Pauli strings on two qubits, and their order once the qubits are exchanged.
_STRINGS = 16
_SWAPPED = np.arange(_STRINGS).reshape(4, 4).T.ravel()


class Noise:
    """The gate and readout errors of a ``NoiseModel``, or those that Aer derives from a target's calibration."""

    def __init__(self, target: Target, model: Any = None) -> None:
        from qiskit_aer import AerSimulator

        from qsift.backends.aer.channels import errors_of

        errors, readout = errors_of(target, model)
        circuits = {}
        for name in set(target) - {"delay"}:
            for on in target[name]:
                # An RZ and a measurement are applied elsewhere, so their matrix is that of their error alone.
                circuit = QuantumCircuit(len(on))
                if name not in ("rz", "measure"):
                    circuit.append(target.operation_from_name(name), circuit.qubits)
                if (name, on) in errors:
                    circuit.append(errors[name, on], circuit.qubits)
                if circuit.data:
                    circuit.save_superop()
                    circuits[name, on] = circuit
        result = AerSimulator(method="superop").run(list(circuits.values())).result()
        self._matrices = {key: PTM(result.data(at)["superop"]).data.real for at, key in enumerate(circuits)}
        #: For each qubit, the probability of reading the row when the state is the column.
        self.readout = [matrix @ self._flips_before_reading(qubit) for qubit, matrix in enumerate(readout)]

    def matrix(self, gate: CircuitInstruction, qubits: tuple[int, ...]) -> np.ndarray:
        """Return the transfer matrix of a gate without free parameters, followed by its error."""
        if gate.name == "rz":
            cos, sin = np.cos(float(gate.params[0])), np.sin(float(gate.params[0]))
            turn = np.array([[1, 0, 0, 0], [0, cos, -sin, 0], [0, sin, cos, 0], [0, 0, 0, 1]])
            error = self.after_rz(qubits)
            return turn if error is None else error @ turn
        return self._matrices[gate.name, qubits]

    def after_rz(self, qubits: tuple[int, ...]) -> np.ndarray | None:
        """Return the transfer matrix of an RZ's error. IBM's devices have none."""
        return self._matrices.get(("rz", qubits))

    def _flips_before_reading(self, qubit: int) -> np.ndarray:
        """Return a quantum error on the measurement as the probabilities of 0 and 1 after it, given each before."""
        if ("measure", (qubit,)) not in self._matrices:
            return np.eye(2)
        shift, from_x, from_y, scale = self._matrices["measure", (qubit,)][3]
        if max(abs(from_x), abs(from_y)) > _TINY:
            raise QsiftError(
                "backend.noise.model: its error on measure turns the measured axis, which is not simulated. "
                "Use Pauli errors, damping or a ReadoutError there."
            )
        z = np.array([shift + scale, shift - scale])
        return np.array([1 + z, 1 - z]) / 2

    def all_zeros(self) -> np.ndarray:
        """Return the operator whose expectation is the probability of reading 0 on every qubit."""
        return product([[(zero + one) / 2, 0, 0, (zero - one) / 2] for (zero, one), _ in self.readout])


@dataclass
class _Step:
    """A fixed matrix on one or two qubits, or an RZ whose angle is a free expression."""

    qubits: tuple[int, ...]
    matrix: Any
    angle: Any = None


@dataclass(frozen=True, eq=False)
class Evolution:
    """A compiled circuit, as plain arrays."""

    start: np.ndarray
    #: For each step: its qubits (the second is -1 if there is one), and its angle's number (-1 if fixed).
    steps: np.ndarray
    #: A step's row r adds up ``values[e]`` times the entry ``offsets[e]`` away, for e in ``bounds[step, r : r + 2]``.
    bounds: np.ndarray
    offsets: np.ndarray
    values: np.ndarray
    #: Expressions in the parameters, as in `qsift.kernels.maps.angles`, and the columns that they draw on.
    angles: list[Any]
    columns: list[int]
    sign: int

    @classmethod
    def of(
        cls,
        circuit: QuantumCircuit,
        gates: Iterable[CircuitInstruction],
        noise: Noise,
        measuring: np.ndarray | None = None,
    ) -> Self:
        """Compile some of a transpiled circuit's gates: forwards from |0...0>, or backwards from ``measuring``."""
        steps = _fused(circuit, gates, noise)
        if measuring is not None:
            steps = [_Step(s.qubits, s.matrix.T if s.angle is None else None, s.angle) for s in reversed(steps)]
        turns, numbers = QuantumCircuit(1), dict[str, int]()
        table, bounds, offsets, values, filled = [], [], [np.empty(0, int)], [np.empty(0)], 0
        for step in steps:
            number, matrix = -1, step.matrix
            if step.angle is not None:
                number, matrix = numbers.setdefault(str(step.angle), len(numbers)), np.zeros((4, 4))
                if number == len(turns):
                    turns.rz(step.angle, 0)
            first, second = (*step.qubits, -1)[:2]
            on_second, on_first = np.divmod(np.arange(_STRINGS), 4)
            place = on_first * 4**first + on_second * 4 ** max(second, 0)
            rows, columns = np.nonzero(np.abs(matrix) > _TINY)
            table.append((first, second, number))
            bounds.append(filled + rows.searchsorted(np.arange(_STRINGS + 1)))
            offsets.append(place[columns] - place[rows])
            values.append(matrix[rows, columns])
            filled += len(rows)
        position = {parameter: column for column, parameter in enumerate(circuit.parameters)}
        return cls(
            (product([[1, 0, 0, 1]] * circuit.num_qubits) if measuring is None else measuring).astype(np.float32),
            np.array(table, np.int64).reshape(-1, 3),
            np.array(bounds, np.int64).reshape(-1, _STRINGS + 1),
            np.concatenate(offsets),
            np.concatenate(values).astype(np.float32),
            [angle for _, _, angle in from_qiskit(turns).gates],
            [position[parameter] for parameter in turns.parameters],
            1 if measuring is None else -1,
        )

    def __call__(self, parameters: np.ndarray) -> np.ndarray:
        """Return rows x 4^n float32 values for rows of all the circuit's parameters."""
        keep_machine_code()
        rows, size = len(parameters), len(self.start)
        angles, features = np.zeros((len(self.angles), ceil(rows / _LANES) * _LANES)), parameters.T[self.columns]
        for number, angle in enumerate(self.angles):
            angles[number, :rows] = self.sign * evaluate(angle, features)
        angles = (angles - 2 * np.pi * np.rint(angles / (2 * np.pi))).astype(np.float32)
        result, scratch = np.empty((rows, size), np.float32), np.empty((2, size, _LANES), np.float32)
        tables = (self.steps, self.bounds, self.offsets, self.values)
        _evolve(self.start, *tables, np.cos(angles), np.sin(angles), scratch, result)
        return result


def _fused(circuit: QuantumCircuit, gates: Iterable[CircuitInstruction], noise: Noise) -> list[_Step]:
    steps: dict[int, _Step] = {}
    latest: dict[int, int] = {}  # the last step on each qubit, while that is a fixed one
    numbers = count()
    for gate in (gate for gate in gates if gate.name not in ("barrier", "measure")):
        number = next(numbers)
        qubits = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
        if gate.is_parameterized():
            steps[number] = _Step(qubits, None, gate.params[0])
            latest.pop(qubits[0], None)
            if (error := noise.after_rz(qubits)) is not None:
                latest[qubits[0]] = next(numbers)
                steps[latest[qubits[0]]] = _Step(qubits, error)
            continue
        matrix, before = noise.matrix(gate, qubits), {latest.get(qubit, -1) for qubit in qubits}
        if len(before) == 1 and -1 not in before:
            step = steps[before.pop()]
            step.matrix = _widened(matrix, qubits, step.qubits) @ step.matrix
            continue
        for earlier in sorted(before - {-1}):
            if len(steps[earlier].qubits) == 1:
                step = steps.pop(earlier)
                matrix = matrix @ _widened(step.matrix, step.qubits, qubits)
        steps[number] = _Step(qubits, matrix)
        latest |= dict.fromkeys(qubits, number)
    return list(steps.values())


def _widened(matrix: np.ndarray, on: Sequence[int], to: Sequence[int]) -> np.ndarray:
    """Return a matrix on the qubits ``on`` as one on ``to``, which holds them."""
    if len(on) < len(to):
        matrix = np.kron(np.eye(4), matrix)
    return matrix if on[0] == to[0] else matrix[np.ix_(_SWAPPED, _SWAPPED)]


@entry
def _evolve(
    start: Any, steps: Any, bounds: Any, offsets: Any, values: Any, cos: Any, sin: Any, scratch: Any, result: Any
) -> None:
    """Fill ``result``. In a string's index, qubit j has bits 2j and 2j + 1: 0, 1, 2, 3 for I, X, Y, Z."""
    size = len(start)
    for first_row in range(0, len(result), _LANES):
        state, spare = scratch[0], scratch[1]
        for i in range(size):
            for lane in range(_LANES):
                state[i, lane] = start[i]
        for step in range(len(steps)):
            low, high, number = 2 * steps[step, 0], 2 * steps[step, 1], steps[step, 2]
            if number >= 0:  # An RZ turns each string with X on its qubit towards the same one with Y.
                c, s = cos[number, first_row:], sin[number, first_row:]
                for rest in range(size // 4):
                    i = (rest >> low << (low + 2)) + (rest & ((1 << low) - 1)) + (1 << low)
                    x, y = state[i], state[i + (1 << low)]
                    for lane in range(len(x)):
                        x[lane], y[lane] = c[lane] * x[lane] - s[lane] * y[lane], s[lane] * x[lane] + c[lane] * y[lane]
                continue
            for i in range(size):
                row, total = (i >> low & 3) + (4 * (i >> high & 3) if high >= 0 else 0), spare[i]
                for lane in range(_LANES):
                    total[lane] = 0
                for e in range(bounds[step, row], bounds[step, row + 1]):
                    value, source = values[e], state[i + offsets[e]]
                    for lane in range(len(total)):
                        total[lane] += value * source[lane]
            state, spare = spare, state
        for lane in range(min(_LANES, len(result) - first_row)):
            for i in range(size):
                result[first_row + lane, i] = state[i, lane]
