"""The rules for the estimator's arguments."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from qsift.autoencoder.circuit import MAX_QUBITS
from qsift.autoencoder.fitting import ENCODINGS
from qsift.errors import QsiftError

_Rule = tuple[str, Callable[[Any], bool]]


def _whole(low: int, high: float = math.inf) -> _Rule:
    text = f"a whole number from {low} " + ("up" if high == math.inf else f"to {high:,}")
    return text, lambda value: isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


def _below(high: float) -> _Rule:
    return f"a number above 0 and below {high}", lambda value: isinstance(value, Real) and 0 < float(value) < high


def _one_of(*names: str) -> _Rule:
    return f"one of {', '.join(names)}", lambda value: isinstance(value, str) and value in names


def _optional(rule: _Rule) -> _Rule:
    return f"None or {rule[0]}", lambda value: value is None or rule[1](value)


_FLAG: _Rule = ("True or False", lambda value: isinstance(value, bool | np.bool_))
_RATE = _below(1000)
_RULES: dict[str, _Rule] = {
    "ansatz": ("a name or a function", lambda value: isinstance(value, str) or callable(value)),
    "layers": _whole(1, 1000),
    "trash_qubits": _optional(_whole(1, MAX_QUBITS)),
    "encoding": _one_of(*ENCODINGS),
    "optimizer": _one_of("lbfgs", "adam", "sgd"),
    "epochs": _whole(1),
    "iterations": _whole(1),
    "batch_size": _whole(1),
    "shuffle": _FLAG,
    "lr": _optional(_RATE),
    "schedule": _one_of("constant", "piecewise", "cosine"),
    "decay": ("a list of factors above 0", lambda v: np.ndim(v) == 1 and len(v) > 0 and all(map(_RATE[1], v))),
    "patience": _optional(_whole(1)),
    "restarts": _whole(0),
    "keep_best": _FLAG,
    "false_positive_rate": _below(1),
    "validation_size": _below(1),
}


def check_arguments(arguments: dict[str, Any]) -> None:
    for name, (rule, holds) in _RULES.items():
        if not holds(arguments[name]):
            raise QsiftError(f"{name}: {arguments[name]!r} is not allowed. Give {rule}.")
