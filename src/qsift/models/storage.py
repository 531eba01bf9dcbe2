"""The stored form of a model: ``model.json`` and the arrays it names, in ``arrays.npz``."""

import json
import shutil
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from qsift import __version__
from qsift.errors import QsiftError
from qsift.models.fingerprints import Fingerprints
from qsift.models.model import Model
from qsift.models.operating import OperatingPoints
from qsift.models.origin import Origin
from qsift.models.parts import ENCODERS, SCORERS
from qsift.models.probability import Calibration
from qsift.models.reference import Reference
from qsift.models.target import Target

FORMAT_VERSION = 2
#: The folder, inside a job's output folder, that holds its trained model.
MODEL_FOLDER = "model"
DESCRIPTION, ARRAYS = "model.json", "arrays.npz"
#: The parts that a model may lack, by their name in `Model` and in the file.
_OPTIONAL: dict[str, Any] = {
    "origin": Origin,
    "operating_points": OperatingPoints,
    "reference": Reference,
    "fingerprints": Fingerprints,
}


def write_model(model: Model, folder: Path) -> None:
    """Write ``model`` into a folder. A model that is there already stays until the new one is whole."""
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
        "target": asdict(model.target),
        "calibration": model.calibration and asdict(model.calibration),
        **{name: part.to_state() for name in _OPTIONAL if (part := getattr(model, name))},
        "encoder": {"kind": kinds[type(model.encoder)], "state": model.encoder.to_state()},
        "scorer": {"kind": kinds[type(model.scorer)], "state": model.scorer.to_state()},
    }
    text = json.dumps(description, default=set_aside, allow_nan=False)
    draft = folder.with_name(f".{folder.name}.new")
    draft.mkdir(parents=True, exist_ok=True)
    np.savez(draft / ARRAYS, allow_pickle=False, **arrays)
    (draft / DESCRIPTION).write_text(text, encoding="utf-8")
    if (folder / DESCRIPTION).exists():
        shutil.rmtree(folder)
    draft.rename(folder)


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
        parts = {name: kind.from_state(stored[name]) for name, kind in _OPTIONAL.items() if stored.get(name)}
        if stored.get("calibration"):
            parts["calibration"] = Calibration(**stored["calibration"])
        return Model(encoder, scorer, float(stored["threshold"]), target=Target(**stored.get("target", {})), **parts)
    except QsiftError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise QsiftError(
            f"model: {folder} is damaged or is not a qsift model ({type(error).__name__}: {error}). "
            "Copy it again from its run."
        ) from error
