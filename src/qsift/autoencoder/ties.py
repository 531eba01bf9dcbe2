"""How the angles of a circuit's rotations follow from the parameters that are trained."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np


class Sums(NamedTuple):
    """Sparse rows, padded with weights of 0: entry i is the sum over k of ``weights[i, k] * x[places[i, k]]``."""

    places: np.ndarray
    weights: np.ndarray

    def of(self, x: np.ndarray) -> np.ndarray:
        return (self.weights * x[self.places]).sum(axis=1)


@dataclass(frozen=True)
class Ties:
    """Rotation r turns by ``offsets[r]``, plus ``weight`` times the parameter for each of its terms.

    A rotation without terms is fixed, and a parameter in several terms is shared.
    """

    n_parameters: int
    offsets: tuple[float, ...]
    #: (rotation, parameter, weight)
    terms: tuple[tuple[int, int, float], ...]

    @cached_property
    def by_rotation(self) -> Sums:
        """From the parameters to the rotations' angles, less the offsets."""
        return _sums(len(self.offsets), self.terms)

    @cached_property
    def by_parameter(self) -> Sums:
        """From a gradient in the rotations' angles to one in the parameters."""
        return _sums(self.n_parameters, tuple((p, r, weight) for r, p, weight in self.terms))

    def to_state(self) -> dict[str, Any]:
        return {
            "n_parameters": self.n_parameters,
            "offsets": np.array(self.offsets),
            "terms": np.array(self.terms, float),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        terms = tuple((int(r), int(p), float(weight)) for r, p, weight in state["terms"])
        return cls(state["n_parameters"], tuple(map(float, state["offsets"])), terms)


def _sums(count: int, terms: tuple[tuple[int, int, float], ...]) -> Sums:
    rows: list[list[tuple[int, float]]] = [[] for _ in range(count)]
    for row, place, weight in terms:
        rows[row].append((place, weight))
    longest = max(1, *map(len, rows))
    table = np.array([row + [(0, 0.0)] * (longest - len(row)) for row in rows])
    return Sums(table[..., 0].astype(np.int32), table[..., 1])
