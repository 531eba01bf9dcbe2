"""Splitting a job's rows so that no model it builds on has seen its test rows."""

import hashlib
from collections.abc import Mapping

from qsift.config.jobs import RunConfig
from qsift.data.dataset import Dataset
from qsift.data.split import Split, split_dataset
from qsift.errors import QsiftError
from qsift.models.model import Model
from qsift.models.origin import Origin


def split_rows(
    config: RunConfig, dataset: Dataset, earlier: Mapping[str, Model | None] | None = None
) -> tuple[Split, Origin]:
    """Return the split and its record. ``earlier`` holds the models that the job builds on, by their setting."""
    origins = {key: model.origin for key, model in (earlier or {}).items() if model and model.origin}
    seed = config.dataset.split.seed
    if seed is None:
        seed = next((origin.split_seed for origin in origins.values()), config.seed)
    split = split_dataset(dataset, config.dataset.split, seed)
    own = Origin(dataset.digest, seed, hashlib.sha256(split.test.astype("<i8").tobytes()).hexdigest()[:32])
    for key, origin in origins.items():
        if origin.dataset_hash == own.dataset_hash and origin.test_rows_hash != own.test_rows_hash:
            raise QsiftError(
                f"{key}: that model comes from another split of this data, so it has seen this run's test rows. "
                f"Use its run's dataset.split settings, with dataset.split.seed={origin.split_seed}."
            )
    return split, own
