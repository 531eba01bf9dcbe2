"""Which data a model was fitted on, and which of its rows it has not seen."""

from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Origin:
    dataset_hash: str
    split_seed: int
    test_rows_hash: str

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
