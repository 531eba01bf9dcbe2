"""Turn typed columns into one finite number each, the same way in training and in a saved model."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from qsift.data.tables.calendar import Calendar
from qsift.data.tables.categories import Categories, category_digests, draw_folds, fit_categories
from qsift.data.tables.columns import Kind
from qsift.data.tables.dates import as_days
from qsift.data.tables.inference import typed_frame
from qsift.data.tables.numbers import Numbers, are_codes, code_digests
from qsift.data.tables.problems import Problems, first_problem
from qsift.data.tables.schema import Schema, TypedRows
from qsift.errors import QsiftError

Treatment = Numbers | Categories | Calendar


class TableEncoder:
    """Fitted preprocessing of a table; see ``fit_encoder``. It stores no row and no user's text but names."""

    def __init__(
        self, schema: Schema, fitted: Iterable[Treatment], again: Iterable[tuple[int, Treatment]] = ()
    ) -> None:
        self.schema = schema
        self._fitted = tuple(fitted)
        #: Columns, by position, that are encoded a second time and appended, for the second part of a mixed model.
        self._again = tuple(again)
        self.names: tuple[str, ...] = schema.names
        self.kinds: tuple[Kind, ...] = schema.kinds
        #: The columns in which a missing value is imputed rather than refused.
        self.may_be_missing = tuple(column.name for column in schema.columns if column.may_be_missing)
        self._known = {
            i: set(each.digests.tolist()) for i, each in enumerate(self._fitted) if isinstance(each, Categories)
        }

    @property
    def sources(self) -> np.ndarray:
        """The position of the input column that each column of the matrix comes from."""
        return np.array([*range(len(self.names)), *(place for place, _ in self._again)])

    def categories_of(self, place: int) -> np.ndarray | None:
        """Return the sorted digests of a column's stored categories; None if it is not one of categories."""
        fitted = self._fitted[place]
        return fitted.digests if isinstance(fitted, Categories) else None

    def read(self, rows: pd.DataFrame | np.ndarray) -> TypedRows:
        """Return the rows' values. Whole numbers that are codes are among the categories too."""
        typed = self.schema.apply(rows, self._known)
        typed.categories.update({i: code_digests(typed.numbers[:, i]) for i in self._known.keys() - typed.categories})
        return typed

    def encode_typed(self, typed: TypedRows) -> np.ndarray:
        """Return the matrix, for which ``typed.numbers`` is overwritten."""
        matrix = typed.numbers
        appended = [_encoded(fitted, typed, place) for place, fitted in self._again]
        finite = np.isfinite(matrix).all(axis=0).tolist()
        for place, fitted in enumerate(self._fitted):
            if not (isinstance(fitted, Numbers) and finite[place]):
                matrix[:, place] = _encoded(fitted, typed, place)
        return np.column_stack([matrix, *appended]) if appended else matrix

    def encode(self, rows: pd.DataFrame | np.ndarray) -> tuple[np.ndarray, Problems]:
        """Return the matrix and the unusable rows, whose faulty cells are filled in so that all of it is finite."""
        typed = self.read(rows)
        return self.encode_typed(typed), typed.problems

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
        return TableEncoder(schema.select(self.names).allowing_gaps(self.may_be_missing), self._fitted, self._again)

    def followed_by(self, other: "TableEncoder") -> "TableEncoder":
        """Return the encoder whose matrix is this one's and then that of ``other``, which reads some of its columns."""
        return TableEncoder(
            self.schema, self._fitted, zip(map(self.names.index, other.names), other._fitted, strict=True)
        )

    def example(self) -> pd.DataFrame:
        """Return one made-up row of the right types."""
        row: dict[str, Any] = {}
        for name, kind, fitted in zip(self.names, self.kinds, self._fitted, strict=True):
            number = float(f"{fitted.fill:.2g}") if isinstance(fitted, Numbers) else 0.0
            row[name] = {"number": number, "date": "2024-01-31", "text": "example"}[kind]
        return pd.DataFrame([row])

    def to_state(self) -> dict[str, Any]:
        state = {"schema": self.schema.to_state(), "columns": [asdict(fitted) for fitted in self._fitted]}
        return state | {"again": [(place, asdict(fitted)) for place, fitted in self._again]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TableEncoder":
        if "schema" in state:
            schema = Schema.from_state(state["schema"])
        else:
            schema = Schema.from_format_1(state["columns"], state["conventions"])
        again = [(place, _treatment(stored)) for place, stored in state.get("again", ())]
        return cls(schema, map(_treatment, state["columns"]), again)


def _encoded(fitted: Treatment, typed: TypedRows, place: int) -> np.ndarray:
    if not isinstance(fitted, Categories):
        return fitted.encode(typed.numbers[:, place])
    return fitted.encode(
        typed.categories[place] if place in typed.categories else code_digests(typed.numbers[:, place])
    )


def _treatment(state: dict[str, Any]) -> Treatment:
    """Format 1 has its dates as `Numbers`, in days since 1970, and more keys than these."""
    kind: Any = Calendar if "effects" in state else Categories if "digests" in state else Numbers
    return kind(**{field.name: state[field.name] for field in fields(kind)})


def fit_encoder(
    frame: pd.DataFrame,
    labels: np.ndarray | None = None,
    seed: int = 0,
    may_be_missing: Iterable[str] | None = None,
) -> tuple[TableEncoder, np.ndarray]:
    """Fit an encoder on training rows, and return it with their float64 matrix (in column-major order).

    Numbers stay as they are. Categories become their rate of true ``labels``, or their rarity if there are none,
    and so do the hour and weekday of a date. The matrix is cross-fitted, so that no row's own label shows in it:
    train on it, not on ``transform(frame)``. A missing value is imputed in columns that have gaps here or are
    named in ``may_be_missing``, and refused in the others.
    """
    frame = pd.DataFrame(frame) if not isinstance(frame, pd.DataFrame) else frame
    if frame.empty:
        raise QsiftError(f"a table of shape {frame.shape} has nothing to learn from. Give it rows and columns.")
    frame, schema = typed_frame(frame)
    gaps = set(may_be_missing if may_be_missing is not None else ())
    matrix = np.empty(frame.shape, order="F")
    labels = None if labels is None else np.asarray(labels, dtype=bool)
    folds = cache(lambda: None if labels is None else draw_folds(labels, seed))
    fitted: list[Treatment] = []
    for i, ((name, column), kind) in enumerate(zip(frame.items(), schema.kinds, strict=True)):
        if column.hasnans:
            gaps.add(name)
        if kind == "date":
            calendar, matrix[:, i] = Calendar.fit(as_days(column), labels, folds())
            fitted.append(calendar)
            continue
        values = category_digests(column) if kind == "text" else column.to_numpy(float)
        if kind == "text" or (labels is not None and are_codes(values, labels)):
            found = values if kind == "text" else code_digests(values)
            digests, numbers, unseen, matrix[:, i] = fit_categories(found, labels, folds())
            fitted.append(Categories(digests, numbers, unseen))
        else:
            fitted.append(Numbers.fit(values, labels, name in gaps))
            matrix[:, i] = values if np.isfinite(values).all() else fitted[-1].encode(values)
    return TableEncoder(schema.allowing_gaps(gaps), fitted), matrix
