"""Where the work runs."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from qsift.config.base import Section


class CpuConfig(Section):
    """Threads of this process."""

    name: Literal["cpu"]
    gpu: ClassVar[bool] = False
    workers: PositiveInt | None


class GpuConfig(Section):
    """This machine's NVIDIA GPU for a search's candidates, and threads for the rest."""

    name: Literal["gpu"]
    gpu: ClassVar[bool] = True
    workers: PositiveInt | None


class DaskConfig(Section):
    """A Dask cluster."""

    name: Literal["dask"]
    address: str | None
    workers: PositiveInt | None
    timeout: PositiveFloat
    gpu: bool = False


ComputeConfig = Annotated[CpuConfig | GpuConfig | DaskConfig, Field(discriminator="name")]
