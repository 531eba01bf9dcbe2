"""Registering a run's model, and moving an alias to it."""

from collections.abc import Mapping

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from qsift.config.jobs import RunConfig
from qsift.evaluation.outcome import Outcome
from qsift.tracking.runs import Run
from qsift.tracking.store import store_lock

MERIT = "val_average_precision"
_SCORES = (MERIT, "val_roc_auc", "test_roc_auc", "test_average_precision")


def register(run: Run, model_id: str, outcome: Outcome, dataset_hash: str, config: RunConfig) -> str:
    """Make a registry version, move the alias if that was asked for and earned, and say what happened."""
    client, name, alias = run.client, str(config.model_name), config.alias
    tags = {key: repr(outcome.metrics[key]) for key in _SCORES if key in outcome.metrics}
    tags |= {"dataset_hash": dataset_hash} | outcome.tags
    with store_lock(client.tracking_uri):  # parallel jobs take turns, so that the best one keeps the alias
        aliases = _aliases(client, name)
        version = client.create_model_version(
            name, f"models:/{model_id}", run_id=run.id, tags=tags, description=run.name, model_id=model_id
        ).version
        registered = f"models:/{name}/{version}"
        if alias is None:
            return registered
        if config.promote == "if_better" and alias in aliases:
            holder = client.get_model_version(name, aliases[alias])
            if reason := _reason_to_stay(holder.tags, tags):
                return f"{registered}; @{alias} stays on version {holder.version}: {reason}"
        client.set_registered_model_alias(name, alias, version)
    return f"{registered}, now models:/{name}@{alias}"


def _aliases(client: MlflowClient, name: str) -> Mapping[str, str]:
    try:
        return client.create_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        return client.get_registered_model(name).aliases


def _reason_to_stay(holder: Mapping[str, str], challenger: Mapping[str, str]) -> str | None:
    if MERIT not in holder or MERIT not in challenger:
        return "the two cannot be compared without labelled validation rows"
    if holder.get("validation_digest") != challenger["validation_digest"]:
        return "it was validated on other rows (keep the data and dataset.split.seed the same to compare)"
    if float(challenger[MERIT]) <= float(holder[MERIT]):
        return (
            f"its validation average precision is {float(holder[MERIT]):.4f}, this one's {float(challenger[MERIT]):.4f}"
        )
    return None
