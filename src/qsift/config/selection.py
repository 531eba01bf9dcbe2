"""The settings of ``select``: the feature map and the search."""

from typing import Annotated, Any, Literal

from pydantic import Field

from qsift.config.base import Fraction, Section

Qubits = Annotated[int, Field(ge=1, le=12)]
Rows = Annotated[int, Field(ge=2, le=10_000_000)]


class FeatureMapConfig(Section):
    """``name`` is z, zz, pauli, or ``module:function`` for a function that returns a Qiskit circuit."""

    name: Annotated[str, Field(pattern=r"^(z|zz|pauli|[\w.]+:[\w.]+)$")]
    reps: Annotated[int, Field(ge=1, le=100)]
    # Only the maps that use them have these keys.
    entanglement: Literal["full", "linear", "circular"] | None = None
    paulis: Annotated[list[Annotated[str, Field(pattern=r"^I*[XYZ][IXYZ]*$")]], Field(min_length=1)] | None = None


class SelectionConfig(Section):
    kpi: Literal[
        "average_precision",
        "roc_auc",
        "balanced_accuracy",
        "accuracy",
        "precision",
        "recall",
        "f1",
        "recall_at_fpr",
    ]
    false_positive_rate: Fraction
    max_features: Qubits
    start_size: Qubits
    tolerance: Annotated[float, Field(ge=-1, le=1)]
    beam_width: Annotated[int, Field(ge=1, le=1000)]
    include: list[int | str]
    exclude: list[int | str]
    folds: Annotated[int, Field(ge=1, le=20)] | Literal["auto"]
    train_rows: Rows
    validation_rows: Rows
    refit_rows: Rows
    undersampling: Literal["hard", "random", "balanced"]
    bandwidth: Annotated[float, Field(gt=0, le=100)] | Literal["auto"]
    C: Annotated[float, Field(gt=0, le=1e6)] | Literal["auto"]
    dry_run: bool


def estimator_arguments(circuit: FeatureMapConfig, selection: SelectionConfig) -> dict[str, Any]:
    """Return the keyword arguments of ``QuantumFeatureSelector`` that these sections decide."""
    arguments = circuit.model_dump(exclude_none=True) | selection.model_dump(exclude={"dry_run"})
    arguments["feature_map"], arguments["scoring"] = arguments.pop("name"), arguments.pop("kpi")
    arguments["drop_identifiers"] = False  # The dataset is screened already, and `dataset.keep` has the last word.
    return {name: tuple(value) if isinstance(value, list) else value for name, value in arguments.items()}
