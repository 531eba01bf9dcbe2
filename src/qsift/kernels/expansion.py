"""A classifier that is no single observable: a weighted sum of kernels with some points. It imports NumPy alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from qsift.errors import QsiftError
from qsift.kernels.pairwise import HELD_BYTES, FidelityKernel, Pairwise, ProjectedKernel, kernel_from_state

#: Kernel entries that are worked out at a time.
_ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Expansion:
    """The function sum_m weights_m K(x, centres_m). The centres are points of the kernel."""

    kernel: Pairwise
    centres: np.ndarray
    weights: np.ndarray
    #: Whether the centres are training rows, and not prototypes.
    holds_rows: bool = False

    def decision_values(self, points: np.ndarray, intercept: float) -> np.ndarray:
        """Return the function plus ``intercept``, rounded as in `qsift.kernels.scorer.decision_values`."""
        step, parts = max(1, _ENTRIES_AT_ONCE // max(1, len(self.centres))), [np.empty(0)]
        for start in range(0, len(points), step):
            parts.append(self._kernels(points[start : start + step]) @ self.weights)
        return np.round(np.concatenate(parts) + intercept, 8)

    def _kernels(self, points: np.ndarray) -> np.ndarray:
        if isinstance(self.kernel, FidelityKernel) and len(self.centres) * self.kernel.state_bytes <= HELD_BYTES:
            return self.kernel.against(points, self._states)
        return self.kernel.between(points, self.centres)

    @cached_property
    def _states(self) -> np.ndarray:
        assert isinstance(self.kernel, FidelityKernel)
        return self.kernel.states(self.centres)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves out the centres' states, which may take gigabytes."""
        return type(self), (self.kernel, self.centres, self.weights, self.holds_rows)

    def to_state(self) -> dict[str, Any]:
        if self.holds_rows or not isinstance(self.kernel, FidelityKernel | ProjectedKernel):
            raise QsiftError("prototypes: this classifier holds training rows, so it is not stored. Set it to True.")
        return {"kernel": self.kernel.to_state(), "centres": self.centres, "weights": self.weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(kernel_from_state(state["kernel"]), np.asarray(state["centres"]), np.asarray(state["weights"]))
