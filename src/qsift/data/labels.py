"""Decide which values of a label mark the positive class."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from qsift.data.names import listing, quote, value_key
from qsift.errors import QsiftError, did_you_mean

_POSITIVE = re.compile(
    r"1|true|t|yes|y|ja|oui|s[ií]|pos(itive)?|bad|fraud\w*|anomal\w+|abnormal|outliers?|phishing|malicious"
    r"|attack|spam|suspicious|defect\w*|fault\w*|default(ed)?|chargeback|illicit"
)
_NEGATIVE = re.compile(
    r"0|false|f|no|n|nein|non|neg(ative)?|good|ok|normal|legit\w*|genuine|valid|benign|inliers?|clean|ham|licit"
    r"|(not?|non)[ _-]?(fraud|anomal|default|defect)\w*"
)


def class_codes(labels: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's class (-1 for none) and the classes as first spelt, case and spaces aside."""
    codes, words = pd.factorize(labels)
    merged, _ = pd.factorize(np.array([value_key(word) for word in words], dtype=object))
    first = np.unique(merged, return_index=True)[1]
    names = [str(words[position]) for position in first]
    return np.append(merged, -1)[codes], [value_key(name) if name.endswith(".0") else name for name in names]


def find_classes(wanted: Sequence[str], classes: Sequence[str], setting: str) -> list[int]:
    """Return the positions of the classes that a setting names."""
    keys = [value_key(name) for name in classes]
    # YAML and Hydra turn yes into true before it gets here.
    alike = {
        "true": ("true", "yes", "1", "on"),
        "false": ("false", "no", "0", "off"),
        "1": ("1", "true"),
        "0": ("0", "false"),
    }
    found = []
    for name in wanted:
        key = next((key for key in alike.get(value_key(name), (value_key(name),)) if key in keys), None)
        if key is None:
            hint = did_you_mean(name, classes) or f" The classes are {listing(sorted(classes), 10)}."
            raise QsiftError(f"{setting}: no row has the class {quote(name)}.{hint}")
        found.append(keys.index(key))
    return found


def evident_positive(classes: Sequence[str], counts: np.ndarray) -> int | None:
    """Return which of two classes is the positive one, if their names say so.

    1/2 and -1/1 are used both ways round, so there the higher one must also be the rarer.
    """
    if len(classes) != 2:
        return None
    keys = [value_key(name) for name in classes]
    if set(keys) in ({"1", "2"}, {"-1", "1"}):
        higher = int(int(keys[1]) > int(keys[0]))
        return higher if counts[higher] < counts[1 - higher] else None
    votes = [bool(_POSITIVE.fullmatch(key)) - bool(_NEGATIVE.fullmatch(key)) for key in keys]
    # One telling word is enough, but not a single letter or digit: "F" may stand for fraud.
    sure = 0 not in votes or len(keys[1 - votes.index(0)]) > 3
    return int(votes[1] > votes[0]) if votes[0] != votes[1] and sure else None


def describe_classes(classes: Sequence[str], counts: np.ndarray) -> str:
    """List the commonest classes with their rows, for a message."""
    shown = [f"{quote(classes[i])} ({counts[i]:,})" for i in np.argsort(-counts, kind="stable")[:6]]
    return ", ".join(shown) + (f" and {len(classes) - 6:,} more" if len(classes) > 6 else "")


def binary_labels(
    codes: np.ndarray, classes: Sequence[str], positive: Sequence[str], column: str
) -> tuple[np.ndarray, str]:
    """Return a table's labels and its positive class in words."""
    counts = np.bincount(codes, minlength=len(classes))
    if len(classes) < 2:
        found = f"only the class {quote(classes[0])}" if classes else "no values"
        raise QsiftError(
            f"dataset.label: {quote(column)} has {found}, and two classes are needed. Name another column, "
            "or train without dataset.label."
        )
    if positive:
        chosen = find_classes(positive, classes, "dataset.positive")
    elif (evident := evident_positive(classes, counts)) is not None:
        chosen = [evident]
    else:
        runner_up = classes[np.argsort(-counts, kind="stable")[1]]
        raise QsiftError(
            f"dataset.positive: {quote(column)} has the classes {describe_classes(classes, counts)}. "
            f"Say which marks a positive row, as in dataset.positive={quote(runner_up)}."
        )
    labels = np.isin(codes, chosen)
    if labels.all():
        raise QsiftError(f"dataset.positive: {listing(positive)} leaves no normal rows. Name fewer classes.")
    return labels, f"{column} = {' or '.join(classes[i] for i in chosen)}"
