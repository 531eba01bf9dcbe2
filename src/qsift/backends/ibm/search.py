"""A QFIS search whose kernels are measured on an IBM device, in one job for each candidate and fold."""

from collections.abc import Callable
from functools import cache

import numpy as np

from qsift.backends.ibm.cost import Cost
from qsift.backends.ibm.hardware import Hardware
from qsift.backends.kernel import MeasuredEvaluator, Probabilities, overlap_circuit
from qsift.circuits.programs import DeviceProgram, circuit_digest
from qsift.kernels.export import bloch_program
from qsift.kernels.maps.conversion import to_qiskit
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.selection.evaluators import Evaluator, EvaluatorFactory
from qsift.selection.problem import Problem
from qsift.selection.projected import ProjectedEvaluator


def hardware_search(hardware: Hardware) -> EvaluatorFactory:
    """Return what makes a search send its kernels to the device.

    Run it on one thread, and without a journal: the ledger keeps the results, by the options that they belong to.
    """
    programs: dict[str, DeviceProgram] = {}

    def bloch_vectors(feature_map: FeatureMap, angles: np.ndarray) -> np.ndarray:
        is_first = repr(feature_map) not in programs
        if is_first:
            programs[repr(feature_map)] = bloch_program(feature_map)
        return hardware.read_step(programs[repr(feature_map)], angles, "Search fewer candidates", first=is_first)

    def build(problem: Problem) -> Evaluator:
        if problem.gamma is not None:
            return ProjectedEvaluator(problem, bloch_vectors)
        return MeasuredEvaluator(
            problem, {size: measured_kernel(hardware, each) for size, each in problem.maps.items()}
        )

    return EvaluatorFactory("ibm", build, metered=True, noisy=True)


def measured_kernel(hardware: Hardware, feature_map: FeatureMap) -> Probabilities:
    """Return a kernel that transpiles one circuit, and binds all pairs of rows to it on each call."""
    digest = circuit_digest(to_qiskit(feature_map))

    @cache
    def zeros() -> Callable[[np.ndarray], np.ndarray]:
        patch = hardware.patch(feature_map.qubits)
        return hardware.zeros(patch, overlap_circuit(feature_map, patch, hardware.optimization_level), digest)

    def kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        values = np.hstack([np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))])
        hardware.connection.take_over([hardware.sampling_key(digest)], values)  # which may change the device
        return zeros()(values).reshape(len(left), len(right))

    return kernel


def projected_fit_cost(hardware: Hardware, feature_map: FeatureMap, train_rows: int, validation_rows: int) -> Cost:
    """Like `fit_cost`, for the projected kernel: three circuits for each row, and none for a pair."""
    loads = hardware.scoring_loads(bloch_program(feature_map), compare=False)
    return sum((load.cost(train_rows + validation_rows) for load in loads), Cost())


def fit_cost(hardware: Hardware, feature_map: FeatureMap, train_rows: int, validation_rows: int) -> Cost:
    """Return the cost of one candidate in one fold."""
    patch = hardware.patch(feature_map.qubits)
    load = hardware.sampling((patch, overlap_circuit(feature_map, patch, hardware.optimization_level)))
    return load.cost(train_rows * (train_rows + validation_rows))
