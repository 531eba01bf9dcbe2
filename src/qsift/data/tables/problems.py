"""Why a row cannot be scored, and how many such rows are too many."""

from typing import NamedTuple

import pandas as pd

from qsift.data.names import quote
from qsift.errors import QsiftError

#: More unusable rows than this share point to a wrong file or setting, which may spoil the other rows unseen.
_MOST_SHARE = 0.05
#: A short input may have this many, as long as they are no majority.
_MOST_IN_SHORT_INPUT = 10


class Problem(NamedTuple):
    """What is wrong with a row. ``reason`` gives the rule and the remedy, and follows the value if there is one."""

    reason: str
    column: str | None = None
    value: str | None = None

    def describe(self, row: int | None = None) -> str:
        place = [f"column {quote(self.column)}"] if self.column is not None else []
        if row is not None:
            place.append(f"row {row:,}")
        what = self.reason if self.value is None else f"{quote(self.value)} {self.reason}"
        return f"{', '.join(place)}: {what}" if place else what

    def error(self, row: int, preface: str = "") -> QsiftError:
        return QsiftError(preface + self.describe(row), private=[] if self.value is None else [quote(self.value)])


#: The first problem of each unusable row, by the row's position.
Problems = dict[int, Problem]


def first_problem(problems: Problems, index: object) -> tuple[int, Problem]:
    """Return the first problem and its row, counted from 1: by the index if that is a range, as in a file's chunks."""
    position = min(problems)
    return (index[position] if isinstance(index, pd.RangeIndex) else position) + 1, problems[position]


def refuse_if_many(unusable: int, rows: int, first: tuple[int, Problem]) -> None:
    """Stop if too many of the rows cannot be scored, and name the first."""
    if unusable > max(_MOST_SHARE * rows, min(_MOST_IN_SHORT_INPUT, rows / 2)):
        row, problem = first
        raise problem.error(row, f"{unusable:,} of {rows:,} rows cannot be scored. The first is " if rows > 1 else "")
