"""Splitting a job's rows so that no model it builds on has seen its test rows."""

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from qsift.config.dataset import DatasetConfig
from qsift.config.jobs import RunConfig
from qsift.curves import has_both_classes
from qsift.data.dataset import Dataset
from qsift.data.split import TEST, TRAIN, UNUSED, VALIDATION, Split, split_dataset
from qsift.errors import QsiftError
from qsift.jobs.source import file_positions, with_columns
from qsift.models.model import Model
from qsift.models.origin import Origin

#: The settings of ``dataset.read`` that decide which rows a file has, and so their positions.
_LAYOUT = {"sheet", "header", "skip_rows", "skip_bad_lines"}
#: The settings of ``dataset.split`` that are null unless the user has chosen them.
_CHOSEN = ("seed", "time_column", "group_column", "train_rows", "validation_from", "test_from")


def inherited_split(config: DatasetConfig, source_hash: str, earlier: Mapping[str, Model | None]) -> dict[str, Any]:
    """Return the ``dataset.split`` settings of the models that a job builds on, if they come from the same file."""
    settings: dict[str, Any] = {}
    for key, origin in _of_the_same_rows(config, source_hash, earlier).items():
        for name in _CHOSEN:
            if getattr(config.split, name) not in (None, origin.split.get(name)):
                raise QsiftError(
                    f"{key}: that model comes from another split of this data, so it has seen this run's test rows. "
                    f"Leave out dataset.split.{name}, and the run takes over that model's split."
                )
        settings = origin.split
    return settings


def split_rows(
    config: RunConfig, dataset: Dataset, earlier: Mapping[str, Model | None] | None = None
) -> tuple[Split, Origin]:
    """Return the split and its record. ``earlier`` holds the models that the job builds on, by their setting."""
    origins = {key: model.origin for key, model in (earlier or {}).items() if model and model.origin}
    seed = config.dataset.split.seed
    if seed is None:
        seed = next((origin.split_seed for origin in origins.values()), config.seed)
    positions = file_positions(dataset)
    same = _of_the_same_rows(config.dataset, dataset.source_hash, earlier or {})
    inherited = [parts_at(origin, positions) for origin in same.values()]
    if any((parts != inherited[0]).any() for parts in inherited):
        raise QsiftError(
            f"{' and '.join(same)}: those models come from different splits of this data, so each has seen the "
            "other's test rows. Fit one of them again with the other's dataset.split settings."
        )
    divide = partial(split_dataset, dataset, config.dataset.split, seed, inherited[0] if inherited else None)
    split = divide()
    of_other_files = {key: model for key, model in (earlier or {}).items() if model and key not in same}
    if learnt := _learnt_test_rows(of_other_files, config.dataset, dataset, split.test):
        split = divide(np.concatenate(list(learnt.values())))
        split.notes.extend(
            f"The model of {key} was fitted on rows of this file, so {len(rows):,} test rows that it may have learnt "
            "from are unused."
            for key, rows in learnt.items()
        )

    parts = np.full(positions[-1] + 1, UNUSED, np.uint8)
    for part, rows in ((TRAIN, split.train), (VALIDATION, split.validation), (TEST, split.test)):
        parts[positions[rows]] = part
    settings = config.dataset.split.model_dump(exclude_unset=True) | {"seed": seed}
    test_hash = hashlib.sha256(split.test.astype("<i8").tobytes()).hexdigest()[:32]
    own = Origin(dataset.digest, seed, test_hash, dataset.source_hash, settings, _layout(config.dataset), parts)
    for key, origin in origins.items():
        if key in same or origin.test_rows_hash == test_hash:
            split.notes.append(f"The rows are divided as they were for the model of {key}.")
        elif origin.source_hash is None:
            split.notes.append(
                f"WARNING: the model of {key} does not record its file, and had other test rows. If it was fitted on "
                "this data, it has seen these test rows: use its run's dataset.split settings, or fit it again."
            )
    return split, own


def _learnt_test_rows(
    models: Mapping[str, Model], config: DatasetConfig, dataset: Dataset, test: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the test rows that match each model's training rows, where more do than chance explains.

    A file that was saved again, or has grown, has other bytes and another split, but many of the same rows.
    """
    found = {}
    for key, model in models.items():
        if (prints := model.fingerprints) is None:
            continue
        table = with_columns(prints.schema.names, config, dataset)
        if prints.absent_columns(table.columns):
            continue
        matches = prints.matches(table.iloc[test])
        if not prints.share_learnt(int(matches.sum()), len(test)):
            continue
        if matches.all() or (dataset.labels is not None and not has_both_classes(dataset.labels[test[~matches]])):
            raise QsiftError(
                f"{key}: that model may have learnt from {matches.sum():,} of this run's {len(test):,} test rows, "
                "which leaves too few to test on. Use the file that it was fitted on, or add newer rows."
            )
        found[key] = test[matches]
    return found


def _layout(config: DatasetConfig) -> dict[str, Any]:
    return config.read.model_dump(include=_LAYOUT, exclude_defaults=True) if config.kind == "table" else {}


def _of_the_same_rows(
    config: DatasetConfig, source_hash: str, earlier: Mapping[str, Model | None]
) -> dict[str, Origin]:
    origins = {key: model.origin for key, model in earlier.items() if model and model.origin}
    same = {key: origin for key, origin in origins.items() if origin.source_hash == source_hash}
    for key, origin in list(same.items()):
        if len({origin.layout.get("sheet"), _layout(config).get("sheet")} - {None}) == 2:
            del same[key]  # Another sheet of the workbook is other data.
        elif origin.layout != _layout(config):
            raise QsiftError(
                f"{key}: that model read this file with other settings, so its rows cannot be told from the test "
                f"rows. Use its dataset.read settings: {origin.layout or 'the defaults'}."
            )
    return same


def parts_at(origin: Origin, positions: np.ndarray) -> np.ndarray:
    """Return the part that each of these rows of the file was in. Rows beyond the last that was used were unused."""
    return np.append(origin.parts, UNUSED)[np.minimum(positions, len(origin.parts))]
