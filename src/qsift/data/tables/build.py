"""Make a dataset of a user's table: pick the label and the features, and report what was done."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qsift.config.dataset import TableConfig
from qsift.data.dataset import Dataset
from qsift.data.groups import group_codes, resemblance
from qsift.data.labels import binary_labels, class_codes, classes_spelt_as_gaps
from qsift.data.names import listing, locate, quote
from qsift.data.tables import values
from qsift.data.tables.columns import kind_of
from qsift.data.tables.dates import as_days
from qsift.data.tables.inference import with_categories
from qsift.data.tables.read import load_table, open_within_limits
from qsift.data.tables.schema import Schema
from qsift.data.tables.screening import giveaways, identifier_reason, is_repeating_id, may_name_a_group
from qsift.errors import QsiftError

_TREATMENTS = {
    "number": "used as a number",
    "date": "used by hour and weekday",
    "text": "used, one number per category",
}
#: Above this share the classes may be the wrong way round. A balanced sample stays below it.
_MOSTLY_POSITIVE = 0.6
#: So many rows are enough to show that a column varies, or that its text is numbers.
_FIRST_ROWS = 1_000
_LABEL_NAMES = {"class", "label", "target", "fraud", "is_fraud", "isfraud", "anomaly", "is_anomaly", "y"}


def _times(column: pd.Series) -> np.ndarray:
    if kind_of(column) == "text":
        example = quote(column.dropna().iloc[0] if column.count() else "")
        raise QsiftError(
            f"dataset.split.time_column: {quote(column.name)} holds text such as {example}, not dates or numbers. "
            "Write them as 2024-01-31.",
            private=[example],
        )
    if column.hasnans:
        raise QsiftError(
            f"dataset.split.time_column: {quote(column.name)} has no time in row "
            f"{column.index[column.isna()][0] + 1:,}. Fill it in or remove the row."
        )
    return as_days(column) if kind_of(column) == "date" else column.to_numpy(float)


def _ids_of_alike_rows(frame: pd.DataFrame, features: list[str], labels: np.ndarray | None) -> list[str]:
    """Return the identifiers whose rows resemble each other, the strongest resemblance first."""
    strengths = {}
    for name, column in frame.items():
        if may_name_a_group(name, column) and (others := [other for other in features if other != name]):
            strengths[name] = resemblance(group_codes(column, guessed=True), frame[others], labels)
    return sorted((name for name in strengths if strengths[name] >= 1), key=strengths.__getitem__, reverse=True)


def _lacks_variety(column: pd.Series) -> str | None:
    if column.iloc[:_FIRST_ROWS].nunique() > 1:
        return None
    return "empty" if not column.count() else "constant" if column.nunique(dropna=False) == 1 else None


def _describe(position: int, column: pd.Series, unused: str | None) -> dict[str, Any]:
    kind, missing = kind_of(column), len(column) - int(column.count())
    if unused and kind == "text" and values.plain_numbers(column.iloc[:_FIRST_ROWS].astype("str")) is not None:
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


def _labels(config: TableConfig, column: pd.Series, notes: list[str]) -> tuple[np.ndarray, np.ndarray, str]:
    """Return which rows have a label, their labels, and the positive class in words."""
    codes, classes = class_codes(column)
    labelled = codes >= 0
    labels, positive = binary_labels(codes[labelled], classes, config.positive, config.negative, str(column.name))
    if not labelled.all():
        hint = (
            ' If a word such as "NA" is the normal class, name it in dataset.negative.' if labelled.mean() < 0.5 else ""
        )
        notes.append(f"Rows without a label dropped: {np.count_nonzero(~labelled):,}.{hint}")
    if len(classes) > 2 and not config.negative:
        notes.append(f"The label has {len(classes):,} classes; all but {quote(positive)} count as normal.")
    if labels.mean() > _MOSTLY_POSITIVE and not config.negative:
        notes.append(f"Most rows are positive ({labels.mean():.0%}); set dataset.positive if that is wrong.")
    return labelled, labels, positive


def build_table(config: TableConfig, path: Path) -> Dataset:
    split = config.split
    file = open_within_limits(path, config.read, "dataset.read.")
    header = file.names

    def exact(name: str, setting: str) -> str:
        return header[locate([name], header, f"dataset.{setting}", quote(path.name))[0]]

    unused = {exact(name, "drop"): "in dataset.drop" for name in config.drop}
    keep = {exact(name, "keep") for name in config.keep}
    label = exact(config.label, "label") if config.label else None if file.label in unused else file.label
    time_column = split.time_column and exact(split.time_column, "split.time_column")
    group_column = split.group_column and exact(split.group_column, "split.group_column")
    if not label and (config.positive or config.negative):
        setting = "positive" if config.positive else "negative"
        raise QsiftError(f"dataset.{setting} is set but dataset.label is not. Name the label's column.")
    # Dropped columns stay text, so that no doubt about their values can stop the job.
    as_text = [name for name in (label, group_column, *unused) if name and name != time_column]
    table = load_table(file, config.read, "dataset.read.", as_text, label)
    frame, notes = table.frame, table.notes

    labels = positive = times = groups = None
    if label and (cells := table.label_cells) is not None:
        classes = classes_spelt_as_gaps(cells, [*config.positive, *config.negative], config.read.missing)
        frame[label] = values.as_categories(cells, config.read.missing, classes)
        labelled, labels, positive = _labels(config, frame[label], notes)
        frame = frame if labelled.all() else frame[labelled]
        unused[label] = "label"
    if time_column:
        times = _times(frame[time_column])
    if group_column:
        groups = group_codes(frame[group_column])
    for_select = []
    for name in (time_column, group_column):
        if name and name not in keep | {*unused}:
            if labels is not None and name == time_column and kind_of(frame[name]) == "date":
                for_select.append(name)
            else:
                unused[name] = "used for the split"

    screened = {
        name: _lacks_variety(column) or (None if name in keep else identifier_reason(name, column))
        for name, column in frame.items()
        if name not in unused
    }
    alike: list[str] = []
    if not (time_column or group_column):
        candidates = frame.drop(columns=[name for name in frame if name in keep or name == label])
        plain = [name for name, reason in screened.items() if not reason and name not in keep]
        alike = _ids_of_alike_rows(candidates, plain, labels)
        screened |= {name: "identifier" for name in alike if name in screened}
    if alike:
        groups = group_codes(frame[alike[0]], guessed=True)
        notes.append(
            f"Rows with the same {quote(alike[0])} resemble each other, so a split keeps them together "
            "(dataset.split.method=stratified overrides this)."
        )
    ids = [name for name, reason in screened.items() if reason == "identifier" and name not in alike]
    ids = [name for name in ids if labels is not None and is_repeating_id(frame[name])]
    if ids:
        screened |= dict.fromkeys(ids)
        notes.append(f"Repeating identifiers, which select uses as categories and train leaves out: {listing(ids)}.")
    for reason in dict.fromkeys(filter(None, screened.values())):
        names = [name for name, found in screened.items() if found == reason]
        hint = "" if reason in ("empty", "constant") else " (dataset.keep overrides this)"
        notes.append(f"Left out as {reason}: {listing(names)}{hint}.")
        unused |= dict.fromkeys(names, reason)
    used = [name for name in header if name not in unused]
    if not used:
        raise QsiftError(f"dataset: no column of {quote(path.name)} is left to learn from. {' '.join(notes)}".strip())
    notes += [note for name, note in table.column_notes.items() if name in used or name in screened]
    frame = frame.astype(dict.fromkeys(ids, "str"))
    features = with_categories(frame[used].reset_index(drop=True))
    schema = Schema(
        tuple(replace(one, kind="text") if one.name in ids else one for one in table.schema.select(used).columns)
    )

    suspects = giveaways(features, labels) if labels is not None else {}
    notes += [
        f"{quote(name)} alone all but gives the label away (ROC AUC {auc:.3f}); if it is not known at "
        "prediction time, add it to dataset.drop."
        for name, auc in suspects.items()
    ]
    if labels is None and (likely := [name for name in used if name.casefold() in _LABEL_NAMES]):
        notes.append(f"{quote(likely[0])} is used as a feature; if it is the label, set dataset.label.")
    columns = [_describe(i, frame[name], unused.get(name)) for i, name in enumerate(header)]
    return Dataset(
        features=features,
        schema=schema,
        for_select=tuple(name for name in used if name in for_select + ids),
        labels=labels,
        feature_ids=tuple(entry["id"] for entry in columns if entry["used"]),
        prevalence=None if labels is None else config.prevalence,
        positive=positive,
        report={"columns": columns, "giveaways": suspects} | ({"time_column": time_column} if time_column else {}),
        notes=tuple(notes),
        times=times,
        groups=groups,
        source_rows=None if frame.index.equals(pd.RangeIndex(len(table.frame))) else frame.index.to_numpy(),
    )
