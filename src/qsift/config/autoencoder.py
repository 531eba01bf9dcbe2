"""The settings of the autoencoder: its circuit, its optimizer and how scores become alarms."""

from typing import Annotated, Any, Literal

from pydantic import Field

from qsift.config.base import Fraction, Section

Rate = Annotated[float, Field(gt=0, le=100)]


class AnsatzConfig(Section):
    name: str
    layers: int = Field(ge=1, le=1000)
    trash_qubits: int | None = Field(ge=1, le=12)


class _Training(Section):
    epochs: int = Field(ge=1, le=100_000)
    patience: int | None = Field(ge=1, le=100_000)
    restarts: int = Field(ge=0, le=1000)
    keep_best: bool


class LbfgsConfig(_Training):
    name: Literal["lbfgs"]
    iterations: int = Field(ge=1, le=100_000)


class DescentConfig(_Training):
    name: Literal["adam", "sgd"]
    lr: Rate
    schedule: Literal["constant", "piecewise", "cosine"]
    decay: tuple[Rate, ...] = Field(min_length=1)
    batch_size: int = Field(ge=1, le=65_536)
    shuffle: bool


OptimizerConfig = Annotated[LbfgsConfig | DescentConfig, Field(discriminator="name")]


class DetectorConfig(Section):
    encoding: Literal["auto", "image", "table", "amplitude"]
    false_positive_rate: Fraction


def estimator_arguments(
    circuit: AnsatzConfig, optimizer: OptimizerConfig, detector: DetectorConfig, *, images: bool
) -> dict[str, Any]:
    """Return the keyword arguments of ``QuantumAutoencoder``, all but ``random_state``."""
    arguments = {
        "ansatz": circuit.name,
        "optimizer": optimizer.name,
        **circuit.model_dump(exclude={"name"}),
        **optimizer.model_dump(exclude={"name"}),
        **detector.model_dump(),
    }
    if detector.encoding == "auto":  # a job knows what it has read, and need not guess from the values
        arguments["encoding"] = "image" if images else "table"
    return arguments
