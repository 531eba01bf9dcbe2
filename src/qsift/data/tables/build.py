"""Make a dataset of a user's table: pick the label and the features, and report what was done."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qsift.config.dataset import TableConfig
from qsift.data.dataset import Dataset
from qsift.data.labels import binary_labels, class_codes
from qsift.data.names import listing, locate, quote
from qsift.data.tables import values
from qsift.data.tables.categories import category_digests
from qsift.data.tables.columns import kind_of
from qsift.data.tables.read import load_table
from qsift.data.tables.screening import giveaways, identifier_reason
from qsift.errors import QsiftError

_TREATMENTS = {"number": "used as it is", "date": "used as days", "text": "used, one number per category"}
_LABEL_NAMES = {"class", "label", "target", "fraud", "is_fraud", "isfraud", "anomaly", "is_anomaly", "y"}


def _times(column: pd.Series) -> np.ndarray:
    if kind_of(column) == "text":
        raise QsiftError(
            f"dataset.split.time_column: {quote(column.name)} holds text such as "
            f"{quote(column.dropna().iloc[0])}, not dates or numbers. Write them as 2024-01-31."
        )
    if column.hasnans:
        raise QsiftError(
            f"dataset.split.time_column: {quote(column.name)} has no time in row "
            f"{column.index[column.isna()][0] + 1:,}. Fill it in or remove the row."
        )
    return values.as_days(column) if kind_of(column) == "date" else column.to_numpy(float)


def _groups(column: pd.Series) -> np.ndarray:
    """Number the groups. A row without one is a group of its own."""
    codes = pd.factorize(category_digests(column))[0]
    return np.where(column.isna(), len(column) + np.arange(len(column)), codes)


def _lacks_variety(column: pd.Series) -> str | None:
    if column.iloc[:100].nunique() > 1:
        return None
    return "empty" if not column.count() else "constant" if column.nunique(dropna=False) == 1 else None


def _describe(position: int, column: pd.Series, unused: str | None) -> dict[str, Any]:
    kind, missing = kind_of(column), len(column) - int(column.count())
    if unused and kind == "text" and values.plain_numbers(column.iloc[:1000]) is not None:
        kind = "number"  # a label, or a dropped column, which was never parsed
    entry = {"id": position, "name": column.name, "type": kind, "missing": missing, "used": not unused}
    if unused:
        return entry | {"treatment": unused if unused == "label" else f"left out: {unused}"}
    steps = [_TREATMENTS[kind]]
    if kind == "text":
        entry["categories"] = int(column.nunique())
    if missing:
        steps.append("gaps are a category" if kind == "text" else "gaps are imputed")
    if column.dtype.kind == "f" and np.isinf(column.to_numpy()).any():
        steps.append("infinities are put beyond the training range")
    return entry | {"treatment": "; ".join(steps)}


def build_table(config: TableConfig, path: Path) -> Dataset:
    split = config.split
    roles = {
        "dataset.label": config.label,
        "dataset.split.time_column": split.time_column,
        "dataset.split.group_column": split.group_column,
    }
    named = [(key, name) for key, name in roles.items() if name]
    dropped = [("dataset.drop", name) for name in config.drop]
    # Dropped columns stay text, so that no doubt about their values can stop the job.
    as_text = [(key, name) for key, name in named if "time" not in key]
    as_text += [(key, name) for key, name in dropped if name.casefold() != str(split.time_column).casefold()]
    needed = named + dropped + [("dataset.keep", name) for name in config.keep]
    table = load_table(path, config.read, "dataset.read.", as_text, needed)
    frame, notes, header = table.frame, table.notes, list(table.frame.columns)

    def exact(name: str) -> str:
        return header[locate([name], header, "dataset", "the table")[0]]

    unused = dict.fromkeys(map(exact, config.drop), "in dataset.drop")
    labels = positive = times = groups = None
    if config.label:
        codes, classes = class_codes(frame[exact(config.label)])
        labelled = codes >= 0
        labels, positive = binary_labels(codes[labelled], classes, config.positive, exact(config.label))
        unused[exact(config.label)] = "label"
        if not labelled.all():
            frame = frame[labelled]
            notes.append(f"Rows without a label dropped: {np.count_nonzero(~labelled):,}.")
        if len(classes) > 2:
            notes.append(f"The label has {len(classes):,} classes; all but {quote(positive)} count as normal.")
        if labels.mean() > 0.5:
            notes.append(f"Most rows are positive ({labels.mean():.0%}); set dataset.positive if that is wrong.")
    elif config.positive:
        raise QsiftError("dataset.positive is set but dataset.label is not. Name the label's column.")
    if split.time_column:
        times = _times(frame[exact(split.time_column)])
    if split.group_column:
        groups = _groups(frame[exact(split.group_column)])
    keep = set(map(exact, config.keep))
    unused |= {
        exact(name): "used for the split"
        for key, name in named
        if "split" in key and exact(name) not in keep | {*unused}
    }

    screened = {
        name: _lacks_variety(column) or (None if name in keep else identifier_reason(name, column))
        for name, column in frame.items()
        if name not in unused
    }
    for reason in dict.fromkeys(filter(None, screened.values())):
        names = [name for name, found in screened.items() if found == reason]
        hint = "" if reason in ("empty", "constant") else " (dataset.keep overrides this)"
        notes.append(f"Left out as {reason}: {listing(names)}{hint}.")
        unused |= dict.fromkeys(names, reason)
    used = [name for name in header if name not in unused]
    if not used:
        raise QsiftError(f"dataset: no column of {quote(path.name)} is left to learn from. {' '.join(notes)}".strip())
    notes += [note for name, note in table.column_notes.items() if name in used or name in screened]
    features = frame[used].reset_index(drop=True)

    suspects = giveaways(features, labels) if labels is not None else {}
    notes += [
        f"{quote(name)} alone all but gives the label away (ROC AUC {auc:.3f}); if it is not known at "
        "prediction time, add it to dataset.drop."
        for name, auc in suspects.items()
    ]
    if labels is None and (likely := [name for name in used if name.casefold() in _LABEL_NAMES]):
        notes.append(f"{quote(likely[0])} is used as a feature; if it is the label, set dataset.label.")
    prevalence = None if labels is None else config.prevalence or float(labels.mean())
    columns = [_describe(i, frame[name], unused.get(name)) for i, name in enumerate(header)]
    return Dataset(
        features=features,
        labels=labels,
        feature_ids=tuple(entry["id"] for entry in columns if entry["used"]),
        prevalence=prevalence,
        positive=positive,
        report={"columns": columns, "giveaways": suspects},
        notes=tuple(notes),
        times=times,
        groups=groups,
    )
