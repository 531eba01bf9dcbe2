"""The two classes of a kernel estimator, and their weights."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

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


def class_weights(class_weight: Any, classes: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return each row's factor on C."""
    if class_weight is None:
        return np.ones(len(positive))
    if class_weight != "balanced" and not isinstance(class_weight, dict):
        raise QsiftError(f'class_weight: {class_weight!r} is not allowed. Give "balanced" or a dict of labels.')
    index = positive.astype(int)
    weights = compute_class_weight(class_weight, classes=classes, y=classes[index])
    for weight in weights.tolist():
        check({"class_weight": weight}, {"class_weight": number()})
    return weights[index]
