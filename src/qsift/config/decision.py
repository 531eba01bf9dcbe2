"""The ``decision`` settings: how the threshold is set, in business terms."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from qsift.config.base import Fraction, Section
from qsift.config.dataset import Word


class CostConfig(Section):
    """What an alert and a missed positive cost, in one currency."""

    alert: Annotated[float, Field(gt=0)] | None = None
    miss: Annotated[float, Field(ge=0)] = 0.0
    amount: Word | None = None

    @model_validator(mode="after")
    def _has_an_alert_cost(self) -> Self:
        if self.alert is None and self.miss:
            raise ValueError("the cost of a miss is weighed against that of an alert; add decision.cost.alert=")
        return self


class DecisionConfig(Section):
    """At most one rule. Without any, the model keeps the threshold that it has."""

    alert_rate: Fraction | None = None
    false_positive_rate: Fraction | None = None
    cost: CostConfig = CostConfig()

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        rules = {
            "alert_rate": self.alert_rate,
            "false_positive_rate": self.false_positive_rate,
            "cost": self.cost.alert,
        }
        if len(given := [name for name, value in rules.items() if value is not None]) > 1:
            raise ValueError(f"{' and '.join(given)} each set the threshold; keep one")
        return self


#: A hash of the settings names a command's ledger of paid jobs. A section that came later must not rename it.
Decision = Annotated[DecisionConfig, Field(exclude_if=lambda value: value == DecisionConfig())]
