"""A feature map's states for many feature sets at once, in single precision, by any array API library ``xp``."""

from functools import reduce
from typing import Any

import numpy as np

from qsift.kernels.maps.angles import evaluate
from qsift.kernels.maps.layers import Layers


class BatchedMap:
    """The map's layers as matrices in ``xp``'s memory."""

    def __init__(self, layers: Layers, xp: Any) -> None:
        self._xp, self._angles = xp, layers.angles
        half, amplitudes = layers.matrices.shape[1] // 2, np.arange(layers.sources.shape[1])
        self._layers = []
        for number, (matrices, sources) in enumerate(zip(layers.matrices, layers.sources, strict=True)):
            # The fixed gates of the upper and of the lower qubits, and what each angle adds to each amplitude's phase.
            high, low = (reduce(np.kron, [np.eye(1), *part[::-1]]) for part in (matrices[half:], matrices[:half]))
            phases = np.zeros((len(amplitudes), len(layers.angles)), np.float32)
            for _, parity, angle in layers.terms[layers.terms[:, 0] == number]:
                phases[:, angle] += (np.bitwise_count(amplitudes & parity) & 1) - 0.5
            arrays = high.astype(np.complex64), low.astype(np.complex64), phases, sources
            self._layers.append([xp.asarray(array) for array in arrays])

    def states(self, features: list[Any]) -> Any:
        """Return sets x amplitudes x rows, given sets x rows of angles for each qubit."""
        xp, (sets, rows), size = self._xp, features[0].shape, 1 << len(features)
        values = xp.stack([evaluate(angle, features, xp) for angle in self._angles], axis=1)
        state = xp.asarray(np.eye(size, 1, dtype=np.complex64)[None])  # |0...0>, the same for every set and row
        for high, low, phases, sources in self._layers:
            shape = state.shape
            state = high @ xp.reshape(state, (shape[0], high.shape[0], -1))
            state = low @ xp.reshape(state, (shape[0], high.shape[0], low.shape[0], -1))
            state = xp.reshape(state, shape) * xp.exp(1j * xp.astype(phases @ values, xp.complex64))
            state = xp.take(state, sources, axis=1)
        return xp.broadcast_to(state, (sets, size, rows))
