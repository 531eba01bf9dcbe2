"""Which data a model was fitted on, and which of its rows it has not seen."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Origin:
    dataset_hash: str
    split_seed: int
    test_rows_hash: str
    #: The hash of the file that the rows came from, which no setting changes. Format 1 lacks it and the rest.
    source_hash: str | None = None
    #: The ``dataset.split`` settings, and those of ``dataset.read`` that decide which rows the file has.
    split: dict[str, Any] = field(default_factory=dict)
    layout: dict[str, Any] = field(default_factory=dict)
    #: The part of the split that each row of that file is in, as `qsift.data.split` numbers them.
    parts: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8), compare=False)

    def to_state(self) -> dict[str, Any]:
        bits = np.packbits([self.parts >> 1, self.parts & 1], axis=1)
        return asdict(self) | {"parts": {"rows": len(self.parts), "bits": bits}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if "parts" not in state:
            return cls(**state)
        high, low = np.unpackbits(state["parts"]["bits"], axis=1, count=state["parts"]["rows"])
        return cls(**state | {"parts": 2 * high + low})
