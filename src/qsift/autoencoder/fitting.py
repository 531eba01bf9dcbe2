"""Learn an encoding from normal training rows. The constants were chosen on validation rows."""

from dataclasses import replace
from math import isqrt

import numpy as np

from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encoding import Encoding, ImageEncoding, TableEncoding
from qsift.errors import QsiftError
from qsift.rules import MAX_QUBITS

#: Values that the statistics are taken from, so that their cost does not grow with the rows.
_SAMPLE = 2**19


def default_trash_qubits(n_qubits: int) -> int:
    """Keep two qubits, or fewer where that would leave less than two as trash."""
    return max(2, n_qubits - 2)


def fit_encoding(
    rows: np.ndarray, kind: str, trash_qubits: int | None, rng: np.random.Generator, columns: int | None = None
) -> Encoding:
    """Return the encoding of this kind. ``auto`` is ``image`` where the columns form a grid, else ``table``.

    ``columns`` is the images' width, where the rows are known to be images.
    """
    count, n_features = rows.shape
    qubits_needed(n_features, kind)
    if kind == "amplitude":
        return Encoding(n_features)
    size = max(2000, _SAMPLE // n_features)
    sample = np.array(rows if count <= size else rows[rng.choice(count, size, replace=False)], float, order="F")
    columns = None if kind == "table" else columns or _grid_columns(sample)
    if kind == "image" or columns:
        side = isqrt(n_features)
        return _fit_image(sample, columns or (side if side**2 == n_features else n_features))
    qubits_needed(n_features, "table")
    return _fit_table(rows, sample, trash_qubits)


def aim_alarm(encoding: Encoding, circuit: GateList, angles: np.ndarray) -> Encoding:
    """Point a table's alarm at the amplitudes that the trained circuit scores highest, found by power iteration."""
    if not isinstance(encoding, TableEncoding):
        return encoding
    used = np.arange(2**circuit.n_qubits) < encoding.width
    state = used * np.cos(np.arange(len(used)))[None]
    for _ in range(12):
        state = circuit.apply(angles, circuit.apply(angles, state) * circuit.trash_observable**4, inverse=True)
        state = used * state.real / np.linalg.norm(used * state.real)
    return replace(encoding, alarm=encoding.reference * state[0, used])


def qubits_needed(n_features: int, kind: str) -> int:
    """Return the qubits that this kind of encoding takes, or raise if they are too many."""
    width = n_features + 2 if kind == "table" else n_features
    if width > 2**MAX_QUBITS:
        raise QsiftError(
            f"data: {n_features:,} features need more than the limit of {MAX_QUBITS} qubits, which hold "
            f"{2**MAX_QUBITS - width + n_features:,}. Drop columns, or resize the images."
        )
    return Encoding(width).n_qubits


def _grid_columns(sample: np.ndarray) -> int | None:
    """Return the width of the images that these rows are, or None if they look like none.

    Pixels share one scale. And in an image w pixels wide, a value follows the next one and the one w further on more
    than it does the one w / 2 further on; in a table, a time series or a spectrum it does not.
    """
    n_features = sample.shape[1]
    widths = [width for width in range(4, n_features // 4 + 1) if n_features % width == 0]
    if not widths or len(sample) * n_features < 400:
        return None
    spans = np.ptp(sample, axis=0)
    if 3 * np.count_nonzero(spans > 0.1 * np.ptp(sample)) <= np.count_nonzero(spans):
        return None
    z = sample[:2000] - sample[0]
    z /= np.abs(z).max(axis=0).clip(1e-300)
    z -= z.mean(axis=0)
    z /= np.linalg.norm(z, axis=0).clip(1e-300)
    varied = max(1, np.count_nonzero(z.any(axis=0)))
    lags = {1, *widths, *(width // 2 for width in widths)}
    correlation = {lag: np.einsum("ij,ij->", z[:, lag:], z[:, :-lag]) / varied for lag in lags}
    grids = [w for w in widths if min(correlation[1] - 0.07, correlation[w] - 0.15) > max(correlation[w // 2], 0)]
    return max(grids, key=correlation.__getitem__, default=None)


def _fit_image(sample: np.ndarray, columns: int) -> ImageEncoding:
    black, white = np.quantile(sample, [0.001, 0.999], method="nearest").tolist()
    contrast = white - black or float(np.ptp(sample)) or 1.0
    sharpness = 0.25 if min(columns, sample.shape[1] // columns) >= 4 else 0.0
    return ImageEncoding(sample.shape[1], columns, black, 0.15 * contrast**0.5, sharpness)


def _fit_table(rows: np.ndarray, sample: np.ndarray, trash_qubits: int | None) -> TableEncoding:
    count, n_features = sample.shape
    clip, reference = 5.0, 1.5 * n_features**0.5
    ordered, trim = np.sort(sample, axis=0), max(count // 100, int(count >= 10))
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    # The mean absolute deviation without the outer 1%: unlike the interquartile range, it suits binary columns too.
    scale = np.abs(sample.clip(ordered[trim], ordered[-1 - trim]) - median).mean(axis=0) * (np.pi / 2) ** 0.5
    reach = np.maximum(rows.max(axis=0) - median, median - rows.min(axis=0))
    # Where nearly all rows agree, any real departure is extreme, but a rounding error is none.
    constant = scale <= 1e-13 * np.abs(median) + 1e-300
    scale[constant] = (1e-6 * np.abs(median) + 1e-9)[constant]
    # Rounded up to a power of two, so that no row's extreme value can be read back.
    limit = 2 ** np.ceil(np.log2(2 * np.maximum(reach / scale, clip)))

    z = ((sample - median) / scale).clip(-clip, clip)
    lengths = np.linalg.norm(z, axis=1)
    radius = float(np.quantile(lengths, 0.95))
    excess = max(np.mean(np.maximum(lengths - radius, 0) ** 2), 1e-3)
    # The distance gets half the weight of the weakest direction that is kept, so that it is never kept itself.
    n_qubits = Encoding(n_features + 2).n_qubits
    kept = 2 ** max(0, n_qubits - (trash_qubits or default_trash_qubits(n_qubits))) - 1
    part = z if n_features <= 512 else z[:512]
    gram = part.T @ part if len(part) > n_features else part @ part.T
    variances = np.linalg.eigvalsh(gram / len(part))[::-1].clip(0)
    gain = float(np.sqrt(variances[np.clip(kept - 1, 0, len(variances) - 1)] / 2 / excess))
    return TableEncoding(n_features, median, scale, clip, reference, radius, gain, limit, np.zeros(n_features + 2))
