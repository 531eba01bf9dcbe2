"""Registering a run's model, and moving an alias to it.

MLflow cannot move an alias on condition that nobody else has. So versions that want an alias queue for it, in the
registry itself: each is created with a tag that says so, and waits until no lower version has that tag.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from qsift.config.jobs import RegistrySettings
from qsift.errors import QsiftError, one_line
from qsift.evaluation.outcome import Outcome
from qsift.models.model import Model
from qsift.tracking.loading import load_model
from qsift.tracking.runs import Run
from qsift.tracking.store import store_lock

_SCORES = ("val_average_precision", "val_roc_auc", "test_roc_auc", "test_average_precision")
_WAITING = "awaits_alias"
#: A turn lasts seconds. A version that has held up the queue for this long belongs to a process that has died.
_PATIENCE_SECONDS, _POLL_SECONDS = 600, 0.25
_ABSENT = "RESOURCE_DOES_NOT_EXIST"

#: Takes the alias's holder, and says whether the new version is better, and on what grounds.
Challenge = Callable[[Model], tuple[bool, str]]


def check_registry(client: MlflowClient, name: str) -> None:
    """Raise, before any work, if the store has no registry that answers for this name."""
    try:
        client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != _ABSENT:
            raise QsiftError(f"register: the registry cannot take {name}: {one_line(error)}") from error


def register(
    run: Run,
    model_id: str,
    outcome: Outcome,
    dataset_hash: str,
    config: RegistrySettings,
    challenge: Challenge | None = None,
) -> str:
    """Make a registry version, move the alias if that was asked for and earned, and say what happened."""
    client, name, alias = run.client, str(config.model_name), config.alias
    tags = {key: repr(outcome.metrics[key]) for key in _SCORES if key in outcome.metrics}
    tags |= {"dataset_hash": dataset_hash} | outcome.tags | ({_WAITING: alias} if alias else {})
    with store_lock(client.tracking_uri):
        _create_if_absent(client, name)
        version = client.create_model_version(
            name, f"models:/{model_id}", run_id=run.id, tags=tags, description=run.name, model_id=model_id
        )
    registered = f"models:/{name}/{version.version}"
    shown = json.dumps([{"name": name, "version": int(version.version)}])
    client.set_logged_model_tags(model_id, {"mlflow.modelVersions": shown})  # The UI's Models tab reads this.
    if alias is None:
        return registered

    with _turn(client, version, alias):
        judged, is_better, reason = None, True, ""
        # Someone may move the alias by hand meanwhile. The new holder is then the one to beat.
        while challenge and (holder := client.get_registered_model(name).aliases.get(alias)) not in (None, judged):
            judged, (is_better, reason) = holder, _ruling(f"models:/{name}/{holder}", challenge)
        if is_better:
            client.set_registered_model_alias(name, alias, version.version)
    if judged is None:
        return f"{registered}, now models:/{name}@{alias}"
    if is_better:
        result = f"{registered}, now models:/{name}@{alias} in place of version {judged}:\n{reason}"
    else:
        result = f"{registered}; @{alias} stays on version {judged}:\n{reason}"
    run.tag({"promotion": result})
    return result


def _create_if_absent(client: MlflowClient, name: str) -> None:
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _ruling(uri: str, challenge: Challenge) -> tuple[bool, str]:
    try:
        champion = load_model(uri)
    except (QsiftError, OSError) as error:
        return False, f"it cannot be loaded as a qsift model ({one_line(error).rstrip('.')})"
    return challenge(champion)


@contextmanager
def _turn(client: MlflowClient, version: ModelVersion, alias: str) -> Iterator[None]:
    """Wait for every earlier version that wants the alias, and leave the queue however the block ends."""
    try:
        for number in range(int(version.version) - 1, 0, -1):
            earlier, deadline = _version(client, version.name, number), time.monotonic() + _PATIENCE_SECONDS
            if earlier and version.creation_timestamp - earlier.creation_timestamp > 1000 * _PATIENCE_SECONDS:
                break
            while earlier and _is_waiting(client, earlier, alias) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                earlier = _version(client, version.name, number)
        yield
    finally:
        with suppress(MlflowException):  # If the tag stays, it stops counting when the run ends.
            client.delete_model_version_tag(version.name, version.version, _WAITING)


def _version(client: MlflowClient, name: str, number: int) -> ModelVersion | None:
    """Return a version, or None if it was deleted."""
    try:
        return client.get_model_version(name, str(number))
    except MlflowException as error:
        if error.error_code != _ABSENT:
            raise
        return None


def _is_waiting(client: MlflowClient, version: ModelVersion, alias: str) -> bool:
    return version.tags.get(_WAITING) == alias and client.get_run(str(version.run_id)).info.status == "RUNNING"
