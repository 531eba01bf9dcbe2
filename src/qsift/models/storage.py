"""The stored form of a model: ``model.json`` and the arrays it names, in ``arrays.npz``."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from qsift import __version__
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.data.images.encode import ImageEncoder
from qsift.data.tables.encode import TableEncoder
from qsift.errors import QsiftError
from qsift.kernels.scorer import KernelScorer
from qsift.models.model import Model, Origin

FORMAT_VERSION = 1
DESCRIPTION, ARRAYS = "model.json", "arrays.npz"

_PARTS: dict[str, Any] = {
    "table": TableEncoder,
    "images": ImageEncoder,
    "autoencoder": AutoencoderScorer,
    "kernel": KernelScorer,
}
_KINDS = {part: kind for kind, part in _PARTS.items()}


def write_model(model: Model, folder: Path) -> None:
    """Write ``model`` into a new folder."""
    arrays: dict[str, Any] = {}

    def set_aside(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value
        return {"$array": name}

    description = {
        "format_version": FORMAT_VERSION,
        "written_by": f"qsift {__version__}",
        "threshold": model.threshold,
        "origin": model.origin and model.origin._asdict(),
        "encoder": {"kind": _KINDS[type(model.encoder)], "state": model.encoder.to_state()},
        "scorer": {"kind": _KINDS[type(model.scorer)], "state": model.scorer.to_state()},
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
        encoder, scorer = (
            _PARTS[part["kind"]].from_state(part["state"]) for part in (stored["encoder"], stored["scorer"])
        )
        return Model(encoder, scorer, float(stored["threshold"]), stored["origin"] and Origin(**stored["origin"]))
    except QsiftError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise QsiftError(
            f"model: {folder} is damaged or is not a qsift model ({type(error).__name__}: {error}). "
            "Copy it again from its run."
        ) from error
