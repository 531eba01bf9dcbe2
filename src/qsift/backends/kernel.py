"""The fidelity kernel as a device estimates it, and the search's evaluator for such a kernel.

The compute-uncompute circuit runs U(x), a barrier, and the inverse of U(z); K(x, z) is the probability of reading
all zeros. The barrier keeps the transpiler from merging the halves, so under any gate-level noise the first half
gives a state rho_x, the second half and the readout give an operator E_z, and K(x, z) = Tr(E_z rho_x). A kernel
of N rows then takes 2N simulations instead of N^2.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any, Protocol, Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qsift.backends.aer.density import Evolution, Noise
from qsift.backends.chips import Patch
from qsift.kernels.gram import fit_gram
from qsift.kernels.maps.conversion import to_qiskit
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.observable import fidelities
from qsift.selection.evaluators import FoldEvaluator
from qsift.selection.problem import Fold, Problem

#: The states that are simulated at once take 32 MB.
_VALUES_AT_ONCE = 2**23


def overlap_circuit(feature_map: FeatureMap, patch: Patch, level: int) -> QuantumCircuit:
    """Return the transpiled circuit. It takes x and then z, and reads the patch's qubit j into bit j."""
    from qiskit_machine_learning.state_fidelities import ComputeUncompute

    circuit = to_qiskit(feature_map)
    first, second = (circuit.assign_parameters(ParameterVector(name, circuit.num_parameters)) for name in "xz")
    first.barrier(label="halfway")
    unused: Any = None  # Only the circuit is wanted, and no sampler runs it here.
    overlap = ComputeUncompute(unused, pass_manager=patch.transpiler(level)).create_fidelity_circuit(first, second)
    overlap.remove_final_measurements()
    overlap.measure_all()
    return overlap


class Probabilities(Protocol):
    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return K(x, z) for each row x of ``left`` and each row z of ``right``."""


@dataclass(frozen=True, eq=False)
class IdealKernel:
    """The kernel of a device without errors."""

    feature_map: FeatureMap

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return fidelities(self.feature_map.states(left), self.feature_map.states(right))


@dataclass(frozen=True, eq=False)
class NoisyKernel:
    """The probabilities of `overlap_circuit` under a device's gate and readout errors, without shot noise."""

    states: Evolution
    effects: Evolution

    @classmethod
    def of(cls, overlap: QuantumCircuit, patch: Patch) -> Self:
        noise = Noise(patch.target, patch.noise_model)
        middle = next(at for at, gate in enumerate(overlap.data) if gate.label == "halfway")
        return cls(
            Evolution.of(overlap, overlap.data[:middle], noise),
            Evolution.of(overlap, overlap.data[middle:], noise, measuring=noise.all_zeros()),
        )

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        effects = self.effects(np.hstack([right, right]))
        parts = np.array_split(np.hstack([left, left]), ceil(len(left) * effects.shape[1] / _VALUES_AT_ONCE))
        return np.vstack([self.states(part) @ effects.T for part in parts], dtype=float)


def sampled(probabilities: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """Return the share of ``shots`` that read all zeros, independently for each circuit."""
    return rng.binomial(shots, np.clip(probabilities, 0, 1)) / shots


def repair(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive semidefinite matrix nearest to a measured one, and a basis of the directions it keeps.

    K(x, z) and K(z, x) are different circuits, and are averaged. The diagonal stays as measured: under noise
    a state's overlap with itself is below 1.
    """
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    kept = vectors[:, values > 0]
    root = kept * np.sqrt(values[values > 0])
    return root @ root.T, kept


class MeasuredEvaluator(FoldEvaluator):
    """Fits on a repaired kernel. ``kernels`` has one for each set size.

    With ``shots``, they give probabilities and the shots are drawn here, from a seed that depends on the candidate
    alone. Without, they give measurements.
    """

    def __init__(
        self, problem: Problem, kernels: Mapping[int, Probabilities], shots: int | None = None, seed: int = 0
    ) -> None:
        super().__init__(problem)
        self.kernels, self.shots, self.seed = kernels, shots, seed

    def decide(self, fold: Fold, train: np.ndarray, validation: np.ndarray) -> np.ndarray | float:
        gram, across = np.split(self.kernels[train.shape[1]](np.vstack([train, validation]), train), [len(train)])
        rng = np.random.default_rng([self.seed, zlib.crc32(train.tobytes())])
        gram, kept = repair(sampled(gram, self.shots, rng) if self.shots else gram)
        support, beta, intercept = fit_gram(gram, self.problem.bound(fold), self.problem.loss)
        # New rows lose the directions that the repair took from the training rows, or the two would not match.
        weights = kept @ (beta @ kept[support])
        scores = across @ weights + intercept
        if self.shots:  # A weighted sum of many independent counts is normal, and one draw stands for them all.
            variances = (across - across * across) @ weights**2 / self.shots
            scores += rng.normal(size=len(scores)) * np.sqrt(np.maximum(variances, 0))
        return np.round(scores, 8)
