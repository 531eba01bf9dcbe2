"""A fitted classifier as a Qiskit circuit, and as what a device runs."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qiskit import QuantumCircuit

from qsift.circuits.paulis import pauli_traces, strings_in
from qsift.circuits.programs import MAX_DENSE_QUBITS, DeviceProgram, Observable
from qsift.errors import QsiftError
from qsift.kernels.maps import conversion
from qsift.kernels.maps.feature_maps import FeatureMap
from qsift.kernels.pairwise import ProjectedKernel

if TYPE_CHECKING:
    from qsift.kernels.scorer import KernelScorer

#: Strings that carry less than this share of the score's variance are not worth measuring in a truncated W.
_NEGLIGIBLE = 1e-5
#: Random rows of angles that stand for the data, and how many of their density matrices are held at a time.
_LANDMARKS, _STATES_AT_ONCE = 256, 16


def to_qiskit(scorer: "KernelScorer") -> QuantumCircuit:
    """Return the feature map as a circuit whose parameter ``x[j]`` is column j of ``scorer.angles(X)``."""
    return conversion.to_qiskit(scorer.feature_map)


def device_program(scorer: "KernelScorer", max_bases: int) -> DeviceProgram:
    """Return the feature map, and W + b as its observable in at most ``max_bases`` bases.

    A projected kernel always takes three, and its score is worked out from what they measure.
    """
    n = scorer.feature_map.qubits
    if n > MAX_DENSE_QUBITS:
        raise QsiftError(
            f"backend: the model has {n} qubits, and a device scores at most {MAX_DENSE_QUBITS}. "
            f"Use backend=exact, or select with selection.max_features={MAX_DENSE_QUBITS}."
        )
    spread = 2 * np.pi if scorer.scaling is None else scorer.bandwidth
    landmarks = np.pi + spread * (np.random.default_rng(0).random((_LANDMARKS, scorer.feature_map.features)) - 0.5)
    if scorer.expansion:
        of_bloch = partial(scorer.expansion.decision_values, intercept=scorer.intercept)
        measuring = bloch_program(scorer.feature_map)
        return replace(
            measuring, inputs=scorer.angles, exact=scorer.scores_of_angles, landmarks=landmarks, of_bloch=of_bloch
        )
    observable = _decompose(scorer, scorer.feature_map.states(landmarks), max_bases)
    circuit, exact = to_qiskit(scorer), scorer.scores_of_angles
    return DeviceProgram(circuit, observable, scorer.angles, np.asarray, scorer.feature_map.states, exact, landmarks)


def bloch_program(feature_map: FeatureMap) -> DeviceProgram:
    """Return the program whose scores, for rows of angles, are their Bloch vectors themselves."""
    circuit, observable = conversion.to_qiskit(feature_map), Observable.of_each_qubit(feature_map.qubits)
    exact, no_rows = ProjectedKernel(feature_map).points, np.empty((0, feature_map.features))
    return DeviceProgram(circuit, observable, np.asarray, np.asarray, feature_map.states, exact, no_rows, np.asarray)


def _decompose(scorer: "KernelScorer", states: np.ndarray, max_bases: int) -> Observable:
    """Return W + b. All of W takes 3^n bases; with fewer, those that move the score most over ``states`` are
    kept, and each string that is left out counts with its mean.
    """
    n = scorer.feature_map.qubits
    assert scorer.observable is not None
    coefficients = pauli_traces(scorer.observable[None])[0] / 2**n
    bases = 1 + np.arange(3**n)[:, None] // 3 ** np.arange(n) % 3
    strings = strings_in(bases, range(n))
    measured = np.arange(4**n) > 0  # String 0 is the identity, whose mean is 1.
    means = np.where(measured, 0.0, 1.0)
    if len(bases) > max_bases:
        moments = np.zeros((2, 4**n))
        for part in np.array_split(states, _LANDMARKS // _STATES_AT_ONCE):
            traces = pauli_traces(part[:, :, None] * part[:, None, :].conj())
            moments += np.array([traces.sum(axis=0), (traces**2).sum(axis=0)]) / len(states)
        means = moments[0]
        variances = coefficients**2 * np.maximum(moments[1] - means**2, 0)
        measured &= variances >= _NEGLIGIBLE * variances.sum()
        left, chosen = variances * measured, list[int]()
        while len(chosen) < max_bases and (left.any() or not chosen):
            chosen.append(int(left[strings].sum(axis=1).argmax()))
            left[strings[chosen[-1]]] = 0
        bases, strings = bases[chosen], strings[chosen]
    # A string that several bases read is shared among them, so that all their shots count.
    readings = np.bincount(strings.ravel(), minlength=4**n) * measured
    weights = np.where(readings > 0, coefficients / np.maximum(readings, 1), 0)[strings]
    constant = scorer.intercept + float((coefficients * means)[readings == 0].sum())
    needed = np.abs(weights).max(axis=1) > 1e-7
    if not needed.any():
        raise QsiftError("backend: the model gives every row the same score, so a device has nothing to measure.")
    return Observable(bases[needed], weights[needed], constant, whole=max_bases >= 3**n)
