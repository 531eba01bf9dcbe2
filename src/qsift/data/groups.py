"""Which rows belong together, so that a split must not part them: copies of a row, and the rows of one customer."""

import numpy as np
import pandas as pd

from qsift.data.tables.categories import category_digests

#: The multiplier of Fibonacci hashing: 2^64 over the golden ratio.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
#: Rows that are hashed at a time, so that they stay in the processor's cache.
_BLOCK = 16_384
#: Columns depend on each other, so chance makes up to this many times the equal rows that independent ones would.
_DEPENDENCE = 20
#: A row that is this share of the table, and more than this many rows, is a common case rather than a copy.
_COMMON_SHARE, _COMMON_ROWS = 0.01, 20
#: The correlation within a group, of the label or of the average feature, from which its rows resemble each other.
_ALIKE_LABELS, _ALIKE_FEATURES = 0.1, 0.25
#: Correlations are measured on between so many pairs of rows, and count beyond this many standard errors.
_FEWEST_PAIRS, _MOST_PAIRS, _STANDARD_ERRORS = 20, 20_000, 2
#: A float holds 53 of a digest's 64 bits exactly.
_SPARE_BITS = 11
#: Copies join groups up to this share of the rows, which is half of the default test part.
_LONGEST_CHAIN = 0.1
#: An id that this share of the rows have is a placeholder, such as 0 for every guest.
_PLACEHOLDER_SHARE = 0.2


def duplicate_groups(X: pd.DataFrame | np.ndarray) -> np.ndarray:
    """Number the rows in order of first appearance, giving copies of a row one number.

    Equal rows are not copies if their values are common enough to meet by chance, as in a table of a few discrete
    columns. New rows will repeat those too, so a fair test must be able to hold them.
    """
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.reshape(X, (len(X), -1)), copy=False)
    columns = [_as_numbers(column) for _, column in frame.items()]
    groups = _equal_rows(columns, len(frame))
    apart = _equal_by_chance(columns, groups)[groups]
    return pd.factorize(np.where(apart, -1 - np.arange(len(groups)), groups))[0] if apart.any() else groups


def _as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype == np.float32:  # Pixels, which are too many to copy.
        return column.to_numpy()
    if column.dtype.kind in "fiub":
        return column.to_numpy(float, na_value=np.nan)
    return pd.factorize(column)[0] if column.dtype.kind in "Mm" else category_digests(column) >> _SPARE_BITS


def _equal_rows(columns: list[np.ndarray], count: int) -> np.ndarray:
    """Number the distinct rows by a 64-bit hash. NaN equals NaN. A collision could only keep two more together."""
    hashes = np.zeros(count, np.uint64)
    for start in range(0, count, _BLOCK):
        block = hashes[start : start + _BLOCK]
        for column in columns:
            cells = np.add(column[start : start + _BLOCK], 0.0, dtype=float)  # -0.0 becomes 0.0
            cells[np.isnan(cells)] = np.nan
            block ^= cells.view(np.uint64)
            block ^= block >> np.uint64(32)
            block *= _GOLDEN
            block ^= block >> np.uint64(29)
    return pd.factorize(hashes)[0]


def _equal_by_chance(columns: list[np.ndarray], groups: np.ndarray) -> np.ndarray:
    """Mark the sets of equal rows whose size is no surprise, given how often the other rows have their values."""
    sizes, count = np.bincount(groups), len(groups)
    by_chance = sizes > max(_COMMON_ROWS, _COMMON_SHARE * count)
    examples = np.empty(len(sizes), np.intp)
    examples[groups] = np.arange(count)
    undecided = np.flatnonzero((sizes > 1) & ~by_chance)
    expected = np.full(len(undecided), float(count))
    for column in columns:
        if not len(undecided):
            break
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        others = np.bincount(codes)[codes[examples[undecided]]] - sizes[undecided]
        expected *= others / np.maximum(count - sizes[undecided], 1)
        plausible = _DEPENDENCE * expected >= sizes[undecided]
        undecided, expected = undecided[plausible], expected[plausible]
    by_chance[undecided] = True
    return by_chance


def join_groups(copies: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the smallest groups that keep every set of copies and every group whole.

    A few copies can chain most groups into one, which no split could share out. Such a chain stays in its groups.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = copies.max() + 1
    links = coo_array((np.ones(len(copies), bool), (copies, groups + offset)), (offset + groups.max() + 1,) * 2)
    joined = connected_components(links, directed=False)[1][copies]
    too_long = np.bincount(joined)[joined] > max(_COMMON_ROWS, _LONGEST_CHAIN * len(joined))
    return pd.factorize(np.where(too_long, -1 - groups, joined))[0]


def group_codes(ids: pd.Series, *, guessed: bool = False) -> np.ndarray:
    """Number the groups. A row without an id is a group of its own, as is one with a placeholder for a guessed id."""
    codes = pd.factorize(category_digests(ids))[0]
    alone = ids.isna().to_numpy()
    if guessed:
        alone = alone | (np.bincount(codes)[codes] > _PLACEHOLDER_SHARE * len(ids))
    return np.where(alone, len(ids) + np.arange(len(ids)), codes)


def resemblance(groups: np.ndarray, features: pd.DataFrame, labels: np.ndarray | None) -> float:
    """Return how alike two rows of one group are. From 1 up, a model could pass a test by recognising the group."""
    order = np.argsort(groups, kind="stable")
    pairs = np.flatnonzero(np.diff(groups[order]) == 0)
    pairs = pairs[:: 1 + len(pairs) // _MOST_PAIRS]
    if len(pairs) < _FEWEST_PAIRS:
        return 0.0
    rows, by_chance = order[np.r_[pairs, pairs + 1]], _STANDARD_ERRORS / np.sqrt(len(pairs))
    of_features = np.mean([_correlation(column) for _, column in features.take(rows).items()])
    of_labels = 0.0 if labels is None else _correlation(pd.Series(labels[rows]))
    return float(max((of_features - by_chance) / _ALIKE_FEATURES, (of_labels - by_chance) / _ALIKE_LABELS))


def _correlation(values: pd.Series) -> float:
    """Compare the first half of the values with the second: by their ranks, or for text by Cohen's kappa."""
    if values.dtype.kind in "fiubM":
        ranks = values.rank(na_option="top").to_numpy()
        first, second = np.split(ranks - ranks.mean(), 2)
        return float(np.mean(first * second) / ranks.var()) if ranks.var() else 0.0
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    chance = np.square(np.bincount(codes) / len(codes)).sum()
    first, second = np.split(codes, 2)
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0.0
