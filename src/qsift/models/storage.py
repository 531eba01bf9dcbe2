"""The stored form of a model: ``model.json`` and the arrays it names, in ``arrays.npz``."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from qsift import __version__
from qsift.errors import QsiftError
from qsift.models.model import Model
from qsift.models.origin import Origin
from qsift.models.parts import ENCODERS, SCORERS

FORMAT_VERSION = 2
#: The folder, inside a job's output folder, that holds its trained model.
MODEL_FOLDER = "model"
DESCRIPTION, ARRAYS = "model.json", "arrays.npz"


def write_model(model: Model, folder: Path) -> None:
    """Write ``model`` into a new folder."""
    arrays: dict[str, Any] = {}

    def set_aside(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value
        return {"$array": name}

    kinds = {part: kind for kind, part in [*ENCODERS.items(), *SCORERS.items()]}
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": f"qsift {__version__}",
        "threshold": model.threshold,
        "origin": model.origin and model.origin.to_state(),
        "encoder": {"kind": kinds[type(model.encoder)], "state": model.encoder.to_state()},
        "scorer": {"kind": kinds[type(model.scorer)], "state": model.scorer.to_state()},
    }
    text = json.dumps(description, default=set_aside, allow_nan=False)
    folder.mkdir(parents=True)
    np.savez(folder / ARRAYS, allow_pickle=False, **arrays)
    (folder / DESCRIPTION).write_text(text, encoding="utf-8")


def read_model(folder: Path) -> Model:
    """Read a folder that ``write_model`` wrote."""
    try:
        text = (folder / DESCRIPTION).read_bytes()
        version = json.loads(text)["format_version"]
        if version > FORMAT_VERSION:
            raise QsiftError(
                f"model: {folder} has format version {version}, but qsift {__version__} reads up to "
                f"{FORMAT_VERSION}. Upgrade qsift."
            )
        with np.load(folder / ARRAYS) as arrays:
            stored = json.loads(
                text, object_hook=lambda item: arrays[item["$array"]] if set(item) == {"$array"} else item
            )
        encoder = ENCODERS[stored["encoder"]["kind"]].from_state(stored["encoder"]["state"])
        scorer = SCORERS[stored["scorer"]["kind"]].from_state(stored["scorer"]["state"])
        return Model(
            encoder, scorer, float(stored["threshold"]), stored["origin"] and Origin.from_state(stored["origin"])
        )
    except QsiftError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise QsiftError(
            f"model: {folder} is damaged or is not a qsift model ({type(error).__name__}: {error}). "
            "Copy it again from its run."
        ) from error
