"""What ``QuantumAutoencoder.fit`` is given, as matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.data.tables.screening import identifier_reason
from qsift.errors import QsiftError


def is_stack(X: Any) -> bool:
    """Whether ``X`` is a stack of grey images."""
    return getattr(X, "ndim", 2) == 3


def flat(X: Any) -> Any:
    return X.reshape(len(X), X.shape[1] * X.shape[2]) if is_stack(X) else X


def real_pairs(X: Any, encoding: Any) -> Any:
    """Return complex state vectors as real rows, each amplitude's two parts side by side, and others as they are."""
    if not isinstance(X, np.ndarray) or X.dtype.kind != "c":
        return X
    if encoding != "state":
        raise QsiftError(f'X: Complex data not supported by the encoding "{encoding}". Pass encoding="state".')
    return np.ascontiguousarray(X, complex).view(float)


def hold_out(X: Any, share: float, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return the rows to train on, and a random share to hold out. Each has at least one row."""
    count = int(np.clip(round(share * len(X)), 1, len(X) - 1))
    held_out = rng.permutation(len(X)) < count
    return X[~held_out], X[held_out]


def fit_columns(frame: pd.DataFrame, may_be_missing: Sequence[str]) -> tuple[TableEncoder, np.ndarray, dict[str, str]]:
    """Return the encoder and the matrix of the columns that describe the rows, and why each other one is left out."""
    encoder, matrix = fit_encoder(frame, may_be_missing=may_be_missing)
    left_out = {}
    for place, (name, kind) in enumerate(zip(encoder.names, encoder.kinds, strict=True)):
        typed = frame.iloc[:, place].astype("str") if kind == "text" else pd.Series(matrix[:, place])
        if kind != "date" and (reason := identifier_reason(name, typed)):
            left_out[name] = reason
    used = [name not in left_out for name in encoder.names]
    if not any(used):
        raise QsiftError("X: every column is a row number or an identifier. Give columns that describe the rows.")
    return encoder.select([name for name in encoder.names if name not in left_out]), matrix[:, used], left_out


def anomaly_flags(y_val: Any, count: int) -> np.ndarray:
    """Return which of ``count`` validation rows are anomalies. Without labels, none is."""
    if y_val is None:
        return np.zeros(count, bool)
    labels = np.asarray(y_val)
    if labels.shape != (count,):
        raise QsiftError(f"y_val: its shape is {labels.shape}, but X_val has {count:,} rows. Give one label a row.")
    if others := [label for label in pd.unique(labels).tolist() if label not in (0, 1)]:
        raise QsiftError(f"y_val: {others[0]!r} is not a label. Give 1 for an anomaly and 0 for a normal row.")
    if labels.all():
        raise QsiftError("y_val: every row is an anomaly, and only normal rows set the threshold. Add some to X_val.")
    return labels.astype(bool)
