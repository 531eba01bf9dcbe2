"""Finite shots on a simulated device, ideal or with noise."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock

import numpy as np
import qiskit
from qiskit import transpile

from qsift.backends.aer.density import Evolution, Noise
from qsift.backends.aer.own_noise import NoisyQubits
from qsift.backends.chips import Chip
from qsift.backends.readings import MITIGATED, NOISY, Readings, readout_inverses
from qsift.circuits.paulis import on_each_qubit, strings_in, subsets, walsh
from qsift.circuits.programs import MAX_DENSE_QUBITS, DeviceProgram
from qsift.errors import QsiftError
from qsift.kernels.export import bloch_program
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.maps.layers import TO_Z
from qsift.selection.evaluators import Evaluator, EvaluatorFactory
from qsift.selection.problem import Problem
from qsift.selection.projected import ProjectedEvaluator
from qsift.streams import Stream

#: The shots that measure each qubit's readout errors.
CALIBRATION_SHOTS = 8192
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Simulator:
    """Computes each circuit's outcome probabilities exactly, and then draws its shots from them."""

    chip: Chip | NoisyQubits | None
    shots: int
    optimization_level: int = 2
    mitigate: bool = True
    seed: int = 0
    progress: Callable[[int, int], None] = lambda done, total: None

    @property
    def noisy(self) -> bool:
        return self.chip is not None

    def check(self, qubits: int) -> None:
        """Raise unless a circuit of this width can run."""
        if self.chip and qubits > MAX_DENSE_QUBITS:
            raise QsiftError(
                f"backend: noise is simulated on at most {MAX_DENSE_QUBITS} qubits, and the circuit has "
                f"{qubits}. Use fewer features or smaller images, or shot noise alone."
            )
        if self.chip:
            self.chip.patch(qubits)

    def read(self, program: DeviceProgram, inputs: np.ndarray) -> Readings:
        """Return the scores of rows of inputs."""
        return self._reader(program, Stream.SHOTS.of(self.seed))(inputs)

    def meter(self, program: DeviceProgram, calls: Sequence[int]) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from inputs to scores, mitigated if any are, that draws new shots in each call."""
        (rng,) = Stream.SHOTS.of(self.seed).spawn(1)  # so that training does not share its shots with scoring
        read = replace(self, progress=lambda done, total: None)._reader(program, rng)
        return lambda inputs: list(read(inputs).scores.values())[-1]

    def _reader(self, program: DeviceProgram, rng: np.random.Generator) -> Callable[..., Readings]:
        """Transpile and compile the program once, and return what reads inputs with it, by ``rng`` or by another."""
        n, observable = program.circuit.num_qubits, program.observable
        self.check(n)
        qubits: tuple[int, ...] = ()
        warning = None
        payoffs = {NOISY: walsh(observable.weights)}  # what each outcome in each basis adds to the score
        if program.of_bloch:  # or else to each qubit's expectation
            payoffs = {NOISY: 1.0 - 2 * subsets(n).T}
        if self.chip:
            patch = self.chip.patch(n)
            circuit = patch.transpiler(self.optimization_level).run(program.circuit)
            qubits, warning = patch.qubits, patch.noise_warning(circuit)
            noise = Noise(patch.target, patch.noise_model)
            places = circuit.layout.final_index_layout() if circuit.layout else list(range(n))
            readout = [noise.readout[place] for place in places]
            evolution, strings = Evolution.of(circuit, circuit.data, noise), strings_in(observable.bases, places)
            if self.mitigate:
                inverses = _calibrated(readout, rng)
                payoffs[MITIGATED] = on_each_qubit([inverse.T for inverse in inverses], payoffs[NOISY])

            def probabilities(part: np.ndarray) -> np.ndarray:
                return on_each_qubit(readout, walsh(evolution(program.values(part))[:, strings].astype(float)))
        else:
            circuit = transpile(
                program.circuit, basis_gates=["h", "p", "rx", "ry", "rz", "cx", "cz"], optimization_level=0
            )

            def probabilities(part: np.ndarray) -> np.ndarray:
                return _ideal_probabilities(program.states(part), observable.bases)

        def score(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
            if program.of_bloch:
                return program.of_bloch((counts @ values.T).reshape(len(counts), -1) / self.shots)
            return observable.constant + np.tensordot(counts, values, 2) / self.shots

        def read(inputs: np.ndarray, rng: np.random.Generator = rng) -> Readings:
            parts: dict[str, list[np.ndarray]] = {name: [] for name in payoffs}
            for at in range(0, len(inputs), _ROWS_AT_ONCE):
                rows = slice(at, at + _ROWS_AT_ONCE)
                chances = np.maximum(probabilities(inputs[rows]), 0)
                counts = rng.multinomial(self.shots, chances / chances.sum(axis=-1, keepdims=True))
                for name, values in payoffs.items():
                    parts[name].append(score(counts, values))
                self.progress(min(at + _ROWS_AT_ONCE, len(inputs)), len(inputs))
            scores = {name: np.concatenate(values or [np.empty(0)]) for name, values in parts.items()}
            return Readings(scores, circuit, qubits, warning)

        return read

    def search(self, projected: bool = False) -> EvaluatorFactory:
        """Return what makes a QFIS search run on this device. Only a ``projected`` one mitigates readout errors."""
        from qsift.backends.kernel import IdealKernel, MeasuredEvaluator, NoisyKernel, Probabilities, overlap_circuit

        kernels: dict[str, Probabilities] = {}
        readers: dict[str, Callable[..., Readings]] = {}
        quiet, lock = replace(self, progress=lambda done, total: None), Lock()

        def kernel(feature_map: FeatureMap) -> Probabilities:
            if self.chip is None:
                return IdealKernel(feature_map)
            if repr(feature_map) not in kernels:
                patch = self.chip.patch(feature_map.qubits)
                overlap = overlap_circuit(feature_map, patch, self.optimization_level)
                kernels[repr(feature_map)] = NoisyKernel.of(overlap, patch)
            return kernels[repr(feature_map)]

        def reader(feature_map: FeatureMap) -> Callable[..., Readings]:
            if repr(feature_map) not in readers:
                readers[repr(feature_map)] = quiet._reader(bloch_program(feature_map), Stream.SHOTS.of(self.seed))
            return readers[repr(feature_map)]

        def build(problem: Problem) -> Evaluator:
            with lock:  # The settings that are tried share their kernels, and are built in threads.
                if problem.gamma is not None:
                    of_size = {size: reader(feature_map) for size, feature_map in problem.maps.items()}
                    return ProjectedEvaluator(problem, partial(_measured_bloch, of_size, self.seed))
                by_size = {size: kernel(feature_map) for size, feature_map in problem.maps.items()}
            return MeasuredEvaluator(problem, by_size, self.shots, self.seed)

        mitigation = ["mitigated"] if projected and self.mitigate else []
        device = self.chip and (self.chip.name, self.chip.calibrated, self.optimization_level, qiskit.__version__)
        return EvaluatorFactory(repr(("aer", device, self.shots, self.seed, *mitigation)), build, noisy=True)


def _measured_bloch(
    readers: Mapping[int, Callable[..., Readings]], seed: int, feature_map: FeatureMap, angles: np.ndarray
) -> np.ndarray:
    """Return Bloch vectors, mitigated if any are. Their shots depend on the seed and the candidate alone."""
    rng = np.random.default_rng([seed, zlib.crc32(angles.tobytes())])
    return list(readers[feature_map.features](angles, rng).scores.values())[-1]


def _calibrated(readout: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Measure the readout errors with finite shots too, as a real device has to."""
    ones = rng.binomial(CALIBRATION_SHOTS, [matrix[1] for matrix in readout]) / CALIBRATION_SHOTS
    return readout_inverses(*ones.T)


def _ideal_probabilities(states: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """Return rows x bases x outcomes."""
    turns = ([TO_Z["r" + "ixyz"[axis]] for axis in basis] for basis in bases)
    return np.stack([np.abs(on_each_qubit(matrices, states)) ** 2 for matrices in turns], axis=1)
