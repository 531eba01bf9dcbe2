"""Setting a model's threshold by the ``decision`` settings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from qsift.config.dataset import DatasetConfig
from qsift.config.decision import DecisionConfig
from qsift.curves import Floats
from qsift.data.dataset import Dataset
from qsift.data.names import locate, quote
from qsift.data.tables.columns import kind_of
from qsift.data.tables.inference import infer_schema
from qsift.data.tables.read import given_conventions
from qsift.errors import QsiftError
from qsift.jobs.source import with_columns
from qsift.models.model import Model


def with_decision(model: Model, decision: DecisionConfig) -> Model:
    """Return the model with the threshold that meets the rule on its validation rows, if a rule is set."""
    points, cost = model.operating_points, decision.cost
    if cost.amount:
        model = replace(model, target=replace(model.target, amount=cost.amount))
    if _rule(decision) is None:
        return model
    if points is None:
        raise QsiftError(
            "decision: this model is from an earlier release, and holds nothing about its validation rows. "
            "Repeat its run with --config, or leave the setting out."
        )
    if decision.alert_rate:
        return replace(model, threshold=points.at_alert_rate(decision.alert_rate))
    if decision.false_positive_rate:
        return replace(model, threshold=points.at_false_positive_rate(decision.false_positive_rate))
    assert cost.alert is not None
    _check_a_miss_costs(cost.miss, model.target.amount)
    return replace(model, threshold=points.at_least_cost(cost.alert, cost.miss, model.target.amount))


def _check_a_miss_costs(miss: float, amount: str | None) -> None:
    if not (miss or amount):
        raise QsiftError(
            "decision.cost: a miss must cost something too. Add decision.cost.miss= or decision.cost.amount=COLUMN."
        )


def describe_decision(model: Model, decision: DecisionConfig) -> dict[str, str]:
    """Return the summary's line about the rule, if one is set, and what it did on the validation rows."""
    points, rule = model.operating_points, _rule(decision)
    if points is None or rule is None:
        return {}
    place = points.place_of(model.threshold)
    line = f"{rule}: threshold {model.threshold:.4g}, which flags {points.alert_rate[place]:.2%}"
    line += f" of {points.rows:,} validation rows"
    if points.prevalence:
        line += f" and finds {points.recall[place]:.1%} of their positives"
    if not points.alert_rate[place]:
        cause = "No alert pays for itself" if decision.cost.alert else "The highest score alone exceeds that rate"
        line += f"\nWARNING: {cause}, so next to nothing will be flagged."
    return {"Decision": line}


def _rule(decision: DecisionConfig) -> str | None:
    if decision.alert_rate:
        return f"an alert rate of {100 * decision.alert_rate:g}%"
    if decision.false_positive_rate:
        return f"a false-positive rate of {100 * decision.false_positive_rate:g}%"
    return "the least cost" if decision.cost.alert else None


def dataset_amounts(decision: DecisionConfig, config: DatasetConfig, dataset: Dataset) -> pd.Series | None:
    """Return the column of ``decision.cost.amount``, and refuse costs that this data cannot give."""
    if dataset.labels is None and (decision.cost.alert or decision.cost.amount):
        raise QsiftError("decision.cost: costs need labels. Set dataset.label, or use decision.alert_rate.")
    if decision.cost.alert:
        _check_a_miss_costs(decision.cost.miss, decision.cost.amount)
    if not (name := decision.cost.amount):
        return None
    if config.kind != "table":
        raise QsiftError("decision.cost.amount: images have no amounts. Use decision.cost.miss alone.")
    rows = with_columns([name], config, dataset)
    (place,) = locate([name], list(rows.columns), "decision.cost.amount", dataset.name)
    column = rows.iloc[:, place]
    if kind_of(column) == "text":  # as a column is that the dataset leaves out
        conventions = given_conventions(config.read)
        column = infer_schema(column.astype("str").to_frame(), conventions, (), "dataset.read.").frame.iloc[:, 0]
    if kind_of(column) != "number":
        raise QsiftError(f"decision.cost.amount: {quote(column.name)} does not hold numbers. Name another column.")
    return pd.Series(without_refunds(column.to_numpy(float, na_value=np.nan)), name=column.name)


def without_refunds(amounts: Floats) -> Floats:
    """Count a gap or a negative amount as nothing."""
    return np.where(np.isfinite(amounts) & (amounts > 0), amounts, 0.0)
