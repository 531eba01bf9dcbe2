"""Decide which values of a label mark the positive class."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from qsift.data.names import listing, quote, value_key
from qsift.data.tables.values import MISSING, missing_keys
from qsift.errors import QsiftError, did_you_mean

_POSITIVE = re.compile(
    r"1|true|t|yes|y|ja|oui|s[ií]|pos(itive)?|bad|fraud(s|ulent|ster)?|anomal(y|ies|ous)|abnormal|outliers?|phishing|malicious"
    r"|attack|spam|suspicious|defect(s|ive)?|fault[sy]?|default(ed)?|chargeback|illicit"
)
_NEGATIVE = re.compile(
    r"0|false|f|no|n|nein|none?|neg(ative)?|good|ok|normal|legit\w*|genuine|valid|benign|inliers?|clean|ham|licit"
    r"|(not?|non)[ _-]?(fraud|anomal|default|defect|fault)\w*|(fraud|anomaly|defect|fault)[ _-]?(less|free)"
)
#: One telling word is enough, but not a shorter one than this: "F" may stand for false or for fraud.
_SHORTEST_TELLING_WORD = 4
_LISTED_CLASSES = 6


def classes_spelt_as_gaps(labels: pd.Series, named: Sequence[str], missing: tuple[str, ...]) -> set[str]:
    """Return the spellings of a missing value that are classes in this label.

    Those are the ones that the user has ``named`` as classes. So is "None", as in a column of kinds of attack, unless
    the label has numbers or another word for a normal row.
    """
    named_keys = set(map(value_key, named))
    others = named_keys.union(map(value_key, labels.dropna().unique())) - missing_keys(missing)
    has_normal_class = any(_NEGATIVE.fullmatch(key) or key.lstrip("-").isdecimal() for key in others)
    none_is_class = not has_normal_class and "none" not in map(value_key, missing)
    return (named_keys & MISSING - {""}) | ({"none"} if none_is_class else set())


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
            raise QsiftError(f"{setting}: no row has the class {quote(name)}.{hint}", private=[hint])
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
    leanings = [1 if _POSITIVE.fullmatch(key) else -1 if _NEGATIVE.fullmatch(key) else 0 for key in keys]
    if leanings[0] == leanings[1]:
        return None
    telling = [key for key, leaning in zip(keys, leanings, strict=True) if leaning]
    if len(telling) == 1 and len(telling[0]) < _SHORTEST_TELLING_WORD:
        return None
    return int(leanings[1] > leanings[0])


def describe_classes(classes: Sequence[str], counts: np.ndarray) -> str:
    """List the commonest classes with their rows, for a message."""
    shown = [f"{quote(classes[i])} ({counts[i]:,})" for i in np.argsort(-counts, kind="stable")[:_LISTED_CLASSES]]
    return ", ".join(shown) + (f" and {len(classes) - len(shown):,} more" if len(classes) > len(shown) else "")


def binary_labels(
    codes: np.ndarray, classes: Sequence[str], positive: Sequence[str], negative: Sequence[str], column: str
) -> tuple[np.ndarray, str]:
    """Return a table's labels and its positive class in words."""
    counts = np.bincount(codes, minlength=len(classes))
    if len(classes) < 2:
        found = f"only the class {quote(classes[0])}" if classes else "no values"
        raise QsiftError(
            f"dataset.label: {quote(column)} has {found}, and two classes are needed. Name another column, "
            "or train without dataset.label.",
            private=map(quote, classes),
        )
    if negative:
        normal = find_classes(negative, classes, "dataset.negative")
        labels = ~np.isin(codes, normal)
        if not labels.any():
            raise QsiftError(f"dataset.negative: {listing(negative)} leaves no positive rows. Name fewer classes.")
        return labels, f"{column} other than {' or '.join(classes[i] for i in normal)}"
    if positive:
        chosen = find_classes(positive, classes, "dataset.positive")
    elif (evident := evident_positive(classes, counts)) is not None:
        chosen = [evident]
    else:
        commonest, runner_up = (quote(classes[i]) for i in np.argsort(-counts, kind="stable")[:2])
        found = describe_classes(classes, counts)
        raise QsiftError(
            f"dataset.positive: {quote(column)} has the classes {found}. Say which marks a positive row, as in "
            f"dataset.positive={runner_up}, or which is normal, as in dataset.negative={commonest}.",
            private=[found, commonest, runner_up],
        )
    labels = np.isin(codes, chosen)
    if labels.all():
        raise QsiftError(f"dataset.positive: {listing(positive)} leaves no normal rows. Name fewer classes.")
    return labels, f"{column} = {' or '.join(classes[i] for i in chosen)}"
