"""The settings of the autoencoder: its circuit, its optimizer and how scores become flags."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field

from qsift.config.base import Section
from qsift.plugins import names_a_function
from qsift.rules import FLAG, MAX_QUBITS, SHARE, Rule, number, one_of, whole

_RATE = number(below=1000)
_ENCODING = one_of(["auto", "image", "table", "amplitude", "angle", "phase", "state"])
#: What ``circuit.layers=auto`` is in simulation, where depth is cheap, and under a device's noise, where gate errors
#: soon outweigh what a layer adds (benchmarks/device_depth.py).
DEEP, SHALLOW = 48, 8
#: The optimizers that need losses alone, and so can train on a device.
MEASURING_OPTIMIZERS = ("spsa", "parameter_shift")
#: The share of unlabelled training rows that may be anomalies, by default.
MAX_CONTAMINATION = 0.1

#: For the settings and for ``QuantumAutoencoder`` alike.
RULES = {
    "ansatz": Rule("a name, a function or a circuit", lambda value: _may_be_an_ansatz(value)),
    "layers": whole(1, 1000),
    "trash_qubits": whole(1, MAX_QUBITS).or_else(None),
    "encoding": Rule(
        f"{_ENCODING.text}, or a function (module:function)",
        lambda value: _ENCODING.holds(value) or callable(value) or names_a_function(value),
        _ENCODING.names,
    ),
    "prototypes": whole(0, 4096).or_else("auto"),
    "max_contamination": Rule("a share from 0 to 0.5", lambda share: number(-1).holds(share) and 0 <= share <= 0.5),
    "optimizer": one_of(["lbfgs", "adam", "sgd", "spsa", "parameter_shift"]),
    "perturbation": number(below=math.pi / 2),
    **dict.fromkeys(["epochs", "iterations"], whole(1)),
    "batch_size": whole(1).or_else("auto"),
    **dict.fromkeys(["shuffle", "keep_best"], FLAG),
    "lr": _RATE.or_else(None),
    "schedule": one_of(["constant", "piecewise", "cosine"]),
    "decay": Rule("a list of factors above 0", lambda factors: _are_rates(factors)),
    "patience": whole(1).or_else(None),
    "restarts": whole(0),
    **dict.fromkeys(["false_positive_rate", "validation_size"], SHARE),
}


def _may_be_an_ansatz(value: Any) -> bool:
    return isinstance(value, str) or callable(value) or hasattr(value, "num_qubits")


def _are_rates(values: Any) -> bool:
    return hasattr(values, "__len__") and len(values) > 0 and all(map(_RATE.holds, values))


class AnsatzConfig(Section):
    rules = RULES | {"layers": RULES["layers"].or_else("auto")}
    name: str
    layers: int | str
    trash_qubits: int | None


class _Training(Section):
    rules = RULES
    epochs: int
    patience: int | None
    restarts: int
    keep_best: bool


class LbfgsConfig(_Training):
    name: Literal["lbfgs"]
    iterations: int


class DescentConfig(_Training):
    name: Literal["adam", "sgd"]
    lr: float
    schedule: str
    decay: tuple[float, ...]
    batch_size: int | str
    shuffle: bool


class _Measured(_Training):
    rules = RULES | {"batch_size": whole(1)}
    iterations: int
    batch_size: int
    lr: float
    schedule: str
    decay: tuple[float, ...]


class SpsaConfig(_Measured):
    name: Literal["spsa"]
    perturbation: float


class ParameterShiftConfig(_Measured):
    name: Literal["parameter_shift"]


OptimizerConfig = Annotated[
    LbfgsConfig | DescentConfig | SpsaConfig | ParameterShiftConfig, Field(discriminator="name")
]


class DetectorConfig(Section):
    rules = RULES | {"max_contamination": RULES["max_contamination"].or_else(None)}
    encoding: str
    prototypes: int | str = 0
    max_contamination: float | None = None
    false_positive_rate: float


def estimator_arguments(
    circuit: AnsatzConfig,
    optimizer: OptimizerConfig,
    detector: DetectorConfig,
    *,
    images: bool,
    labelled: bool,
    noisy: bool = False,
) -> dict[str, Any]:
    """Return the keyword arguments of ``QuantumAutoencoder``, all but ``random_state``."""
    arguments = {
        "ansatz": circuit.name,
        "optimizer": optimizer.name,
        **circuit.model_dump(exclude={"name"}),
        **optimizer.model_dump(exclude={"name"}),
        **detector.model_dump(),
    }
    if circuit.layers == "auto":  # Training from losses alone slows with every angle, so it is shallow too.
        arguments["layers"] = SHALLOW if noisy or optimizer.name in MEASURING_OPTIMIZERS else DEEP
    if detector.encoding == "auto":  # a job knows what it has read, and need not guess from the values
        arguments["encoding"] = "image" if images else "table"
    if detector.max_contamination is None:  # rows that are labelled normal are trusted
        arguments["max_contamination"] = 0.0 if labelled else MAX_CONTAMINATION
    return arguments
