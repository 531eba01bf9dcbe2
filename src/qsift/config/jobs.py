"""The whole configuration of each command."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from qsift.config.autoencoder import AnsatzConfig, DetectorConfig, OptimizerConfig
from qsift.config.backend import BackendConfig
from qsift.config.base import Fraction, Section
from qsift.config.compute import ComputeConfig
from qsift.config.dataset import DatasetConfig, ReadOptions, Word, Words
from qsift.config.decision import Decision, DecisionConfig
from qsift.config.selection import FeatureMapConfig, SelectionConfig

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1, max_length=250)]


class TrackingConfig(Section):
    """Where a run is filed in MLflow."""

    experiment: Name | None
    run_name: Name | None


class SweepConfig(Section):
    """How a sweep chooses its jobs."""

    trials: Annotated[int, Field(ge=1)] | None = None


class RegistrySettings(Section):
    """Where a command's model goes in the registry."""

    model_name: Name | None = Field(alias="register")  # pydantic models already have a `register`
    alias: Name | None

    @field_validator("model_name")
    @classmethod
    def _name_fits_a_uri(cls, name: str | None) -> str | None:
        if name and (set(name) & set("/:@#?%") or not name.strip()):
            raise ValueError("a model's name is part of its URI, so it cannot hold any of / : @ # ? %")
        return name

    @field_validator("alias")
    @classmethod
    def _alias_is_allowed(cls, alias: str | None) -> str | None:
        if alias and not alias.replace("-", "").replace("_", "").isalnum():
            raise ValueError("an alias holds only letters, digits, - and _")
        if alias and (alias.lower() == "latest" or (alias[0] in "vV" and alias[1:].isdigit())):
            raise ValueError("MLflow reserves latest and v1, v2, ...; try alias=champion")
        return alias

    @model_validator(mode="after")
    def _alias_has_a_model(self) -> Self:
        if self.alias and not self.model_name:
            raise ValueError("alias: an alias belongs to a registered model; add register=NAME")
        return self


class RunConfig(RegistrySettings):
    """What ``train`` and ``select`` share."""

    dataset: DatasetConfig
    backend: BackendConfig
    compute: ComputeConfig
    tracking: TrackingConfig
    seed: Seed
    baselines: bool
    decision: Decision = DecisionConfig()
    promote: Literal["always", "if_better"]
    output: Path | None
    # These change no result, so they stay out of the hash that names a command's ledger of paid jobs.
    figures: Literal["svg", "pdf"] | None = Field(None, exclude=True)
    verify: bool = Field(False, exclude=True)
    sweep: SweepConfig = Field(SweepConfig(), exclude=True)

    @model_validator(mode="after")
    def _promotion_has_an_alias(self) -> Self:
        if self.promote == "if_better" and not self.alias:
            raise ValueError("promote: if_better needs an alias to move; add alias=champion")
        return self


class TrainConfig(RunConfig):
    """``qsift train``."""

    circuit: AnsatzConfig
    optimizer: OptimizerConfig
    detector: DetectorConfig
    start_from: str | None
    columns_from: str | None
    gradient_starts: int = Field(0, ge=0, le=100_000, exclude=True)

    @field_validator("circuit", mode="before")
    @classmethod
    def _is_an_ansatz(cls, circuit: Any) -> Any:
        if "layers" not in circuit:
            raise ValueError("that is a feature map for `select`; `train` needs an ansatz, such as circuit=ring")
        return circuit


class SelectConfig(RunConfig):
    """``qsift select``."""

    circuit: FeatureMapConfig
    selection: SelectionConfig
    ship: Literal["quantum", "xgboost", "mixed"] = Field("quantum", exclude=True)  # as for `figures`

    @model_validator(mode="after")
    def _can_ship(self) -> Self:
        if self.ship != "quantum" and not (
            self.baselines and self.backend.name == "exact" and self.dataset.kind == "table"
        ):
            raise ValueError(f"ship: {self.ship} needs a table, baselines=true and backend=exact; or use ship=quantum")
        return self

    @field_validator("circuit", mode="before")
    @classmethod
    def _is_a_feature_map(cls, circuit: Any) -> Any:
        if "layers" in circuit:
            raise ValueError("that is an ansatz for `train`; `select` needs a feature map, such as circuit=zz")
        return circuit


class PrepareConfig(Section):
    """``qsift prepare``."""

    dataset: DatasetConfig
    output: Path | None


class PredictConfig(Section):
    """``qsift predict``."""

    backend: BackendConfig
    model: str
    input: Path
    output: Path
    read: ReadOptions
    keep: Words | None
    explain: bool
    seed: Seed
    decision: Decision = DecisionConfig()


class EvaluateConfig(RegistrySettings):
    """``qsift evaluate``."""

    model: Annotated[Words, Field(min_length=1)]
    input: Path
    read: ReadOptions
    label: Word | None
    positive: Words
    negative: Words
    time_column: Word | None
    prevalence: Fraction | None
    decision: DecisionConfig
    tracking: TrackingConfig
    output: Path | None
    seed: Seed


CONFIGS: dict[str, type[Section]] = {
    "train": TrainConfig,
    "select": SelectConfig,
    "prepare": PrepareConfig,
    "predict": PredictConfig,
    "evaluate": EvaluateConfig,
}
