"""The classes of a kernel estimator, and their weights."""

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


def classes_of(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels, sorted, and each row's place among them."""
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise QsiftError("y: found 1 class. Give rows of two classes or more.")
    return classes, labels


def class_weights(
    class_weight: Any, classes: np.ndarray, labels: np.ndarray, row_weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's factor on C from its place among the classes. A number is the positive class's factor."""
    check({"class_weight": class_weight}, {"class_weight": CLASS_WEIGHT})
    if not isinstance(class_weight, str | dict):
        if class_weight is not None and len(classes) > 2:
            raise QsiftError(
                f"class_weight: none of {len(classes)} classes is the positive one. Give a dict of labels."
            )
        return np.where(labels, float(class_weight or 1), 1.0)
    index = labels.astype(int)
    weights = compute_class_weight(class_weight, classes=classes, y=classes[index], sample_weight=row_weights)
    for weight in weights.tolist():
        check({"class_weight": weight}, {"class_weight": number()})
    return weights[index]


def checked_weights(name: str, weights: Any, labels: np.ndarray) -> np.ndarray:
    """Return a weight for each row: those given, or ones."""
    if weights is None:
        return np.ones(len(labels))
    weights = np.asarray(weights, float)
    if weights.shape != labels.shape:
        raise QsiftError(f"{name}: shape {weights.shape} does not fit. Give one for each of the {len(labels)} rows.")
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise QsiftError(f"{name}: {weights[bad][0]} is not allowed. Give each row a finite weight of 0 or more.")
    if not np.bincount(labels, weights).all():
        raise QsiftError(f"{name}: the weights of a whole class are zero. Give each class some weight.")
    return weights
