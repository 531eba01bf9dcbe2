"""A fitted quantum-kernel classifier, reduced to what scoring needs. It imports NumPy alone."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qsift.circuits.forms import Circuits
from qsift.errors import QsiftError
from qsift.kernels.expansion import Expansion
from qsift.kernels.maps.feature_maps import FeatureMap, map_from_state, state_chunks
from qsift.kernels.observable import expectations, packed, unpacked
from qsift.kernels.pairwise import FidelityKernel, ProjectedKernel, QuantumKernel
from qsift.kernels.scaling import Scaling, to_angles

if TYPE_CHECKING:
    from qsift.circuits.programs import DeviceProgram


def decision_values(
    feature_map: FeatureMap, observable: np.ndarray, intercept: float, angles: np.ndarray
) -> np.ndarray:
    """Return <phi(x)|W|phi(x)> + b for each row of angles.

    The last bits of a matrix product depend on a row's place in it. Rounding them off keeps equal rows
    tied, which ranking metrics rely on.
    """
    return np.round(expectations(observable, state_chunks(feature_map, angles)) + intercept, 8)


@dataclass(frozen=True, eq=False)
class KernelScorer:
    """The decision value <phi(x)|W|phi(x)> + b, with W = sum_t alpha_t y_t |phi(x_t)><phi(x_t)|.

    ``observable`` is W in Qiskit's qubit order, and column j is on qubit j. No training row is kept.
    Without ``scaling``, the columns are angles already. A projected or a wide kernel has an ``expansion`` for W.
    """

    feature_map: FeatureMap
    scaling: Scaling | None
    bandwidth: float
    observable: np.ndarray | None
    intercept: float
    expansion: Expansion | None = None

    @property
    def kernel(self) -> QuantumKernel:
        kernel = self.expansion and self.expansion.kernel
        return kernel if isinstance(kernel, ProjectedKernel) else FidelityKernel(self.feature_map)

    def angles(self, X: np.ndarray) -> np.ndarray:
        """Return the feature map's parameters for rows of encoded, unscaled values."""
        X = np.asarray(X, float)
        if X.ndim != 2 or X.shape[1] != self.feature_map.features:
            raise QsiftError(f"X has shape {X.shape}, but the model needs {self.feature_map.features} columns.")
        if not np.isfinite(X).all():
            row, column = np.argwhere(~np.isfinite(X))[0]
            raise QsiftError(f"X[{row}, {column}] is {X[row, column]}, which has no angle. Impute it first.")
        return X if self.scaling is None else to_angles(self.scaling.unit(X), self.bandwidth)

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the decision values; higher means the positive class."""
        return self.scores_of_angles(self.angles(X))

    def scores_of_angles(self, angles: np.ndarray) -> np.ndarray:
        if self.expansion:
            return self.expansion.decision_values(self.kernel.points(angles), self.intercept)
        assert self.observable is not None
        return decision_values(self.feature_map, self.observable, self.intercept, angles)

    def circuits(self) -> Circuits:
        """Return the feature map, with free parameters."""
        from qiskit import qasm3

        from qsift.kernels.export import to_qiskit

        circuit = to_qiskit(self)
        return Circuits(None, circuit, qasm3.dumps(circuit))

    def device_program(self, max_bases: int) -> "DeviceProgram":
        from qsift.kernels.export import device_program

        return device_program(self, max_bases)

    def to_state(self) -> dict[str, Any]:
        """Return JSON values and real arrays."""
        return {
            "feature_map": self.feature_map.to_state(),
            "scaling": None if self.scaling is None else asdict(self.scaling),
            "bandwidth": float(self.bandwidth),
            "observable": None if self.observable is None else packed(self.observable),
            "expansion": self.expansion and self.expansion.to_state(),
            "intercept": float(self.intercept),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "KernelScorer":
        return cls(
            map_from_state(state["feature_map"]),
            None if state["scaling"] is None else Scaling(**state["scaling"]),
            state["bandwidth"],
            None if state["observable"] is None else unpacked(np.asarray(state["observable"])),
            state["intercept"],
            Expansion.from_state(state["expansion"]) if state.get("expansion") else None,
        )
