"""Divide rows into training, validation and test rows, with no copy or group on two sides."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsift.data.dataset import Dataset
from qsift.data.groups import duplicate_groups, join_groups
from qsift.data.names import quote
from qsift.data.tables.dates import as_days
from qsift.errors import QsiftError

if TYPE_CHECKING:
    from qsift.config.dataset import SplitConfig

#: The parts that a row can be in. Models store these numbers.
TRAIN, VALIDATION, TEST, UNUSED = range(4)
_PARTS = ("training", "validation", "test")
#: The fewest rows of a class that can be split: two for each part.
MIN_CLASS_ROWS = 6
#: The user is warned if whole groups leave a part with less than this much of its share.
_LEAST_OF_A_SHARE = 0.6
#: The user is also warned if copies of one row are more than this share of the positive rows.
_MOST_COPIED_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Split:
    """Ascending row positions. Rows that are copies, or in one group, share a value in ``groups``."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    groups: np.ndarray
    #: The method that was used, never ``auto``.
    method: str = "stratified"
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        return "\n".join([f"method: {self.method}", *self.notes])


def _cut(sizes: np.ndarray, validation: float, test: float, least: int = 1) -> np.ndarray:
    """Give the last of these groups to the test part and those before them to validation.

    The amounts are in rows; a group goes where its middle lies. If it can, each part gets ``least`` groups.
    """
    from_end = np.cumsum(sizes[::-1]) - sizes[::-1] / 2
    least = min(least, len(sizes) // 3)
    tested = np.clip(np.searchsorted(from_end, test), least, len(sizes) - 2 * least) if test > 0 else 0
    taken = sizes[len(sizes) - tested :].sum()
    held = np.clip(np.searchsorted(from_end, taken + validation), tested + least, len(sizes) - least)
    return np.repeat([TRAIN, VALIDATION, TEST], np.array([len(sizes) - held, held - tested, tested]))


def _stratified(groups: np.ndarray, labels: np.ndarray, validation: float, test: float, seed: int) -> np.ndarray:
    """Deal out the groups that hold a positive by their positives, then the others by what is still due.

    A group that would be half of a held-out part, or all of one of its classes, goes to training if it can.
    """
    rng = np.random.default_rng(seed)
    sizes, positives = np.bincount(groups), np.bincount(groups, labels)
    negatives, smaller_share = sizes - positives, min(validation, test or validation)
    parts = np.full(len(positives), UNUSED)
    for members, rows in ((positives > 0, positives), ((positives == 0) & (negatives > 0), negatives)):
        order = rng.permutation(np.flatnonzero(members))
        fits = (sizes <= smaller_share / 2 * len(groups)) & (rows <= smaller_share * rows.sum())
        order = order[np.argsort(fits[order], kind="stable")]
        validation_due = max(validation * rows.sum() - rows[parts == VALIDATION].sum(), 0)
        # Unless the test share is 0, something stays due, so that the part gets its least groups.
        test_due = max(test * rows.sum() - rows[parts == TEST].sum(), test)
        # If the first group leaves too few rows for both parts, each gets less.
        available = min(rows[order[1:]].sum() / max(validation_due + test_due, 1), 1)
        parts[order] = _cut(rows[order], available * validation_due, available * test_due, least=2)
    return parts[groups]


def _without_copies(parts: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Leave each validation or test row unused that has a copy in an earlier part."""
    earliest = pd.Series(parts).groupby(copies).transform("min").to_numpy()
    return np.where(parts > earliest, UNUSED, parts)


def _by_time(dataset: Dataset, times: np.ndarray, config: "SplitConfig") -> np.ndarray:
    """Cut at the given starts, else by the shares. The rows of the gap before each start go unused.

    A model that is fitted on the day of a start has no labels yet for the days just before it.
    """
    test_from, validation_from = (_start(dataset, config, key) for key in ("test_from", "validation_from"))
    moments, sizes = np.unique(times.astype(float), return_counts=True)
    if test_from is None:
        shared_out = _cut(sizes, config.validation * len(times), config.test * len(times))
        test_from = moments[shared_out == TEST].min(initial=np.inf)
    known = moments < test_from - config.gap
    if validation_from is None:
        shared_out = _cut(sizes[known], config.validation * len(times), 0)
        validation_from = moments[known][shared_out == VALIDATION].min(initial=np.inf)
    validates = (times >= validation_from) & (times < test_from - config.gap)
    return np.select(
        [times >= test_from, validates, times < validation_from - config.gap], [TEST, VALIDATION, TRAIN], UNUSED
    )


def _start(dataset: Dataset, config: "SplitConfig", key: str) -> float | None:
    """Return a setting's start in the units of ``dataset.times``."""
    start = getattr(config, key)
    if start is None or (isinstance(start, float) and not dataset.times_are_dates):
        return start
    if isinstance(start, str) and dataset.times_are_dates:
        moment = pd.to_datetime(pd.Series([start]), format="ISO8601", errors="coerce", utc=True)
        if moment.notna().all():
            return float(as_days(moment)[0])
    expected = "dates, so give one such as 2025-05-01" if dataset.times_are_dates else "numbers, so give a number"
    raise QsiftError(f"dataset.split.{key}: {start!r} will not do. The time column holds {expected}.")


def _official(dataset: Dataset, groups: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Keep the file's test part as it is. Copies of its rows in the training part go unused."""
    if dataset.held_out is None:
        raise QsiftError(
            f"dataset.split.method: {dataset.name} has no training and test parts of its own, which "
            "method=official needs. Use method=stratified."
        )
    parts = np.where(dataset.held_out, TEST, UNUSED)
    free = ~np.isin(groups, groups[dataset.held_out])
    if free.any():
        parts[free] = _stratified(groups[free], labels[free], share, 0, seed)
    return parts


def _first(groups: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Train on the first normal rows; test on the others and on as many of the first anomalous rows."""
    normal = np.flatnonzero(~labels)
    if count >= len(normal):
        raise QsiftError(
            f"dataset.split.train_rows: {count:,} leaves none of the {len(normal):,} normal rows to test on. Lower it."
        )
    parts = np.full(len(labels), UNUSED)
    parts[normal[:count]] = TRAIN
    fresh = ~np.isin(groups, groups[normal[:count]])
    parts[fresh & ~labels] = TEST
    parts[np.flatnonzero(fresh & labels)[: np.count_nonzero(fresh & ~labels)]] = TEST
    return parts


def _method(dataset: Dataset, config: "SplitConfig") -> str:
    if config.method != "auto":
        return config.method
    applies = {
        "time": config.time_column,
        "group": config.group_column or dataset.groups is not None,
        "first": config.train_rows,
        "official": dataset.held_out is not None and dataset.report.get("all_classes"),
    }
    return next((method for method, given in applies.items() if given), "stratified")


def split_dataset(
    dataset: Dataset,
    config: "SplitConfig",
    seed: int,
    inherited: np.ndarray | None = None,
    untestable: np.ndarray | None = None,
) -> Split:
    """Split by ``config.method``. The run's ``seed`` is used unless the config has its own.

    A time split cuts between distinct times. Equal features at different times are separate events to it.
    ``inherited`` gives each row's part in an earlier split, which stands for every row that the earlier one used.
    The rows at the positions ``untestable`` go unused.
    """
    method = _method(dataset, config)
    seed = seed if config.seed is None else config.seed
    labels = np.zeros(len(dataset.features), bool) if dataset.labels is None else dataset.labels
    groups = copies = duplicate_groups(dataset.features)
    if method in ("time", "group") and (dataset.times if method == "time" else dataset.groups) is None:
        raise QsiftError(f"dataset.split.{method}_column: {dataset.name} has no such column. Set it to null.")
    if method == "group" and dataset.groups is not None:
        groups = join_groups(copies, dataset.groups)
    if method == "time" and dataset.times is not None:
        parts = _by_time(dataset, dataset.times, config)
    elif method == "official":
        parts = _official(dataset, groups, labels, config.validation, seed)
    elif method == "first":
        parts = _first(groups, labels, config.train_rows or 0)
    else:
        parts = _stratified(groups, labels, config.validation, config.test, seed)
    if inherited is not None:
        parts = np.where(inherited == UNUSED, parts, inherited)
    if method == "group":
        parts = _without_copies(parts, copies)
    if untestable is not None:
        parts[untestable] = UNUSED
    _check(dataset, labels, parts, method, int(groups.max()) + 1)
    train, validation, test = (np.flatnonzero(parts == part) for part in (TRAIN, VALIDATION, TEST))
    notes = _described(dataset, parts, method) + _warnings(dataset, config, parts, groups, method)
    return Split(train, validation, test, groups, method, notes)


def _warnings(dataset: Dataset, config: "SplitConfig", parts: np.ndarray, groups: np.ndarray, method: str) -> list[str]:
    """Say where the split may not be the one that the user expects."""
    notes = []
    asked = np.array([1 - config.validation - config.test, config.validation, config.test])
    reached = np.array([np.mean(parts == part) for part in (TRAIN, VALIDATION, TEST)])
    if method == "group" and np.any(reached < _LEAST_OF_A_SHARE * asked):
        notes.append(
            "WARNING: the parts are far from the shares of dataset.split, since groups stay whole and the largest "
            f"has {np.bincount(groups).max():,} rows. Name a finer dataset.split.group_column, or set "
            "dataset.split.method=stratified to part the groups."
        )
    if method == "stratified" and dataset.labels is not None and dataset.labels.any():
        copies, positives = np.bincount(groups[dataset.labels]).max(), dataset.labels.sum()
        if copies > max(1, _MOST_COPIED_SHARE * positives):
            notes.append(
                f"WARNING: {copies:,} of the {positives:,} positive rows are copies of one row, which "
                "stay together. The test figures are those of the other rows. If new rows will repeat it too, set "
                "dataset.split.time_column, or dataset.prevalence for the true share of positives."
            )
    dates = dataset.features.select_dtypes(["datetime", "datetimetz"]).columns
    if config.method == "auto" and method != "time" and len(dates):
        notes.append(
            f"{quote(dates[0])} holds dates, but the test rows are a random sample of the whole period. If the model "
            "is to score later rows, set dataset.split.time_column: its figures may then be much lower."
        )
    return notes


def _described(dataset: Dataset, parts: np.ndarray, method: str) -> list[str]:
    """Give each part's rows, its anomalies and, in a split by time, its first and last day."""
    lines = []
    for part, name in enumerate(_PARTS):
        rows = parts == part
        line = f"{name}: {rows.sum():,} rows"
        if dataset.labels is not None:
            line += f", {dataset.labels[rows].sum():,} anomalous"
        if dataset.times is not None and method == "time":
            ends = np.array([dataset.times[rows].min(), dataset.times[rows].max()])
            first, last = np.floor(ends).astype(int).astype("datetime64[D]") if dataset.times_are_dates else ends
            line += f", {first} to {last}"
        lines.append(line)
    if unused := np.count_nonzero(parts == UNUSED):
        lines.append(f"unused: {unused:,} rows")
    return lines


def _check(dataset: Dataset, labels: np.ndarray, parts: np.ndarray, method: str, distinct: int) -> None:
    """Refuse a split in which a part lacks a class. A file's own training part may be all normal."""
    counts = np.column_stack([np.bincount(parts[rows], minlength=UNUSED + 1) for rows in (~labels, labels)])
    classes = {0: "rows"} if dataset.labels is None else {0: "normal rows", 1: "positive rows"}
    for label, rows in classes.items():
        total = counts[:, label].sum()
        if total < MIN_CLASS_ROWS:
            raise QsiftError(
                f"dataset: too few {rows} to split: {dataset.name} has {total}, and training, validation and "
                f"test need {MIN_CLASS_ROWS} together. Add rows" + (", or train without labels." if label else ".")
            )
        fixed = method in ("official", "first")
        needed = [TRAIN, TEST] if method == "first" else [TRAIN, VALIDATION, TEST]
        for part in [TEST] if fixed and label else needed:
            if not counts[part, label]:
                cause = (
                    "Change the shares, the dates, the gap or the method in dataset.split."
                    if fixed or method == "time"
                    else f"Copies and groups stay whole, and the {len(labels):,} rows form only "
                    f"{distinct:,} such sets. Add rows, or use dataset.split.method=stratified to part the groups."
                )
                raise QsiftError(f"dataset.split: the {method} split leaves no {rows} for {_PARTS[part]}. {cause}")
