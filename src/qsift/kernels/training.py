"""Fitting a kernel to labels: a scale for each feature, and the map's free parameters, by centred alignment."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from qsift.kernels.diagnostics import centred, same_class
from qsift.kernels.maps.feature_maps import all_states
from qsift.kernels.maps.gates import GateMap
from qsift.kernels.maps.templates import Template
from qsift.kernels.pairwise import ProjectedKernel, QuantumKernel

#: The rows that are aligned on, in equal numbers from each class where it has enough.
_ROWS = 256
#: Wide maps get fewer, so that their states hold about this many amplitudes.
_FEWEST_ROWS, _AMPLITUDES = 32, 2**24
_MAX_STEPS = 50
#: A scale of 0 switches a feature off. Far above 1, the angles go round and the kernel fits noise.
_SCALES = (0.0, 4.0)
#: The step of the differences that give the states' derivatives: about the root of float64's precision.
_STEP = 1e-7
#: The states of several settings are made together, up to about this size.
_BATCH_BYTES = 2**24


class TrainedKernel(NamedTuple):
    kernel: QuantumKernel
    scales: np.ndarray
    parameters: np.ndarray
    #: On the rows that it was trained on, at the start and at the end.
    alignments: tuple[float, float]


def train_kernel(
    kernel: QuantumKernel, template: Template, angles: np.ndarray, labels: np.ndarray, centre: float
) -> TrainedKernel:
    """Maximise the alignment by L-BFGS, from scales of 1 about ``centre`` and the template's own parameters."""
    rows = _balanced_rows(labels, min(_ROWS, max(_FEWEST_ROWS, _AMPLITUDES >> template.qubits)))
    objective = Alignment(kernel, template, angles[rows], labels[rows], centre)
    start = np.r_[np.ones(template.features), template.start]
    bounds = [_SCALES] * template.features + [(-np.inf, np.inf)] * len(template.start)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _MAX_STEPS})
    scales, parameters = np.split(found.x, [template.features])
    trained = replace(kernel, feature_map=template.bound(parameters, scales, centre))
    return TrainedKernel(trained, scales, parameters, (-objective(start)[0], -float(found.fun)))


def _balanced_rows(labels: np.ndarray, count: int) -> np.ndarray:
    order = np.random.default_rng(0).permutation(len(labels))
    rank_in_class = np.empty(len(labels))
    for label in np.unique(labels):
        members = order[labels[order] == label]
        rank_in_class[members] = np.arange(len(members))
    return np.argsort(rank_in_class, kind="stable")[:count]


class Alignment:
    """Returns minus the alignment, and its gradient, for the scales followed by the free parameters.

    Only the rows' points are differenced, in one batch. The matrix's part of the chain rule is exact, so a step
    costs one kernel matrix however many parameters there are.
    """

    def __init__(
        self, kernel: QuantumKernel, template: Template, angles: np.ndarray, labels: np.ndarray, centre: float
    ) -> None:
        inputs = template.features + len(template.start)
        self._kernel = replace(kernel, feature_map=GateMap(template.qubits, template.gates, inputs))
        self._offsets, self._centre = angles - centre, centre
        target = centred(same_class(labels))
        self._target = target / np.linalg.norm(target)

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        points = self._points(theta[None])[0]
        if isinstance(self._kernel, ProjectedKernel):
            gram = self._kernel.between(points, points)
            value, slopes = self._alignment(gram)
            slopes *= gram
            pull = 4 * self._kernel.gamma * (slopes @ points - slopes.sum(axis=1)[:, None] * points)
        else:
            overlaps = points @ points.conj().T
            value, slopes = self._alignment(overlaps.real**2 + overlaps.imag**2)
            overlaps *= slopes
            pull = 4 * overlaps @ points
        moved = theta + _STEP * np.eye(len(theta))
        batches = np.array_split(moved, min(len(theta), 1 + len(theta) * points.nbytes // _BATCH_BYTES))
        changes = [np.vdot(pull, other - points).real for batch in batches for other in self._points(batch)]
        return -value, -np.array(changes) / _STEP

    def _alignment(self, gram: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the alignment, and its derivative by each entry."""
        gram = centred(gram)
        norm = max(float(np.linalg.norm(gram)), _STEP)
        value = float(np.vdot(gram, self._target)) / norm
        gram *= -value / norm**2
        gram += self._target / norm
        return value, gram

    def _points(self, thetas: np.ndarray) -> np.ndarray:
        """Return, for each of several settings, the rows' Bloch vectors or states."""
        rows, features = self._offsets.shape
        inputs = np.repeat(thetas[:, None], rows, axis=1)
        inputs[..., :features] = self._centre + inputs[..., :features] * self._offsets
        flat = inputs.reshape(-1, thetas.shape[1])
        if isinstance(self._kernel, ProjectedKernel):
            return self._kernel.points(flat).reshape(len(thetas), rows, -1)
        return np.ascontiguousarray(all_states(self._kernel.feature_map, flat)).reshape(len(thetas), rows, -1)
