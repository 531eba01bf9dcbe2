"""A blurred record of the training rows, which shows when many of them come back.

It is a Bloom filter with one hash: each row sets one bit. It is kept small on purpose, so that about one other row in
sixteen matches too. It therefore proves nothing about a single row, and guessing rows to test mostly finds false ones.
Labels play no part in it.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from qsift.data.names import fold_name
from qsift.data.tables.schema import Schema

_BITS_A_ROW = 16
#: The columns with the most distinct values tell rows apart. That is judged on a sample.
_MOST_COLUMNS, _SAMPLE_ROWS = 12, 2000
#: Whoever knows the rest of a row could try each value of a column with so few, such as an age or a diagnosis.
#: Such columns are therefore left out, if the others still give this share of the rows a bit of their own.
_FEW_VALUES, _OWN_BITS = 256, 0.95
#: Standard errors by which matches must exceed chance to count.
_TELLING = 4
_SECONDS_A_DAY = 86_400
#: The multipliers of the SplitMix64 hash. Stored models depend on them.
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@dataclass(frozen=True, eq=False)
class Fingerprints:
    schema: Schema
    bits: np.ndarray
    #: The share of new rows that match, and the variance of that figure. In a table of a few discrete columns new
    #: rows often equal training rows, and the share is measured on held-out rows. Otherwise it is known exactly.
    chance: float
    chance_variance: float = 0.0

    @classmethod
    def of(cls, schema: Schema, training: pd.DataFrame, held_out: pd.DataFrame) -> Self:
        sample = training.iloc[:: 1 + len(training) // _SAMPLE_ROWS]
        variety = sample.nunique().sort_values(ascending=False, kind="stable").iloc[:_MOST_COLUMNS]
        hard_to_guess = variety[variety > min(_FEW_VALUES, len(sample) // 2)]
        for names in (hard_to_guess.index, variety.index):
            chosen = schema.select(list(names)).allowing_gaps(names)
            bits = np.zeros(_BITS_A_ROW * len(training), bool)
            bits[_hashes(chosen, training) % np.uint64(len(bits))] = True
            if len(names) and np.count_nonzero(bits) >= _OWN_BITS * len(training):
                break
        prints = cls(chosen, np.packbits(bits, bitorder="little"), float(bits.mean()))
        matched = prints.matches(held_out)
        if len(matched) and prints.share_learnt(int(matched.sum()), len(matched)):
            chance = float(matched.mean())
            return replace(prints, chance=chance, chance_variance=chance * (1 - chance) / len(matched))
        return prints

    def absent_columns(self, names: Collection[str]) -> list[str]:
        """Return the columns that `matches` needs, and that a table with these names lacks."""
        folded = set(map(fold_name, names))
        return [name for name in self.schema.names if fold_name(name) not in folded]

    def matches(self, rows: pd.DataFrame) -> np.ndarray:
        """Mark every training row, and by chance some others."""
        places = (_hashes(self.schema, rows) % np.uint64(8 * len(self.bits))).astype(np.intp)
        return (self.bits[places // 8] >> (places % 8) & 1).astype(bool)

    def share_learnt(self, matched: int, rows: int) -> float:
        """Estimate the share of training rows among rows of which so many matched; 0 if chance explains them."""
        excess = matched / rows - self.chance
        error = np.sqrt(self.chance * (1 - self.chance) / rows + self.chance_variance)
        return excess / (1 - self.chance) if excess > _TELLING * error else 0.0

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"schema": self.schema.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Schema.from_state(state["schema"]), state["bits"], state["chance"], state["chance_variance"])


def _hashes(schema: Schema, rows: pd.DataFrame) -> np.ndarray:
    """Hash the rows' values. Numbers count in single precision and dates to the second, as any format keeps them."""
    numbers, categories, _ = schema.apply(rows, dict.fromkeys(range(len(schema.names)), ()))
    hashes = np.zeros(len(rows), np.uint64)
    for place, kind in enumerate(schema.kinds):
        if kind == "text":
            cells = categories[place]
        else:
            with np.errstate(over="ignore"):
                values = numbers[:, place]
                values = np.rint(values * _SECONDS_A_DAY) if kind == "date" else values.astype(np.float32)
            cells = np.where(np.isnan(values), np.inf, values).astype(float) + 0.0  # -0.0 becomes 0.0
        hashes ^= cells.view(np.uint64)
        for mixer in _MIXERS:
            hashes = (hashes ^ hashes >> np.uint64(30)) * mixer
        hashes ^= hashes >> np.uint64(31)
    return hashes
