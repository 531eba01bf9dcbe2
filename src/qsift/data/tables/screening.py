"""Spot the columns that would make scores meaningless: identifiers, and stand-ins for the label."""

import re

import numpy as np
import pandas as pd

from qsift.curves import Curve
from qsift.data.tables import values
from qsift.data.tables.categories import MIN_ROWS, category_digests, draw_folds, fit_categories
from qsift.data.tables.columns import kind_of
from qsift.data.tables.dates import as_days, looks_like_date

#: A column that reaches this ROC AUC alone all but gives the label away.
GIVEAWAY_AUC = 0.99
#: With fewer rows, distinct values say nothing; an ``_id`` with fewer values is a category.
_FEW = 20
#: The rows of each class on which a column is tried as a stand-in for the label.
_PER_CLASS = 2_000
#: The first rows show fractions at once, and a file that is streamed is judged by this many of its own.
_FIRST_ROWS, _JUDGED_ROWS = 1_000, 10_000
_NEARLY_ALL, _ALL_BUT_SLIPS = 0.9, 0.99
#: Whole numbers fill a range that is less than this many times their count.
_FULL_RANGE = 1.1
#: Equally long numbers are identifiers from six digits on.
_SHORTEST_ID = 100_000
#: Minutes count up and restart too.
_LONGEST_CYCLE = 60

_ID = re.compile(r"(.* )?(ids?|uu?id|guid|identifier|iban)( \d)?|id [a-z].*|unnamed 0|index level \d")
_MAYBE_ID = re.compile(
    r"(.* )?(no|nr|num|number|key|ref|reference|code|index|idx|row|serial|account|phone)"
    r"|.*(?<!pa)(?<!val)(?<!b)(?<!gr)id"
)
_COUNTER = re.compile(r"index|idx|(row|line|record|seq|serial)( no| nr| num| number| index)?|no|nr")
_NAMELESS = re.compile(r"column \d+")
_OWNER = re.compile(
    r"(customer|cust|client|account|acct|card|cardholder|cc|user|patient|member|policy|device|subject|household)"
    r"( ?(id|no|nr|num|number|key|name|hash|code))?"
)
_MEASURE = re.compile(
    r"time|(?<!candi)date|stamp|epoch|second|\b(ts|dt|at|ms|step|day|days|year|age)\b|amount|amt|balance|price|cost"
    r"|income|salary|value|total|\bcount\b|size|bytes|length|duration|revenue|score|cents"
)


def _words(name: str) -> str:
    """``CustomerID`` and ``customer_id`` become ``customer id``."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _named_like_identifier(name: str, surely: bool = False) -> bool:
    return bool(_ID.fullmatch(_words(name)) or (not surely and _MAYBE_ID.fullmatch(_words(name))))


def identifier_reason(name: str, column: pd.Series) -> str | None:
    """Say why a typed column names its rows rather than describes them, if it does.

    Dates and fractions never do. Whole numbers do only when nearly all differ, and they count up, fill a
    range, are all equally long or have a name such as ``PolicyNumber``. A name such as ``Time`` or
    ``Amount`` clears all but an exact count.
    """
    kind = kind_of(column)
    if kind == "date" or (
        kind == "number" and (np.nan_to_num(column.to_numpy()[:_FIRST_ROWS].astype(float)) % 1).any()
    ):
        return None
    known = column.dropna()
    distinct = known.nunique()
    if _named_like_identifier(name, surely=True) and (distinct > _FEW or distinct == len(column) > 2):
        return "identifier"
    if len(known) < _FEW:
        return None
    if kind == "text":
        return "identifier or free text" if 2 * distinct > len(known) and distinct > _FEW else None
    numbers = known.to_numpy(float)
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return None
    if distinct < _NEARLY_ALL * len(known):
        return "row number" if _counts_afresh(name, numbers, distinct) else None
    low, high, steps = numbers.min(), numbers.max(), np.diff(numbers)
    if (steps == 1).all():
        return "row number"
    if _MEASURE.search(_words(name)):
        return None
    if high - low < _FULL_RANGE * distinct or (steps >= 0).all() or (steps <= 0).all():
        return "row number"
    equally_long = low >= _SHORTEST_ID and int(np.log10(low)) == int(np.log10(high))
    all_differ = distinct >= _ALL_BUT_SLIPS * len(known)
    return "identifier" if (equally_long and all_differ) or _named_like_identifier(name) else None


def _counts_afresh(name: str, numbers: np.ndarray, distinct: int) -> bool:
    """Whether whole numbers are a counter that restarts, as in files that were joined, and perhaps shuffled since."""
    if _MEASURE.search(_words(name)) or distinct <= _FEW:
        return False
    steps, named = np.diff(numbers), bool(_COUNTER.fullmatch(_words(name)))
    counts_up = np.mean(steps > 0) >= _NEARLY_ALL and np.median(steps) == 1
    fills_a_range = _NEARLY_ALL * np.ptp(numbers) < distinct and _FEW * distinct > len(numbers)
    if counts_up and (named or distinct > _LONGEST_CYCLE):
        return True
    if _NAMELESS.fullmatch(_words(name)) and distinct > _LONGEST_CYCLE and numbers.min() in (0, 1):
        # It may be pandas' index or a measure. Only in a counter is no value commoner than the one before it.
        named = bool((np.diff(np.unique(numbers, return_counts=True)[1]) <= 0).all())
    return bool(named and fills_a_range)


def may_name_a_group(name: str, column: pd.Series) -> bool:
    """Whether a column may say whose rows these are: it has the name for that, and many values, which repeat."""
    if not (_named_like_identifier(name, surely=True) or _OWNER.fullmatch(_words(name))) or kind_of(column) == "date":
        return False
    return _FEW < column.nunique() < column.count()


def is_repeating_id(column: pd.Series) -> bool:
    """Whether an identifier's values come up often enough, as a merchant's do, for each to have a risk of its own."""
    return bool(column.count() >= MIN_ROWS * column.nunique())


def identifier_columns(chunk: pd.DataFrame) -> list[str]:
    """Return the columns of a file's untyped chunk that look like row numbers or identifiers."""
    found = []
    for name, column in chunk.iloc[:_JUDGED_ROWS].items():
        if kind_of(column) == "text":
            text = values.as_text(column)
            if looks_like_date(text).any():
                continue
            if (numbers := values.plain_numbers(text, ".")) is None:
                numbers = np.fmax(*(values.parse_numbers(text, mark) for mark in ".,"))
            column = pd.Series(numbers) if 2 * np.count_nonzero(~np.isnan(numbers)) > text.count() else text
        elif kind_of(column) == "number":
            column = pd.Series(column.to_numpy(float, na_value=np.nan))
        whole = kind_of(column) == "text" or (kind_of(column) == "number" and not (column % 1).any())
        few = len(column) < _FEW and whole and column.is_unique and _named_like_identifier(name)
        if few or _named_like_identifier(name, surely=True) or identifier_reason(name, column):
            found.append(name)
    return found


def giveaways(features: pd.DataFrame, labels: np.ndarray) -> dict[str, float]:
    """Return the ROC AUC of each column that all but separates the classes, by order, category or gaps."""
    by_class = [np.flatnonzero(labels == label) for label in (False, True)]
    if min(map(len, by_class)) < MIN_ROWS:
        return {}
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.choice(rows, min(len(rows), _PER_CLASS), replace=False) for rows in by_class])
    labels, found = labels[rows], {}
    folds = draw_folds(labels, 0)
    for name, column in features.take(rows).items():
        kind, aucs = kind_of(column), []
        if kind != "text":
            numbers = as_days(column) if kind == "date" else column.to_numpy(float)
            ends = (np.inf, -np.inf) if column.hasnans else (0,)
            for end in ends:  # Gaps count as the highest values, and then as the lowest.
                auc = Curve.of(labels, np.where(np.isnan(numbers), end, numbers)).roc_auc
                aucs.append(max(auc, 1 - auc))
        if kind == "text" or column.nunique() <= _FEW:
            aucs.append(Curve.of(labels, fit_categories(category_digests(column), labels, folds)[3]).roc_auc)
        if max(aucs) >= GIVEAWAY_AUC:
            found[name] = max(aucs)
    return found
