"""Scoring a file on a device."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qsift.backends.threshold import boundary_inputs, device_threshold
from qsift.errors import QsiftError
from qsift.models.model import Model

if TYPE_CHECKING:
    from qsift.backends.device import Device

#: The most input values that are held in memory, as the cost must be known before any row is sent.
_MAX_VALUES = 2**26
#: The share of the exact model's flags that a device may miss without a warning.
_TOLERATED_MISSES = 0.2


def device_predictions(
    device: "Device", model: Model, chunks: Iterable[Any], seed: int
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return each row's device score and flag beside its exact ones, and the summary's lines about them.

    ``chunks`` are what ``Model.encode`` returns. Unusable rows are not sent.
    """
    program = device.program(model)
    parts, exact_parts, usable_parts = [], [], []
    for chunk, problems in chunks:
        usable_parts.append(~np.isin(np.arange(len(chunk)), list(problems)))
        encoded = chunk[usable_parts[-1]]
        if not len(encoded):
            continue
        parts.append(program.inputs(encoded))
        exact_parts.append(model.scorer.scores(encoded))
        if sum(part.size for part in parts) > _MAX_VALUES:
            raise QsiftError(
                f"input: a device scores at most {_MAX_VALUES // parts[0].shape[1]:,} rows of this model in one "
                "command. Split the file, or use backend=exact."
            )
    usable = np.concatenate([np.empty(0, bool), *usable_parts])
    if not parts:
        unscored = model.decide(np.full(len(usable), np.nan))
        return unscored.join(unscored.add_prefix("exact_")), {}
    inputs, exact = np.vstack(parts), model.decide(np.concatenate(exact_parts))

    boundary = boundary_inputs(program, inputs, model.threshold, device.boundary_rows, seed)
    readings = device.read(program, np.vstack([inputs, boundary]), compare=False)
    kind, values = list(readings.scores.items())[-1]
    scores, exact_flags = values[: len(inputs)], int(exact["is_anomaly"].sum())
    threshold = device_threshold(values[len(inputs) :], scores, exact_flags)
    table = pd.DataFrame({"score": scores, "is_anomaly": scores > threshold}).join(exact.add_prefix("exact_"))

    missed = int((table["exact_is_anomaly"] & ~table["is_anomaly"]).sum())
    extra = int((table["is_anomaly"] & ~table["exact_is_anomaly"]).sum())
    flags = (
        f"{kind} scores above {threshold:.4g}, which is where the model's {model.threshold:.4g} lies on the device.\n"
        f"They miss {missed:,} of the exact model's {exact_flags:,} alarms, and raise {extra:,} that it does not."
    )
    if missed > _TOLERATED_MISSES * exact_flags:
        flags += "\nWARNING: the device is too noisy for this model's decisions. Rely on the column exact_is_anomaly."
    table = table.iloc[np.cumsum(usable) - 1]  # An unusable row gets a placeholder, which the job blanks.
    return table, {"Device": device.describe(program, readings), "Flags": flags}
