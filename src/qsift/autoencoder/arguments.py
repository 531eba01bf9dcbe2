"""The rules for the estimator's arguments."""

import numpy as np

from qsift.autoencoder.circuit import MAX_QUBITS
from qsift.autoencoder.fitting import ENCODINGS
from qsift.rules import Rule, number, one_of, whole

_FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
_RATE = number(below=1000)

RULES = {
    "ansatz": Rule("a name or a function", lambda value: isinstance(value, str) or callable(value)),
    "layers": whole(1, 1000),
    "trash_qubits": whole(1, MAX_QUBITS).or_else(None),
    "encoding": one_of(ENCODINGS),
    "optimizer": one_of(["lbfgs", "adam", "sgd"]),
    **dict.fromkeys(["epochs", "iterations", "batch_size"], whole(1)),
    "shuffle": _FLAG,
    "lr": _RATE.or_else(None),
    "schedule": one_of(["constant", "piecewise", "cosine"]),
    "decay": Rule("a list of factors above 0", lambda v: np.ndim(v) == 1 and len(v) > 0 and all(map(_RATE.holds, v))),
    "patience": whole(1).or_else(None),
    "restarts": whole(0),
    "keep_best": _FLAG,
    **dict.fromkeys(["false_positive_rate", "validation_size"], number(below=1)),
}
