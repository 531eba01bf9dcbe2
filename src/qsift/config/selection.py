"""The settings of ``select``: the feature map and the search."""

import math
from typing import Annotated, Any

from pydantic import Field

from qsift.config.base import Section
from qsift.rules import FLAG, KPIS, MAX_MAP_QUBITS, SHARE, Rule, number, one_of, whole

_KERNEL = one_of(["fidelity", "projected"])
#: For the settings and for the estimators alike.
MAP_RULES = {
    "reps": whole(1, 100),
    "entanglement": one_of(["full", "linear", "circular"]),
    "kernel": _KERNEL,
    "gamma": number(),
    "trainable": FLAG,
}
_LOSS, _SCALING = one_of(["hinge", "least_squares", "logistic"]), one_of(["adaptive", "robust"])
CLASS_WEIGHT = (
    Rule("a number above 0, or a dict of labels", lambda value: isinstance(value, dict) or number().holds(value))
    .or_else("balanced")
    .or_else(None)
)
CLASSIFIER_RULES = MAP_RULES | {
    "loss": _LOSS,
    "kernel": _KERNEL._replace(
        text=f"{_KERNEL.text}, or an object with evaluate(X, Y)",
        holds=lambda value: hasattr(value, "evaluate") or _KERNEL.holds(value),
    ),
    "prototypes": FLAG,
    "scaling": _SCALING,
    **dict.fromkeys(["C", "tol"], number()),
    "bandwidth": number().or_else(None),
}
RULES = MAP_RULES | {
    "loss": _LOSS.or_else("auto"),
    "scaling": _SCALING,
    "class_weight": CLASS_WEIGHT.or_else("auto"),
    "strategy": one_of(["forward", "floating"]),
    "shortlist": whole(1).or_else(None),
    "significance": number().or_else(None),
    "resamples": whole(0),
    **dict.fromkeys(["kpi", "scoring"], one_of(KPIS)),
    "undersampling": one_of(["soft", "hard", "random", "balanced"]),
    **dict.fromkeys(["min_features", "max_features"], whole(1, MAX_MAP_QUBITS).or_else(None)),
    "start_size": whole(1, MAX_MAP_QUBITS),
    "beam_width": whole(1),
    **dict.fromkeys(["train_rows", "refit_rows", "validation_rows"], whole(2)),
    **dict.fromkeys(["validation_size", "false_positive_rate"], SHARE),
    "bandwidth": number().or_else("auto").or_else(None),
    "C": number().or_else("auto"),
    "folds": whole(1).or_else("auto"),
    "tolerance": number(above=-math.inf),
    "prevalence": SHARE.or_else(None),
}


class FeatureMapConfig(Section):
    """``name`` is z, zz, pauli, or ``module:function`` for a function that returns a Qiskit circuit."""

    rules = MAP_RULES
    name: Annotated[str, Field(pattern=r"^(z|zz|pauli|[\w.]+:[\w.]+)$")]
    reps: int
    kernel: str = "fidelity"
    gamma: float = 0.25
    trainable: bool = False
    # Only the maps that use them have these keys.
    entanglement: str | None = None
    paulis: Annotated[list[Annotated[str, Field(pattern=r"^I*[XYZ][IXYZ]*$")]], Field(min_length=1)] | None = None


class SelectionConfig(Section):
    rules = RULES
    kpi: str
    false_positive_rate: float
    max_features: int | None
    start_size: int
    tolerance: float
    beam_width: int
    include: list[int | str]
    exclude: list[int | str]
    folds: int | str
    train_rows: int
    validation_rows: int
    refit_rows: int
    undersampling: str
    bandwidth: float | str | None
    C: float | str
    dry_run: bool
    loss: str = "hinge"
    scaling: str = "robust"
    class_weight: float | str | None = None
    weight_column: str | None = None
    strategy: str = "forward"
    shortlist: int | None = None
    significance: float | None = None
    resamples: int = 0
    min_features: int | None = None


def estimator_arguments(circuit: FeatureMapConfig, selection: SelectionConfig) -> dict[str, Any]:
    """Return the keyword arguments of ``QuantumFeatureSelector`` that these sections decide."""
    arguments = circuit.model_dump(exclude_none=True) | selection.model_dump(exclude={"dry_run", "weight_column"})
    arguments["feature_map"], arguments["scoring"] = arguments.pop("name"), arguments.pop("kpi")
    arguments["drop_identifiers"] = False  # The dataset is screened already, and `dataset.keep` has the last word.
    return {name: tuple(value) if isinstance(value, list) else value for name, value in arguments.items()}
