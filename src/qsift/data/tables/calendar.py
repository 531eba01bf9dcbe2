"""Dates as what recurs in them. A date itself is a number that every later row outgrows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qsift.data.tables.categories import MIN_ROWS, excess_spread, fit_categories, look_up

#: The hour, weekday and year of a missing date.
_NO_DATE = -1
_MILLISECONDS_A_DAY = 86_400_000
#: Standard errors by which the rates of positives must differ among hours, weekdays or years to count.
_TELLING = 3
#: Rows must span this many days, two rounds of each, to show which hours and which weekdays are rare.
_DAYS_FOR_HOURS, _DAYS_FOR_WEEKDAYS = 2, 14
#: A time is rare once the typical row's is more than this many times as common.
_RARE_FACTOR = 2


@dataclass(frozen=True, eq=False)
class Calendar:
    """A date becomes the sum of an effect for its hour, its weekday and its year. One that was not seen has none.

    With labels, an effect is the logarithm of the relative risk. Without, it is that of the rarity.
    """

    #: For the hours, the weekdays and the years in turn: those that have an effect, in order, and their effects.
    parts: list[np.ndarray]
    effects: list[np.ndarray]

    @classmethod
    def fit(cls, days: np.ndarray, labels: np.ndarray | None, folds: np.ndarray | None) -> tuple[Self, np.ndarray]:
        """Learn from days since 1970, and return the fitted rows' numbers too, which no row's own label shows in."""
        hours, weekdays, years = _parts_of(days)
        if labels is None:
            span = np.ptp(days[hours != _NO_DATE]) if (hours != _NO_DATE).any() else 0
            has_times = span >= _DAYS_FOR_HOURS and len(np.setdiff1d(hours, _NO_DATE)) > 1
            of_hours = _rarities(hours, 24) if has_times else np.zeros(24)
            of_weekdays = _rarities(weekdays, 7) if span >= _DAYS_FOR_WEEKDAYS else np.zeros(7)
            calendar = cls([np.arange(24), np.arange(7), np.arange(0)], [of_hours, of_weekdays, np.zeros(0)])
            return calendar, calendar.encode(days)

        stored, effects, total = [], [], np.zeros(len(days))
        for part in (hours, weekdays, years):
            codes = np.unique(part, return_inverse=True)[1]
            excess, luck = excess_spread(np.bincount(codes, labels), np.bincount(codes), labels.mean())
            known, effect = np.arange(0), np.zeros(0)
            if excess > _TELLING * luck:
                known, rates, overall, of_rows = fit_categories(part, labels, folds)
                effect, total = np.log(rates / overall), total + np.log(of_rows / overall)
            stored.append(known)
            effects.append(effect)
        return cls(stored, effects), total

    def encode(self, days: np.ndarray) -> np.ndarray:
        parts = zip(_parts_of(days), self.parts, self.effects, strict=True)
        return np.sum([look_up(found, known, effects, 0.0) for found, known, effects in parts], axis=0)


def _parts_of(days: np.ndarray) -> np.ndarray:
    """Return the rows' hours, weekdays and years."""
    known = np.isfinite(days)
    # To the millisecond, so that the rounding of a day's fraction cannot move 14:00 into the hour before.
    moments = np.rint(np.where(known, days, 0) * _MILLISECONDS_A_DAY).astype(np.int64).astype("datetime64[ms]")
    hours, dates, years = (moments.astype(f"datetime64[{unit}]").astype(np.int64) for unit in "hDY")
    return np.where(known, [hours % 24, dates % 7, years], _NO_DATE)


def _rarities(part: np.ndarray, count: int) -> np.ndarray:
    """A few rows are added to each count, so that a small sample's chance gaps are not rare."""
    known = part[part != _NO_DATE]
    rows = np.bincount(known, minlength=count) + MIN_ROWS
    return np.log(np.median(rows[known]) / (_RARE_FACTOR * rows)).clip(min=0)
