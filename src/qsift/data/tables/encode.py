"""Turn typed columns into one finite number each, the same way in training and in a saved model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from qsift.data.tables.categories import draw_folds, fit_categories, look_up
from qsift.data.tables.columns import Kind
from qsift.data.tables.dates import as_days
from qsift.data.tables.inference import typed_frame
from qsift.data.tables.problems import Problems, first_problem
from qsift.data.tables.schema import Schema
from qsift.errors import QsiftError

_LARGEST_FLOAT = float(np.finfo(float).max)
#: Rows from which a typical value is taken for the example.
_EXAMPLE_ROWS = 256
#: The example's value is rounded to one part in this many of its column's range.
_EXAMPLE_STEPS = 256


@dataclass(frozen=True, eq=False)
class _Fitted:
    """What is learnt about one column. Dates are counted in days since 1970."""

    #: What stands for a missing number or date, or for an unseen category.
    fill: float
    #: What stands for -inf and +inf: round numbers beyond the training values.
    low: float = 0.0
    high: float = 0.0
    digests: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    numbers: np.ndarray = field(default_factory=lambda: np.empty(0))

    def finite(self, numbers: np.ndarray) -> np.ndarray:
        return np.nan_to_num(numbers, nan=self.fill, neginf=self.low, posinf=self.high)


_STORED = {"number": ("fill", "low", "high"), "date": ("fill", "low", "high"), "text": ("fill", "digests", "numbers")}


class TableEncoder:
    """Fitted preprocessing of a table; see ``fit_encoder``. It stores no row and no user's text but names."""

    def __init__(self, schema: Schema, fitted: Iterable[_Fitted]) -> None:
        self.schema = schema
        self._fitted = tuple(fitted)
        self.names: tuple[str, ...] = schema.names
        self.kinds: tuple[Kind, ...] = schema.kinds
        #: The columns in which a missing value is imputed rather than refused.
        self.may_be_missing = tuple(column.name for column in schema.columns if column.may_be_missing)
        self._known = {i: set(self._fitted[i].digests.tolist()) for i, kind in enumerate(self.kinds) if kind == "text"}

    def encode(self, rows: pd.DataFrame | np.ndarray) -> tuple[np.ndarray, Problems]:
        """Return the matrix and the unusable rows, whose faulty cells are filled in so that all of it is finite."""
        matrix, categories, problems = self.schema.apply(rows, self._known)
        for i, found in categories.items():
            fitted = self._fitted[i]
            matrix[:, i] = look_up(found, fitted.digests, fitted.numbers, fitted.fill)
        for i in np.flatnonzero(~np.isfinite(matrix).all(axis=0)).tolist():
            matrix[:, i] = self._fitted[i].finite(matrix[:, i])
        return matrix, problems

    def transform(self, rows: pd.DataFrame | np.ndarray) -> np.ndarray:
        """Encode raw or typed columns, found by name, and refuse the first unusable row."""
        matrix, problems = self.encode(rows)
        if problems:
            row, problem = first_problem(problems, getattr(rows, "index", None))
            raise problem.error(row)
        return matrix

    def select(self, names: Sequence[str]) -> "TableEncoder":
        """Return the encoder of just these columns, in this order."""
        schema, fitted = self.schema.select(names), dict(zip(self.names, self._fitted, strict=True))
        return TableEncoder(schema, [fitted[name] for name in schema.names])

    def with_schema(self, schema: Schema) -> "TableEncoder":
        """Return the encoder that reads text as ``schema`` says. Which columns may have gaps stays as fitted."""
        return TableEncoder(schema.select(self.names).allowing_gaps(self.may_be_missing), self._fitted)

    def example(self) -> pd.DataFrame:
        """Return one made-up row of the right types."""
        row: dict[str, float | str] = {}
        for name, kind, fitted in zip(self.names, self.kinds, self._fitted, strict=True):
            if kind == "number":
                row[name] = float(f"{fitted.fill:.2g}")
            else:
                row[name] = str(np.datetime64(int(fitted.fill), "D")) if kind == "date" else "example"
        return pd.DataFrame([row])

    def to_state(self) -> dict[str, Any]:
        columns = [
            {key: getattr(fitted, key) for key in _STORED[kind]}
            for kind, fitted in zip(self.kinds, self._fitted, strict=True)
        ]
        return {"schema": self.schema.to_state(), "columns": columns}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TableEncoder":
        if "schema" in state:
            schema = Schema.from_state(state["schema"])
        else:
            schema = Schema.from_format_1(state["columns"], state["conventions"])
        columns = zip(schema.kinds, state["columns"], strict=True)
        return cls(schema, [_Fitted(**{key: column[key] for key in _STORED[kind]}) for kind, column in columns])


def _fit_numbers(numbers: np.ndarray, may_be_missing: bool) -> _Fitted:
    """Learn the column, and make ``numbers`` finite in place.

    The extremes belong to single rows, so only bounds on a coarse grid are kept, which many extremes share.
    """
    all_finite = np.isfinite(numbers).all()
    known = numbers if all_finite else numbers[np.isfinite(numbers)]
    if not known.size:
        known = np.zeros(1)
    low, high = float(known.min()), float(known.max())
    step = _power_of_two_above((high - low) or max(1.0, abs(high)))
    below = max((math.floor(low / step) - 1) * step, -_LARGEST_FLOAT)
    above = min((math.ceil(high / step) + 1) * step, _LARGEST_FLOAT)
    fitted = _Fitted(below, below, above)  # as it stays for ticks and blanks, which the median would make one
    if not may_be_missing:  # Then the fill serves the example alone.
        typical, fine = _median(known[:: max(1, len(known) // _EXAMPLE_ROWS)]), step / _EXAMPLE_STEPS
        fitted = replace(fitted, fill=typical - math.remainder(typical, fine))
    elif low < high:
        fitted = replace(fitted, fill=_median(known))
    if not all_finite:
        numbers[:] = fitted.finite(numbers)
    return fitted


def _power_of_two_above(span: float) -> float:
    """The exponent is held to a range in which the result and its fractions are ordinary floats."""
    return 2.0 ** math.ceil(np.clip(math.log2(span), -1000, 1023))


def _median(numbers: np.ndarray) -> float:
    return 2 * float(np.median(numbers / 2))  # halved, so that the middle two cannot overflow


def fit_encoder(
    frame: pd.DataFrame,
    labels: np.ndarray | None = None,
    seed: int = 0,
    may_be_missing: Iterable[str] | None = None,
) -> tuple[TableEncoder, np.ndarray]:
    """Fit an encoder on training rows, and return it with their float64 matrix (in column-major order).

    Numbers stay as they are and dates become days. Text becomes its category's rate of true ``labels``, or
    its rarity if there are none. The matrix is cross-fitted, so that no row's own label shows in it: train
    on it, not on ``transform(frame)``. A missing value is imputed in columns that have gaps here or are
    named in ``may_be_missing``, and refused in the others.
    """
    frame = pd.DataFrame(frame) if not isinstance(frame, pd.DataFrame) else frame
    if frame.empty:
        raise QsiftError(f"a table of shape {frame.shape} has nothing to learn from. Give it rows and columns.")
    frame, schema = typed_frame(frame)
    gaps = set(may_be_missing if may_be_missing is not None else ())
    matrix = np.empty(frame.shape, order="F")
    fitted, folds = [], None
    for i, (name, column) in enumerate(frame.items()):
        if column.hasnans:
            gaps.add(name)
        if schema.kinds[i] != "text":
            matrix[:, i] = as_days(column) if schema.kinds[i] == "date" else column.to_numpy()
            fitted.append(_fit_numbers(matrix[:, i], name in gaps))
            continue
        if labels is not None and folds is None:
            labels = np.asarray(labels, dtype=bool)
            folds = draw_folds(labels, seed)
        digests, numbers, unseen, matrix[:, i] = fit_categories(column, labels, folds)
        fitted.append(_Fitted(unseen, digests=digests, numbers=numbers))
    return TableEncoder(schema.allowing_gaps(gaps), fitted), matrix
