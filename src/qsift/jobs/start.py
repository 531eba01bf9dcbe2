"""``start_from``: the estimator's arguments that earlier angles decide."""

from pathlib import Path
from typing import Any

import numpy as np

from qsift.autoencoder.encodings.local import LocalEncoding
from qsift.autoencoder.fitting import DEFAULT_PROTOTYPES
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.config.jobs import TrainConfig
from qsift.errors import QsiftError
from qsift.models.model import Model


def is_angles_file(start_from: str) -> bool:
    """Whether the setting names a file of angles, and not a model."""
    return start_from.lower().endswith(".npy")


def start_arguments(start: Model | None, config: TrainConfig) -> dict[str, Any]:
    """Return the first angles and, for a model's, what suits them of the settings that were left open."""
    if config.start_from and is_angles_file(config.start_from):
        return {"initial_parameters": _read_angles(Path(config.start_from))}
    if start is None:
        return {}
    circuit = config.circuit
    if not isinstance(scorer := start.scorer, AutoencoderScorer):
        raise QsiftError("start_from: that model comes from `select` and has no angles. Did you mean columns_from?")
    layers = scorer.layers if circuit.layers == "auto" else circuit.layers
    asked = (circuit.name, layers, circuit.trash_qubits or scorer.trash_qubits)
    if asked != (scorer.ansatz, scorer.layers, scorer.trash_qubits):
        setting = "circuit.name" if ":" in scorer.ansatz else "circuit"
        raise QsiftError(
            f"start_from: those angles belong to another circuit. Add {setting}={scorer.ansatz} "
            f"circuit.layers={scorer.layers} circuit.trash_qubits={scorer.trash_qubits}"
        )
    arguments = {"initial_parameters": scorer.parameters, "layers": layers, "trash_qubits": scorer.trash_qubits}
    if config.detector.prototypes == "auto":  # the angles suit the encoding that they were trained on
        return arguments | {"prototypes": DEFAULT_PROTOTYPES if isinstance(scorer.encoding, LocalEncoding) else 0}
    return arguments


def _read_angles(path: Path) -> np.ndarray:
    if not path.is_file():
        raise QsiftError(f'start_from: there is no file "{path}" in {Path.cwd()}.')
    unusable = QsiftError(f'start_from: "{path}" is not an array of real numbers. Write it with numpy.save.')
    try:
        angles = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise unusable from error
    if not isinstance(angles, np.ndarray) or angles.dtype.kind not in "fiu":
        raise unusable
    return angles
