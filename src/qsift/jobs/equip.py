"""What a fitted model needs for its life after the run: probabilities, operating points and a memory of its data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from qsift.config.jobs import RunConfig, SelectConfig
from qsift.curves import Flags, Floats
from qsift.data.dataset import Dataset
from qsift.data.split import Split
from qsift.data.tables.encode import TableEncoder
from qsift.jobs.decision import with_decision, without_refunds
from qsift.models.fingerprints import Fingerprints
from qsift.models.model import Model
from qsift.models.operating import OperatingPoints
from qsift.models.probability import Calibration, class_weights
from qsift.models.reference import UNSEEN, Profile, Reference, typical_row
from qsift.models.target import Target

#: The values, and the rows, that a reference is taken from at most. More would not move its shares.
_REFERENCE_VALUES, _REFERENCE_ROWS = 2_000_000, 50_000
#: So many columns of numbers can be chosen as the amount later, beside the one that the run names.
_MOST_AMOUNT_COLUMNS = 200


def equipped(
    model: Model, scores: Floats, config: RunConfig, dataset: Dataset, split: Split, amounts: pd.Series | None
) -> Model:
    """Return the model with all those parts, and with the threshold of ``config.decision``.

    ``scores`` are those of the validation rows or, where there are none, of normal rows that stand in for them.
    """
    every_label = np.zeros(len(dataset.features), bool) if dataset.labels is None else dataset.labels
    labels = every_label[split.validation] if len(split.validation) else np.zeros(len(scores), bool)
    positives, prevalence = split.validation[every_label[split.validation]], dataset.prevalence
    points = OperatingPoints.of(scores, labels, prevalence, model.threshold, _amounts(dataset, positives, amounts))
    score = Profile.of("number", scores, class_weights(labels, prevalence))
    model = replace(model, operating_points=points, target=_target(config, dataset))
    if isinstance(config, SelectConfig):
        model = replace(model, calibration=Calibration.fit(scores, labels, prevalence))
    if isinstance(model.encoder, TableEncoder) and dataset.schema:
        training, validation = (dataset.features.iloc[rows] for rows in (split.train, split.validation))
        model = replace(
            model,
            reference=_reference(model.encoder, training, every_label[split.train], prevalence, validation, score),
            fingerprints=Fingerprints.of(dataset.schema, training, validation),
        )
    else:
        model = replace(model, reference=Reference((), score, np.empty(0)))
    return with_decision(model, config.decision)


def _reference(
    encoder: TableEncoder,
    training: pd.DataFrame,
    labels: Flags,
    prevalence: float | None,
    validation: pd.DataFrame,
    score: Profile,
) -> Reference:
    most = max(1, min(_REFERENCE_ROWS, _REFERENCE_VALUES // len(encoder.names)))
    sample, held_sample = (
        np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int) for rows in (training, validation)
    )
    typed, held_out = encoder.read(training.iloc[sample]), encoder.read(validation.iloc[held_sample])
    weights, profiles = class_weights(labels[sample], prevalence), []
    for place, kind in enumerate(encoder.kinds):
        if (known := encoder.categories_of(place)) is None:
            profiles.append(Profile.of(kind, typed.numbers[:, place], weights))
        else:
            profile = Profile.of("category", typed.categories[place], weights, known)
            unseen = profile.count(held_out.categories[place], known)[UNSEEN] / max(len(held_sample), 1)
            profiles.append(replace(profile, unseen=float(max(unseen, profile.shares[UNSEEN]))))
    encoded, normal = encoder.encode_typed(typed), ~labels[sample]
    return Reference(tuple(profiles), score, typical_row(encoded[normal] if normal.any() else encoded))


def _amounts(dataset: Dataset, positives: np.ndarray, named: pd.Series | None) -> dict[str, Floats]:
    """Return the positive rows' values in each column that may be named as the amount."""
    if dataset.images:
        return {}
    numbers = dataset.features.iloc[positives].select_dtypes("number").iloc[:, :_MOST_AMOUNT_COLUMNS]
    amounts = {name: without_refunds(column.to_numpy(float, na_value=np.nan)) for name, column in numbers.items()}
    return amounts if named is None else amounts | {named.name: named.to_numpy()[positives]}


def _target(config: RunConfig, dataset: Dataset) -> Target:
    if dataset.labels is None:
        return Target()
    if config.dataset.kind == "images":
        return Target(None, dataset.report["anomalous"], dataset.report["normal"])
    (label,) = (column["name"] for column in dataset.report["columns"] if column["treatment"] == "label")
    if config.dataset.positive or config.dataset.negative:
        return Target(label, list(config.dataset.positive), list(config.dataset.negative))
    return Target(label, [str(dataset.positive).removeprefix(f"{label} = ")], [])
