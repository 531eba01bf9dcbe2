"""Columns of numbers: what stands in for gaps and infinities, and which whole numbers are only codes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from qsift.data.names import digest, value_key
from qsift.data.tables.categories import GAP, MIN_ROWS, excess_spread

_LARGEST_FLOAT = float(np.finfo(float).max)
#: Rows from which a typical value is taken, or that show whether a column holds whole numbers.
_SAMPLE_ROWS = 256
#: A stored value is rounded to one part in this many of its column's range.
_STEPS = 256
#: Standard errors by which the rate of positives must differ in a column's gaps, or among its codes, to count.
_TELLING_GAPS, _TELLING_CODES = 3, 5
#: Telling gaps lie this share of the bulk's range beyond it. The bulk leaves out the outer 1% on each side.
_GAP_DISTANCE, _OUTER = 0.25, 0.01
#: Codes repeat: this share of the rows have a value that is common enough to be stored.
_REPEATED_SHARE = 0.9
#: Their order means nothing: it leaves this share of the differences between their rates unexplained.
_UNEXPLAINED_SHARE = 0.25


@dataclass(frozen=True)
class Numbers:
    """Numbers stay as they are. A column's extremes belong to single rows, so nothing stored here gives them away."""

    #: What stands for a missing value, for -inf and for +inf.
    fill: float
    low: float
    high: float

    @classmethod
    def fit(cls, values: np.ndarray, labels: np.ndarray | None, may_be_missing: bool) -> Self:
        finite = np.isfinite(values)
        known = values if finite.all() else values[finite]
        if not known.size:
            known = np.zeros(1)
        low, high = float(known.min()), float(known.max())
        step = _power_of_two_above((high - low) or max(1.0, abs(high)))
        below = max((math.floor(low / step) - 1) * step, -_LARGEST_FLOAT)
        above = min((math.ceil(high / step) + 1) * step, _LARGEST_FLOAT)
        if not may_be_missing:  # Then the fill serves the example alone.
            typical = _median(known[:: max(1, len(known) // _SAMPLE_ROWS)])
            return cls(typical - math.remainder(typical, step / _STEPS), below, above)
        if low == high:  # Ticks and blanks, which the median would make one.
            return cls(below, below, above)
        side = 0 if labels is None else _side_of_gaps(known, labels[finite], labels[np.isnan(values)])
        if not side:
            return cls(_median(known), below, above)
        first, last = np.quantile(known, [_OUTER, 1 - _OUTER]).tolist()
        if first == last:
            return cls(above if side > 0 else below, below, above)
        distance = _power_of_two_above(_GAP_DISTANCE * (last - first))
        beyond = last + distance if side > 0 else first - distance
        return cls(beyond - math.remainder(beyond, distance / 2), below, above)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values, nan=self.fill, neginf=self.low, posinf=self.high)


def _side_of_gaps(known: np.ndarray, labels: np.ndarray, gap_labels: np.ndarray) -> int:
    """Return 0 if a gap says nothing about the label. Else 1 or -1: the end of the column that its risk continues."""
    if len(gap_labels) < MIN_ROWS:
        return 0
    overall = np.r_[labels, gap_labels].mean()
    difference = gap_labels.mean() - labels.mean()
    if abs(difference) <= _TELLING_GAPS * math.sqrt(overall * (1 - overall) * (1 / len(labels) + 1 / len(gap_labels))):
        return 0
    trend = np.sign(known - _median(known)) @ (labels - labels.mean())
    return 1 if trend * difference > 0 else -1


def _power_of_two_above(span: float) -> float:
    """The exponent is held to a range in which the result and its fractions are ordinary floats."""
    return 2.0 ** math.ceil(np.clip(math.log2(span), -1000, 1023))


def _median(numbers: np.ndarray) -> float:
    return 2 * float(np.median(numbers / 2))  # halved, so that the middle two cannot overflow


def are_codes(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether whole numbers are names, such as merchant category codes, rather than amounts.

    They are if their rates of positives differ, and no curve that rises, falls or turns once accounts for that. A
    count or an age therefore stays a number, and its rare extremes keep their meaning.
    """
    if (np.nan_to_num(values[:_SAMPLE_ROWS]) % 1).any() or not (known := np.isfinite(values)).any():
        return False
    from scipy.optimize import isotonic_regression  # A stored model needs no SciPy.

    codes = pd.factorize(values[known], sort=True)[0]
    rows, positives = np.bincount(codes), np.bincount(codes, labels[known])
    common = rows >= MIN_ROWS
    if rows[common].sum() < _REPEATED_SHARE * len(codes):
        return False
    rows, positives = rows[common], positives[common]
    rates, overall = positives / rows, positives.sum() / rows.sum()

    def curve(turn: int, rising: bool) -> np.ndarray:
        pieces = [(slice(turn), rising), (slice(turn, None), not rising)]
        return np.concatenate([isotonic_regression(rates[at], weights=rows[at], increasing=up).x for at, up in pieces])

    surprises = (rates - overall) * np.sqrt(rows)
    curves = (
        curve(0, True),
        curve(0, False),
        curve(int(surprises.argmax()), True),
        curve(int(surprises.argmin()), False),
    )
    unexplained, luck = min(excess_spread(positives, rows, each) for each in curves)
    return unexplained > max(_TELLING_CODES * luck, _UNEXPLAINED_SHARE * excess_spread(positives, rows, overall)[0])


def code_digests(values: np.ndarray) -> np.ndarray:
    """Return each number's digest as a category."""
    codes, distinct = pd.factorize(values)
    return np.array([*(digest(value_key(value)) for value in distinct.tolist()), GAP], np.int64)[codes]
