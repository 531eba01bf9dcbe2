"""What each threshold did on the validation rows, so that another can be chosen without them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qsift.curves import Flags, Floats
from qsift.data.names import locate
from qsift.data.tables.categories import MIN_ROWS
from qsift.errors import QsiftError

#: Each stored threshold flags about this many times as many rows as the one above it.
_GROWTH = 1.01
#: Amounts are stored as the sums of pools of positive rows, each of which has `MIN_ROWS` rows or more.
_MOST_POOLS = 50
#: Far above rounding error, so that no threshold falls among scores that are equal but for their last bits.
_MARGIN = 1e-10


@dataclass(frozen=True, eq=False)
class OperatingPoints:
    """Falling thresholds, from one that flags no row to one that flags all, and the rates at each."""

    thresholds: Floats
    recall: Floats
    false_positive_rate: Floats
    #: The true share of positives, which is 0 without labels, and the number of rows that the rates come from.
    prevalence: float
    rows: int
    #: For each named column, the amount caught for each positive row that there is, at these rising recalls.
    amount_columns: list[str]
    amount_recalls: Floats
    amounts_caught: Floats

    @classmethod
    def of(
        cls, scores: Floats, labels: Flags, prevalence: float | None, threshold: float, amounts: Mapping[str, Floats]
    ) -> Self:
        """``threshold`` becomes one of the points. ``amounts`` holds columns of the positive rows alone."""
        falling = np.sort(scores)[::-1]
        margin = _MARGIN * np.maximum(1, np.abs(falling))
        flagged = np.flatnonzero(falling[:-1] - falling[1:] > margin[1:]) + 1
        flagged = flagged[np.unique(np.floor(np.log(flagged) / np.log(_GROWTH)), return_index=True)[1]]
        between = (falling[flagged - 1] + falling[flagged]) / 2
        thresholds = np.unique([falling[0] + margin[0], *between, falling[-1] - margin[-1], threshold])[::-1]

        def share_above(rows: Flags) -> Floats:
            above = rows.sum() - np.searchsorted(np.sort(scores[rows]), thresholds, "right")
            return above / max(rows.sum(), 1)

        positives, order = int(labels.sum()), np.argsort(-scores[labels], kind="stable")
        pools = min(positives // MIN_ROWS, _MOST_POOLS)
        names = list(amounts) if pools else []
        ends = np.linspace(0, positives, pools + 1).astype(int)
        caught = np.array([np.r_[0, amounts[name][order].cumsum()][ends] / positives for name in names])
        rates = share_above(labels), share_above(~labels), (prevalence or float(labels.mean())) if positives else 0.0
        return cls(thresholds, *rates, len(scores), names, ends / max(positives, 1), caught)

    @property
    def alert_rate(self) -> Floats:
        return self.prevalence * self.recall + (1 - self.prevalence) * self.false_positive_rate

    def place_of(self, threshold: float) -> int:
        """Return the position of the point that is nearest to a threshold."""
        return int(np.abs(self.thresholds - threshold).argmin())

    def at_alert_rate(self, rate: float) -> float:
        """Return the lowest threshold that flags at most this share of all rows."""
        return self._lowest_within(self.alert_rate, rate)

    def at_false_positive_rate(self, rate: float) -> float:
        """Return the lowest threshold that flags at most this share of the normal rows."""
        return self._lowest_within(self.false_positive_rate, rate)

    def at_least_cost(self, alert: float, miss: float = 0.0, amount: str | None = None) -> float:
        """Return the cheapest threshold, if each alert costs ``alert``, and each miss ``miss`` plus its ``amount``."""
        if not self.prevalence:
            raise QsiftError(
                "decision.cost: this model had no positive validation rows, so the cost of misses is unknown. "
                "Use decision.alert_rate."
            )
        saved = miss * self.recall + (self.amount_caught(amount) if amount else 0)
        return float(self.thresholds[np.argmin(alert * self.alert_rate - self.prevalence * saved)])

    def amount_caught(self, column: str) -> Floats:
        """Return, at each threshold, the amount in the flagged positive rows, divided by all positive rows."""
        if not self.amount_columns:
            raise QsiftError(
                f"decision.cost.amount: amounts need a table with {MIN_ROWS} positive validation rows or more. "
                "Use decision.cost.miss alone."
            )
        (place,) = locate([column], self.amount_columns, "decision.cost.amount", "the model's columns of numbers")
        return np.interp(self.recall, self.amount_recalls, self.amounts_caught[place])

    def to_state(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def _lowest_within(self, rates: Floats, limit: float) -> float:
        return float(self.thresholds[np.searchsorted(rates, limit + _MARGIN) - 1])
