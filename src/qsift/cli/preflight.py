"""What a ``train`` or ``select`` job settles before any work: the models it builds on, its split, and its limits."""

from collections.abc import Mapping
from typing import Any

from qsift.autoencoder.fitting import qubits_needed
from qsift.cli.outputs import check_output
from qsift.config.jobs import RunConfig, TrainConfig
from qsift.data.store.cache import input_paths
from qsift.data.store.sources import find_source, source_hash
from qsift.data.tables.read import count_columns
from qsift.jobs.origin import inherited_split
from qsift.jobs.start import is_angles_file
from qsift.models.model import Model
from qsift.tracking.epochs import load_earlier


def earlier_models(config: RunConfig) -> dict[str, Model]:
    """Return the models that a job builds on, by their setting."""
    uris = {key: getattr(config, key, None) for key in ("columns_from", "start_from")}
    if is_angles_file(uris["start_from"] or ""):  # The job reads that itself.
        del uris["start_from"]
    return {key: load_earlier(uri) for key, uri in uris.items() if uri}


def with_inherited_split(settings: dict[str, Any], config: RunConfig, earlier: Mapping[str, Model]) -> dict[str, Any]:
    """Return the settings with the split of the earlier models, if they were fitted on the same file."""
    if not earlier:
        return settings
    split = inherited_split(config.dataset, source_hash(find_source(config.dataset)), earlier)
    return settings | {"dataset": settings["dataset"] | {"split": settings["dataset"]["split"] | split}}


def check_job(config: RunConfig) -> None:
    """Refuse an output that would lose data or fail at the end, and a table that no autoencoder can hold."""
    dataset, source = config.dataset, find_source(config.dataset)
    if config.output:
        check_output(config.output, input_paths(dataset, source))
    if isinstance(config, TrainConfig) and dataset.kind == "table" and not config.columns_from:
        no_features = [dataset.label, dataset.split.time_column, dataset.split.group_column, *dataset.drop]
        features = count_columns(source, dataset.read) - len(set(no_features) - {None})
        encoding = "table" if config.detector.encoding == "auto" else config.detector.encoding
        if encoding in ("table", "amplitude"):  # The others depend on the exact count, which screening may lower.
            qubits_needed(max(features, 1), encoding)
