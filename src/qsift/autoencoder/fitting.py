"""Which encoding is fitted for which settings, and how many qubits it takes."""

import numpy as np

from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.image import fit_image, looks_like_images
from qsift.autoencoder.encodings.local import (
    IMAGE_COORDINATES,
    image_coordinates,
    table_coordinates,
)
from qsift.autoencoder.encodings.table import EXTRA_AMPLITUDES, fit_table
from qsift.errors import QsiftError
from qsift.rules import MAX_QUBITS

#: Scoring takes time in proportion to the prototypes, and more than these did no better on ADBench.
DEFAULT_PROTOTYPES = 512
# Encodings are fitted to samples, so that the cost does not grow with the rows.
_SAMPLE_VALUES, _MIN_SAMPLE_ROWS = 2**19, 2000
_SAMPLE_ROWS_PER_PROTOTYPE = 20


def fit_encoding(
    rows: np.ndarray,
    kind: str,
    rng: np.random.Generator,
    *,
    columns: int | None = None,
    prototypes: int = DEFAULT_PROTOTYPES,
    max_contamination: float = 0.0,
) -> Encoding:
    """Return the encoding of this kind, with up to this many prototypes.

    ``columns`` is the images' width, where the rows are known to be images.
    """
    n_features = rows.shape[1]
    qubits_needed(n_features, kind, prototypes)
    if kind == "amplitude":
        return Encoding(n_features)
    sample = np.array(_sample(rows, max(_MIN_SAMPLE_ROWS, _SAMPLE_VALUES // n_features), rng), float, order="F")
    if kind == "auto":
        kind = "image" if columns or looks_like_images(sample[:_MIN_SAMPLE_ROWS]) else "table"
        qubits_needed(n_features, kind, prototypes)
    if not prototypes:
        return fit_image(sample, columns) if kind == "image" else fit_table(rows, sample)
    size = _SAMPLE_ROWS_PER_PROTOTYPE * max(prototypes, DEFAULT_PROTOTYPES)
    clustered = np.asarray(_sample(rows, size, rng), float)
    coordinates = (
        image_coordinates(clustered, fit_image(sample, columns)) if kind == "image" else table_coordinates(clustered)
    )
    return coordinates.fitted(clustered, prototypes, max_contamination, rng)


def qubits_needed(n_features: int, kind: str, prototypes: int = DEFAULT_PROTOTYPES) -> int:
    """Return the qubits that this kind of encoding takes, or raise if the features are too many."""
    most = 2**MAX_QUBITS - (EXTRA_AMPLITUDES if kind == "table" else 0)
    if n_features > most:
        raise QsiftError(
            f"data: {n_features:,} features need more than the limit of {MAX_QUBITS} qubits, which hold "
            f"{most:,}. Drop columns, or resize the images."
        )
    if kind == "image" and prototypes:
        return Encoding(min(n_features, IMAGE_COORDINATES) + EXTRA_AMPLITUDES).n_qubits
    return Encoding(n_features + EXTRA_AMPLITUDES if kind == "table" else n_features).n_qubits


def _sample(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= most else rows[rng.choice(len(rows), most, replace=False)]
