"""Which encoding is fitted for which settings, and how many qubits it takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qsift import plugins
from qsift.autoencoder.encodings.amplitude import MIN_QUBITS, Encoding
from qsift.autoencoder.encodings.image import fit_image, looks_like_images
from qsift.autoencoder.encodings.local import (
    IMAGE_COORDINATES,
    LocalEncoding,
    image_coordinates,
    table_coordinates,
)
from qsift.autoencoder.encodings.quantum import CircuitEncoding, StateEncoding, one_qubit_each
from qsift.autoencoder.encodings.table import EXTRA_AMPLITUDES, fit_table
from qsift.errors import QsiftError
from qsift.kernels.maps.gates import GateMap
from qsift.rules import MAX_QUBITS

#: A name, or a function (also as ``module:function``) from the number of features to a Qiskit circuit.
Kind = str | Callable[[int], Any]
#: The encodings that may measure a row from prototypes.
WITH_PROTOTYPES = ("auto", "table", "image")
#: Scoring takes time in proportion to the prototypes, and more than these did no better on ADBench.
DEFAULT_PROTOTYPES = 512
# Encodings are fitted to samples, so that the cost does not grow with the rows.
_SAMPLE_VALUES, _MIN_SAMPLE_ROWS = 2**19, 2000
_SAMPLE_ROWS_PER_PROTOTYPE = 20


def fit_encoding(
    rows: np.ndarray,
    kind: Kind,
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
    if kind == "state":
        return StateEncoding(n_features)
    sample = np.array(_sample(rows, max(_MIN_SAMPLE_ROWS, _SAMPLE_VALUES // n_features), rng), float, order="F")
    if kind not in WITH_PROTOTYPES:
        name, scaling = getattr(kind, "__name__", str(kind)), table_coordinates(sample)
        return CircuitEncoding(n_features, name, _feature_map(kind, n_features), scaling.center, scaling.scale)
    if kind == "auto":
        kind = "image" if columns or looks_like_images(sample[:_MIN_SAMPLE_ROWS]) else "table"
        qubits_needed(n_features, kind, prototypes)
    if not prototypes:
        return fit_image(sample, columns) if kind == "image" else fit_table(rows, sample)
    size = _SAMPLE_ROWS_PER_PROTOTYPE * max(prototypes, DEFAULT_PROTOTYPES)
    clustered = _sample(rows, size, rng)
    coordinates: LocalEncoding
    if kind == "image":
        coordinates = image_coordinates(clustered, fit_image(sample, columns))
    else:
        coordinates = table_coordinates(np.asarray(clustered, float))
    return coordinates.fitted(clustered, prototypes, max_contamination, rng)


def qubits_needed(n_features: int, kind: Kind, prototypes: int = DEFAULT_PROTOTYPES) -> int:
    """Return the qubits that this kind of encoding takes, or raise if the features are too many."""
    if kind == "state":
        if n_features % 2:
            raise QsiftError(
                f"encoding: a state takes two columns an amplitude, real part and imaginary part, and there are "
                f"{n_features:,}. For real amplitudes, use the encoding amplitude."
            )
        return qubits_needed(n_features // 2, "amplitude")
    if kind not in (*WITH_PROTOTYPES, "amplitude"):
        return _feature_map(kind, n_features).qubits
    most = 2**MAX_QUBITS - (EXTRA_AMPLITUDES if kind == "table" else 0)
    if n_features > most:
        raise QsiftError(
            f"data: {n_features:,} features need more than the limit of {MAX_QUBITS} qubits, which hold "
            f"{most:,}. Drop columns, or resize the images."
        )
    if kind == "image" and prototypes:
        return Encoding(min(n_features, IMAGE_COORDINATES) + EXTRA_AMPLITUDES).n_qubits
    return Encoding(n_features + EXTRA_AMPLITUDES if kind == "table" else n_features).n_qubits


def _feature_map(kind: Kind, n_features: int) -> GateMap:
    """Return the circuit of an encoding that turns features into angles."""
    if kind in ("angle", "phase"):
        if n_features > MAX_QUBITS:
            raise QsiftError(
                f"encoding: {kind} takes a qubit for each of the {n_features:,} features, and the limit is "
                f"{MAX_QUBITS}. Choose columns with columns_from or dataset.drop, or use another encoding."
            )
        return one_qubit_each(str(kind), n_features)

    from qiskit import QuantumCircuit

    from qsift.kernels.maps.conversion import from_qiskit

    function = plugins.load(kind, "encoding") if isinstance(kind, str) else kind
    circuit = plugins.call(function, "encoding", n_features=n_features)
    is_circuit = isinstance(circuit, QuantumCircuit)
    if not (is_circuit and circuit.num_parameters == n_features and MIN_QUBITS <= circuit.num_qubits <= MAX_QUBITS):
        raise QsiftError(
            f"encoding: for {n_features} features the function must return a Qiskit circuit with {n_features} free "
            f"parameters, on {MIN_QUBITS} to {MAX_QUBITS} qubits. Bind any other parameters first."
        )
    return from_qiskit(circuit)


def _sample(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= most else rows[rng.choice(len(rows), most, replace=False)]
