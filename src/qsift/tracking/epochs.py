"""The model that a job builds on, which may be a training run's model as it stood at an earlier epoch."""

import re
import tempfile
from dataclasses import replace

import numpy as np

from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.errors import QsiftError, one_line
from qsift.models.model import Model
from qsift.tracking.loading import load_model


def load_earlier(uri: str) -> Model:
    """Load a model, or for ``runs:/RUN_ID/epochs/N`` that run's with the angles of epoch N.

    Its threshold is still that of the final angles, so it serves to train from and not to score with.
    """
    named = re.fullmatch(r"(runs:/[^/]+)/epochs/(\d+)", uri)
    if named is None:
        return load_model(uri)
    import mlflow

    run, epoch = named[1], int(named[2])
    model = load_model(f"{run}/model")
    if not isinstance(model.scorer, AutoencoderScorer):
        raise QsiftError(f"start_from: {run} is a run of `select`, which has no epochs.")
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = mlflow.artifacts.download_artifacts(f"{run}/angles.npz", dst_path=folder)
        except (mlflow.MlflowException, OSError) as error:
            raise QsiftError(f"start_from: cannot load the angles of {run}: {one_line(error)}") from error
        with np.load(path) as stored:
            angles = dict(zip(stored["epochs"].tolist(), stored["angles"], strict=True))
    if epoch not in angles:
        raise QsiftError(f"start_from: {run} has no epoch {epoch}. Choose one from 1 to {max(angles)}.")
    return replace(model, scorer=replace(model.scorer, parameters=angles[epoch]))
