"""How a setting's rule is written. `qsift.config` states each rule once, for the commands and the estimators."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from qsift.errors import QsiftError, did_you_mean

#: The widest model that is one matrix of 4^qubits complex numbers: 268 MB at this limit.
MAX_QUBITS = 12
#: The widest feature map. One of its states takes 8 MB in single precision.
MAX_MAP_QUBITS = 20
#: What can rank a search's candidates. Journals store a candidate's KPIs in this order.
KPIS = ("average_precision", "roc_auc", "balanced_accuracy", "accuracy", "precision", "recall", "f1", "recall_at_fpr")


class Rule(NamedTuple):
    """What a value must be, in words and as a test, and the words that it may have been meant to be."""

    text: str
    holds: Callable[[Any], bool]
    names: tuple[str, ...] = ()

    def or_else(self, other: str | None) -> "Rule":
        """Allow one more value, such as None or ``"auto"``."""
        return Rule(f"{other!r} or {self.text}", lambda value: _is(value, other) or self.holds(value), self.names)


def whole(low: int, high: float = math.inf) -> Rule:
    text = f"a whole number from {low} " + ("up" if high == math.inf else f"to {high:,}")
    return Rule(text, lambda value: _is_a(value, Integral) and low <= value <= high)


def number(above: float = 0, below: float = math.inf) -> Rule:
    bounds = [f"{side} {bound:g}" for side, bound in (("above", above), ("below", below)) if math.isfinite(bound)]
    text = f"a number {' and '.join(bounds)}" if bounds else "a finite number"
    return Rule(text, lambda value: _is_a(value, Real) and above < value < below)


def one_of(choices: Iterable[str]) -> Rule:
    names = tuple(choices)
    return Rule(f"one of {', '.join(names)}", lambda value: isinstance(value, str) and value in names, names)


FLAG = Rule("true or false", lambda value: str(value) in ("True", "False") and not isinstance(value, str))
SHARE = number(below=1)


def check(arguments: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Refuse the first argument that breaks its rule."""
    for name, rule in rules.items():
        value = arguments.get(name)
        if name in arguments and not rule.holds(value):
            raise QsiftError(
                f"{name}: {value!r} is not allowed. Give {rule.text}.{did_you_mean(str(value), rule.names)}"
            )


def _is(value: Any, other: str | None) -> bool:
    return isinstance(value, str | None) and value == other


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
