"""Where the work runs."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from qsift.config.base import Section


class CpuConfig(Section):
    """Threads of this process."""

    name: Literal["cpu"]
    workers: PositiveInt | None


class DaskConfig(Section):
    """A Dask cluster."""

    name: Literal["dask"]
    address: str | None
    workers: PositiveInt | None
    timeout: PositiveFloat


ComputeConfig = Annotated[CpuConfig | DaskConfig, Field(discriminator="name")]
