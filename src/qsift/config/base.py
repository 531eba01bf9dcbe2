"""What every section of the configuration has in common."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from qsift.rules import Rule

Fraction = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    """A validated group of settings.

    The defaults live in ``conf/``. A default here is what a config that was stored without the setting means.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    #: By key, the rules that this section shares with an estimator.
    rules: ClassVar[dict[str, Rule]] = {}

    @field_validator("*")
    @classmethod
    def _follows_its_rule(cls, value: Any, info: ValidationInfo) -> Any:
        rule = cls.rules.get(str(info.field_name))
        if rule and not rule.holds(value):
            raise ValueError(f"it should be {rule.text}")
        return value
