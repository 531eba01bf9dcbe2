"""What a search tells its callback."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """Sent once, before the long part."""

    #: At most; the search ends sooner if the KPI stops improving.
    candidates: int
    #: How many of them the exhaustive start has.
    start_candidates: int
    #: Candidates of the start that the journal already holds.
    resumed: int
    #: Measured on a sample of candidates; None if the evaluator is metered.
    seconds: float | None
    #: How many features are searched, and how many of them form the start sets.
    features: int
    start_features: int
    folds: int
    workers: int
    #: None if the values are used as angles.
    bandwidth: float | None
    C: float
    #: The memory that each worker needs for a candidate of over 12 qubits, or 0.
    wide_bytes: int = 0


@dataclass(frozen=True)
class Progress:
    """``done`` of at most ``total`` candidates have been scored; sets of ``size`` features are under way."""

    done: int
    total: int
    size: int


@dataclass(frozen=True)
class Step:
    """The best set of one round. ``accepted`` is false if it gained too little for the search to go on from it."""

    size: int
    features: tuple[int, ...]
    kpi: float
    candidates: int
    accepted: bool


Callback = Callable[[Plan | Progress | Step], None]
