"""Linking an evaluation's run to the models and the file that it is about."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from mlflow import MlflowClient, entities

from qsift.tracking.runs import Run

#: MLflow takes a dataset's digest up to this length.
_DIGEST_LENGTH = 32


def link_evaluation(run: Run, uris: Sequence[str], file: Path, digest: str) -> dict[str, str]:
    """Log the inputs, and tag each registry version with the run. Return the links for the first model's metrics."""
    name, digest = file.name, digest[:_DIGEST_LENGTH]
    dataset = entities.Dataset(name, digest, "local", json.dumps({"uri": str(file)}))
    context = entities.InputTag("mlflow.data.context", "evaluation")
    model_ids = [_model_id(run.client, uri) for uri in uris]
    logged = [entities.LoggedModelInput(model_id) for model_id in dict.fromkeys(model_ids) if model_id]
    run.client.log_inputs(run.id, [entities.DatasetInput(dataset, [context])], logged)
    run.tag({"evaluated_models": ", ".join(uris)})
    for uri in uris:
        if version := _version(uri):
            run.client.set_model_version_tag(*version, "last_evaluation", run.id)
    links = {"dataset_name": name, "dataset_digest": digest}
    return links | {"model_id": model_ids[0]} if model_ids[0] else links


def _version(uri: str) -> tuple[str, str] | None:
    found = re.fullmatch(r"models:/([^/]+)/(\d+)", uri)
    return (found[1], found[2]) if found else None


def _model_id(client: MlflowClient, uri: str) -> str | None:
    """Return the id of the logged model behind a pinned URI. A folder has none."""
    if version := _version(uri):
        registered = client.get_model_version(*version)
        uri = str(registered.source)
        if registered.run_id and not uri.startswith("models:"):  # It was registered from the run's artifacts.
            uri = f"runs:/{registered.run_id}/model"
    if found := re.fullmatch(r"models:/(m-[0-9a-f]+)", uri):
        return found[1]
    if found := re.fullmatch(r"runs:/([^/]+)/model/?", uri):
        outputs = client.get_run(found[1]).outputs
        return outputs.model_outputs[0].model_id if outputs and outputs.model_outputs else None
    return None
