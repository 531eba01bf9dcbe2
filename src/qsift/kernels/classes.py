"""The two classes of a kernel estimator, and their weights."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from qsift.config.selection import CLASS_WEIGHT
from qsift.errors import QsiftError
from qsift.rules import check, number


def two_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two labels, sorted, and which rows have the second: the positive class."""
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) != 2:
        raise QsiftError(
            f"y: found {len(classes)} class(es). Only binary classification is supported. "
            "Give rows of exactly two classes."
        )
    return classes, y == classes[1]


def class_weights(
    class_weight: Any, classes: np.ndarray, positive: np.ndarray, row_weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's factor on C from its class. A number is the positive class's factor."""
    check({"class_weight": class_weight}, {"class_weight": CLASS_WEIGHT})
    if not isinstance(class_weight, str | dict):
        return np.where(positive, float(class_weight or 1), 1.0)
    index = positive.astype(int)
    weights = compute_class_weight(class_weight, classes=classes, y=classes[index], sample_weight=row_weights)
    for weight in weights.tolist():
        check({"class_weight": weight}, {"class_weight": number()})
    return weights[index]


def checked_weights(name: str, weights: Any, positive: np.ndarray) -> np.ndarray:
    """Return a weight for each row: those given, or ones."""
    if weights is None:
        return np.ones(len(positive))
    weights = np.asarray(weights, float)
    if weights.shape != positive.shape:
        raise QsiftError(f"{name}: shape {weights.shape} does not fit. Give one for each of the {len(positive)} rows.")
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise QsiftError(f"{name}: {weights[bad][0]} is not allowed. Give each row a finite weight of 0 or more.")
    if not (weights[positive].any() and weights[~positive].any()):
        raise QsiftError(f"{name}: the weights of a whole class are zero. Give both classes some weight.")
    return weights
