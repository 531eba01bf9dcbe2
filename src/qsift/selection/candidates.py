"""Which feature sets a search tries. A set lists column positions in ascending order, its qubit order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from qsift.errors import QsiftError

#: Every triple of 1,000 features fits.
MAX_CANDIDATES = 200_000_000
#: Binomials are capped here, to fit in 64 bits. No set has so high a number.
_LARGEST = 2**62


@dataclass(frozen=True)
class Combinations:
    """Every set of ``size`` that holds ``forced`` and otherwise draws on ``free``, made on demand."""

    forced: tuple[int, ...]
    free: tuple[int, ...]
    size: int

    def __len__(self) -> int:
        return comb(len(self.free), self.size - len(self.forced))

    @cached_property
    def _binomials(self) -> list[np.ndarray]:
        places = range(self.size - len(self.forced), 0, -1)
        return [np.array([min(comb(n, k), _LARGEST) for n in range(len(self.free))]) for k in places]

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        """Return the sets with these numbers, counted in lexicographic order."""
        rank, backwards = len(self) - 1 - numbers, np.array(self.free[::-1], np.int64)
        columns = [np.full(len(numbers), feature) for feature in self.forced]
        for binomials in self._binomials:  # The combinatorial number system.
            digit = binomials.searchsorted(rank, "right") - 1
            rank = rank - binomials[digit]
            columns.append(backwards[digit])
        return np.sort(np.column_stack(columns), axis=1)


#: The candidates of one size, in lexicographic order.
Candidates = Combinations | np.ndarray


def set_size(candidates: Candidates) -> int:
    return candidates.size if isinstance(candidates, Combinations) else candidates.shape[1]


@dataclass(frozen=True)
class Space:
    """The features that a search may use, and how far it goes.

    With a ``shortlist``, only that many of the first ``free`` features form start sets, and twice as many may join.
    """

    forced: tuple[int, ...]
    free: tuple[int, ...]
    start_size: int
    max_features: int
    beam_width: int
    shortlist: int | None = None

    def __post_init__(self) -> None:
        if not self.forced and not self.free:
            raise QsiftError(
                "no feature is left to select from: all are excluded or constant in the training rows. Give others."
            )
        if len(self.forced) > self.max_features:
            raise QsiftError(
                f"include: {len(self.forced)} features are forced in, but max_features is "
                f"{self.max_features}. Raise it or include fewer."
            )
        if (total := sum(self.counts)) > MAX_CANDIDATES:
            raise QsiftError(
                f"start_size: {self.sizes[0]} of {len(self.free)} features makes {total:,} candidates, and the "
                f"limit is {MAX_CANDIDATES:,}. Lower it or beam_width, set a shortlist, or exclude features."
            )

    @property
    def features(self) -> np.ndarray:
        return np.array(sorted(self.forced + self.free))

    @property
    def starters(self) -> tuple[int, ...]:
        count = max(self.shortlist, self.start_size) if self.shortlist else len(self.free)
        return tuple(sorted(self.free[:count]))

    @property
    def most_free(self) -> int:
        """How many of the free features a search looks at."""
        limit = max(2 * self.shortlist, self.max_features) if self.shortlist else len(self.free)
        return min(limit, len(self.free))

    @property
    def is_screened(self) -> bool:
        return len(self.starters) < len(self.free)

    @property
    def sizes(self) -> range:
        last = min(self.max_features, len(self.forced) + len(self.free))
        return range(min(max(self.start_size, len(self.forced)), last), last + 1)

    @property
    def counts(self) -> list[int]:
        """The most candidates that each size can have."""
        counts: list[int] = []
        for size in self.sizes:
            drawn = size - len(self.forced)
            if counts:
                grown = min(self.beam_width, counts[-1]) * (self.most_free - drawn + 1)
                counts.append(min(grown, comb(self.most_free, drawn)))
            else:
                counts.append(comb(len(self.starters), drawn))
        return counts

    def start(self) -> Combinations:
        return Combinations(self.forced, self.starters, self.sizes[0])

    def additions(self, parents: Sequence[Sequence[int]]) -> np.ndarray:
        """Return each distinct set that adds one feature to a parent."""
        sets = {tuple(sorted([*parent, new])) for parent in parents for new in self.free if new not in parent}
        return np.array(sorted(sets), np.int64)

    def removals(self, parent: Sequence[int]) -> np.ndarray:
        """Return each set that lacks one of the parent's free features."""
        sets = [[kept for kept in parent if kept != dropped] for dropped in parent if dropped not in self.forced]
        return np.array(sorted(sets), np.int64)

    def sample(self, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return up to ``count`` distinct random sets."""
        pool = self.starters if size == self.sizes[0] else self.free
        drawn = (rng.choice(pool, size - len(self.forced), replace=False) for _ in range(count))
        return np.unique(np.array([sorted([*self.forced, *features]) for features in drawn], np.int64), axis=0)
