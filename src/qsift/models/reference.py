"""What the training rows looked like, in counts and round numbers, so that a model can notice drift."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np

from qsift.data.tables.categories import GAP, find

#: Deciles, as the population stability index is usually taken, but with this many rows in a bin at least.
_MOST_BINS, _FEWEST_ROWS = 10, 20
#: The commonest categories have a bin each, and the others share one.
_OWN_BINS = 20
#: A date always moves on, so it is compared by the time of day, in blocks of four hours.
_HOUR_EDGES = np.arange(4, 24, 4) / 24
#: The last two bins of every profile.
UNSEEN, GAPS = -2, -1


@dataclass(frozen=True, eq=False)
class Profile:
    """The share of the rows in each bin of one column, or of the score."""

    kind: Literal["number", "date", "category"]
    #: The edges between the bins, or the digests of the categories that have a bin of their own.
    edges: np.ndarray
    shares: np.ndarray
    rows: int
    #: The share of held-out rows with a category that training did not store.
    unseen: float = 0.0

    @classmethod
    def of(cls, kind: Any, values: np.ndarray, weights: np.ndarray, known: np.ndarray | None = None) -> Self:
        """``values`` are numbers, days since 1970 or digests. ``known`` are the digests of the stored categories."""
        if known is not None:
            digests, rows = np.unique(values[np.isin(values, known) & (values != GAP)], return_counts=True)
            edges = np.sort(digests[np.argsort(-rows, kind="stable")[:_OWN_BINS]])
        else:
            edges = _HOUR_EDGES if kind == "date" else _round_edges(values[np.isfinite(values)])
        counts = cls(kind, edges, np.empty(0), 0).count(values, known, weights)
        return cls(kind, edges, counts / counts.sum(), len(values))

    def count(self, values: np.ndarray, known: np.ndarray | None = None, weights: Any = None) -> np.ndarray:
        """Return how many of the values fall in each bin."""
        other = len(self.edges)
        unseen, gap = other + 1, other + 2
        if known is None:
            bins = np.searchsorted(self.edges, values % 1 if self.kind == "date" else values)
            bins[np.isnan(values)] = gap
        else:
            places, has_own_bin = find(values, self.edges)
            bins = np.where(has_own_bin, places, np.where(find(values, known)[1], other, unseen))
            bins[values == GAP] = gap
        return np.bincount(bins, weights, minlength=gap + 1)


@dataclass(frozen=True, eq=False)
class Reference:
    """A profile of each column that the model uses, on training rows, and of its score, on validation rows."""

    columns: tuple[Profile, ...]
    score: Profile
    #: The encoded values of a typical normal row, rounded, against which a classifier gives its reasons.
    typical: np.ndarray

    def to_state(self) -> dict[str, Any]:
        def listed(profile: Profile) -> dict[str, Any]:  # A wide table would otherwise store thousands of arrays.
            return asdict(profile) | {"edges": profile.edges.tolist(), "shares": profile.shares.tolist()}

        return {"columns": list(map(listed, self.columns)), "score": listed(self.score), "typical": self.typical}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        def profile(stored: dict[str, Any]) -> Profile:
            edges = np.array(stored["edges"], np.int64 if stored["kind"] == "category" else float)
            return Profile(stored["kind"], edges, np.array(stored["shares"]), stored["rows"], stored["unseen"])

        return cls(tuple(map(profile, state["columns"])), profile(state["score"]), state["typical"])


def typical_row(encoded: np.ndarray) -> np.ndarray:
    """Return each column's median, rounded to about a sixteenth of the range of the middle half of its rows."""
    low, middle, high = np.quantile(encoded, [0.25, 0.5, 0.75], axis=0, method="lower").tolist()
    steps = [_power_of_two_below((last - first) / 16) for first, last in zip(low, high, strict=True)]
    return np.array([value - math.remainder(value, step) for value, step in zip(middle, steps, strict=True)])


def _round_edges(values: np.ndarray) -> np.ndarray:
    """Return a round number a little above each decile. A decile itself would be some row's value."""
    if not len(values):
        return np.empty(0)
    bins = int(np.clip(len(values) // _FEWEST_ROWS, 2, _MOST_BINS))
    cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower")).tolist()
    above, below = values[values > cuts[-1]], values[values < cuts[-1]]
    beyond = above if len(above) else below if len(below) else np.array([cuts[-1] + 1])
    last_room = abs(float(np.quantile(beyond, 0.5, method="lower")) - cuts[-1])
    steps = [_power_of_two_below(room / 4) for room in [*np.diff(cuts), last_room]]
    edges = [cut - math.remainder(cut, step) + step for cut, step in zip(cuts, steps, strict=True)]
    if not len(above):  # The highest value is a common one, such as the 1 of a flag: set it apart from lower ones.
        edges.append(edges[-1] - 2 * steps[-1])
    return np.unique(np.nan_to_num(edges))


def _power_of_two_below(span: float) -> float:
    """The exponent is held to a range in which the result is an ordinary float."""
    return 2.0 ** math.floor(math.log2(np.clip(span, 2.0**-1000, 2.0**1000)))
