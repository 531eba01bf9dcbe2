"""Reading the labels of a file that comes in chunks."""

from threading import Lock

import numpy as np
import pandas as pd

from qsift.data.labels import classes_spelt_as_gaps, evident_positive, find_classes
from qsift.data.names import quote, value_key
from qsift.data.tables.values import as_text
from qsift.errors import QsiftError
from qsift.models.target import Target

#: What a row's label can say.
UNLABELLED, NORMAL, POSITIVE = -1, 0, 1
#: A column with more values than this holds no classes.
_MOST_CLASSES = 1000


class LabelReader:
    """Puts each class on its side, by the class's name alone, so that a month without any fraud is read too."""

    def __init__(self, target: Target, missing: tuple[str, ...], first_labels: pd.Series) -> None:
        """``first_labels`` settle, for the whole file, whether "None" is a class or a gap."""
        self._target, self._missing, self._lock = target, missing, Lock()
        self._spared = classes_spelt_as_gaps(first_labels, [*target.positive, *target.negative], missing)
        self._sides: dict[str, int] = {}

    def sides(self, labels: pd.Series) -> np.ndarray:
        """Return `POSITIVE`, `NORMAL` or `UNLABELLED` for each row."""
        codes, words = pd.factorize(labels)
        text = as_text(pd.Series(words), self._missing, self._spared)
        keys = [None if pd.isna(word) else value_key(word) for word in text]
        with self._lock:
            new = set(keys) - {None, *self._sides}
            if len(self._sides) + len(new) > _MOST_CLASSES:
                raise QsiftError(f"label: {quote(labels.name)} has over {_MOST_CLASSES:,} values. Name another column.")
            self._sides |= {key: self._side_of(key) for key in sorted(filter(None, new))}
            sides = [UNLABELLED if key is None else self._sides[key] for key in keys]
        return np.array([*sides, UNLABELLED], np.int8)[codes]

    def check(self) -> None:
        """Refuse a file whose classes are not those that were named, since all would then fall on one side."""
        target, classes = self._target, list(self._sides)
        setting, named = ("positive", target.positive) if target.positive else ("negative", target.negative)
        found = set(self._sides.values())
        could_be_one_class = len(classes) == 1 and _evident_side(classes[0]) in (None, *found)
        if classes and named and not could_be_one_class and len(found) == 1:
            try:
                find_classes(named[:1], classes, setting)
            except QsiftError as error:
                raise QsiftError(f"{error} Name this file's class with {setting}=.", error.private) from None

    def _side_of(self, name: str) -> int:
        positive, negative = self._target.positive, self._target.negative
        if any(_is_class(wanted, name) for wanted in positive):
            return POSITIVE
        if any(_is_class(wanted, name) for wanted in negative):
            return NORMAL
        if positive or negative:
            return UNLABELLED if positive and negative else NORMAL if positive else POSITIVE
        if (side := _evident_side(name)) is None:
            raise QsiftError(
                f"positive: it is not evident whether the class {quote(name)} is positive. Name the positive class "
                "with positive=, or the normal one with negative=.",
                private=[quote(name)],
            )
        return side


def _is_class(wanted: str, name: str) -> bool:
    try:
        return bool(find_classes([wanted], [name], "positive"))
    except QsiftError:
        return False


def _evident_side(name: str) -> int | None:
    """Return the side of a class such as "yes" or "legitimate", as it would be judged beside a plain 0 or 1."""
    equal_counts = np.ones(2)
    if evident_positive([name, "0"], equal_counts) == 0:
        return POSITIVE
    return NORMAL if evident_positive([name, "1"], equal_counts) == 1 else None
