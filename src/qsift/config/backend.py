"""What evaluates circuits."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from qsift.config.base import Section

RowCount = Annotated[int, Field(ge=4, le=10_000_000)]


class ExactConfig(Section):
    """State vectors, without shots or noise."""

    name: Literal["exact"]


class _DeviceConfig(Section):
    device: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")] | None
    shots: Annotated[int, Field(ge=1, le=10_000_000)]
    bases: Annotated[int, Field(ge=1, le=6561)]
    optimization_level: Annotated[int, Field(ge=0, le=3)]
    search: Literal["exact", "device"]
    search_train_rows: Annotated[int, Field(ge=2, le=10_000)]
    search_validation_rows: Annotated[int, Field(ge=2, le=10_000_000)]


class NoiseConfig(Section):
    """A user's own noise. A rate of 0 is own noise too, so that a sweep from 0 changes nothing but the rate."""

    one_qubit: Annotated[float, Field(ge=0, le=1)] | None = None
    two_qubit: Annotated[float, Field(ge=0, le=1)] | None = None
    readout: Annotated[float, Field(ge=0, le=0.4)] | None = None
    model: str | None = None

    @property
    def given(self) -> list[str]:
        return list(self.model_dump(exclude_none=True))


class AerConfig(_DeviceConfig):
    """Finite shots on a simulator, ideal, or with a fake device's noise or the user's own."""

    name: Literal["aer"]
    rows: RowCount
    resilience_level: Annotated[int, Field(ge=0, le=1)]
    noise: NoiseConfig = NoiseConfig()

    @model_validator(mode="after")
    def _noise_has_one_source(self) -> Self:
        if self.device and self.noise.given:
            raise ValueError("a device has noise of its own; set either backend.device or backend.noise.*")
        if self.noise.model and len(self.noise.given) > 1:
            raise ValueError("backend.noise.model takes the place of the rates; set either, not both")
        return self


class IbmConfig(_DeviceConfig):
    """A device of IBM Quantum."""

    name: Literal["ibm"]
    rows: RowCount | Literal["auto"]
    resilience_level: Annotated[int, Field(ge=0, le=2)]
    account: str | None
    mode: Literal["job", "batch", "session"]
    budget: Annotated[float, Field(ge=0, le=1e9)]
    dynamical_decoupling: bool
    twirling: bool


def _without_credentials(settings: Any) -> Any:
    """Settings are logged, and a bad value is quoted in its error, so a token must get to neither."""
    if isinstance(settings, Mapping) and re.search(r"[\w-]{40}", repr(dict(settings))):
        raise ValueError(
            "one of its settings looks like a token, and settings are logged. Save an IBM Quantum account, "
            "or set QISKIT_IBM_TOKEN in the environment."
        )
    return settings


BackendConfig = Annotated[
    ExactConfig | AerConfig | IbmConfig, Field(discriminator="name"), BeforeValidator(_without_credentials)
]
