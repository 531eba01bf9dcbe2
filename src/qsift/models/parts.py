"""What a model is made of, and the one list of the kinds that can be stored."""

from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.circuits.forms import Circuits
from qsift.data.images.encode import ImageEncoder
from qsift.data.images.pixels import PixelEncoder
from qsift.data.tables.encode import TableEncoder
from qsift.kernels.scorer import KernelScorer
from qsift.models.trees import MixedScorer, TreeScorer

if TYPE_CHECKING:
    from qsift.circuits.programs import DeviceProgram


class Scorer(Protocol):
    """Encoded rows in, scores out, with NumPy alone."""

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return a score for each row, which depends on that row alone. Higher is more anomalous."""

    def circuits(self) -> Circuits:
        """Return the circuit for each quantum library."""

    def to_state(self) -> dict[str, Any]:
        """Return JSON values and numeric arrays, and no training row."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo ``to_state``, of this release or any earlier one."""


@runtime_checkable
class GivesReasons(Protocol):
    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Return each feature's share of each row's score."""


@runtime_checkable
class RunsOnDevices(Protocol):
    def device_program(self, max_bases: int) -> "DeviceProgram":
        """Return what a device runs, with its observable in at most ``max_bases`` measurement bases."""


Encoder = TableEncoder | ImageEncoder | PixelEncoder

#: Each kind under the name that ``model.json`` stores, which never changes.
ENCODERS: dict[str, type[Encoder]] = {"table": TableEncoder, "images": ImageEncoder, "pixels": PixelEncoder}
SCORERS: dict[str, type[Scorer]] = {
    "autoencoder": AutoencoderScorer,
    "kernel": KernelScorer,
    "trees": TreeScorer,
    "mixed": MixedScorer,
}
