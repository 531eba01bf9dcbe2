"""A feature map's states for many feature sets at once, in single precision, by any array API library ``xp``."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from qsift.kernels.maps.angles import evaluate
from qsift.kernels.maps.layers import FACTOR_QUBITS, Layers


class _Layer(NamedTuple):
    #: The fixed gates as a few Kronecker factors, from the highest qubits down.
    factors: list[Any]
    #: The place of its diagonal among the map's distinct ones.
    diagonal: int
    #: Where each amplitude comes from, or None if none moves.
    sources: Any


class BatchedMap:
    """The map's layers as matrices in ``xp``'s memory.

    All rows of all sets lie side by side, so that a layer is a few large products. A GPU is slow at many tiny ones.
    """

    def __init__(self, layers: Layers, xp: Any) -> None:
        self._xp, self._angles = xp, layers.angles
        amplitudes = np.arange(layers.sources.shape[1])
        # By layer, what each angle adds to each amplitude's phase. Repetitions share theirs.
        phases = np.zeros((len(layers.sources), len(amplitudes), len(layers.angles)), np.float32)
        for layer, parity, angle in layers.terms:
            phases[layer, :, angle] += (np.bitwise_count(amplitudes & parity) & 1) - 0.5
        distinct, places = np.unique(phases, axis=0, return_inverse=True)
        self._phases = [xp.asarray(each) for each in distinct]
        self._layers = []
        for matrices, place, sources in zip(layers.matrices, places, layers.sources, strict=True):
            groups = np.array_split(matrices[::-1], -(-len(matrices) // FACTOR_QUBITS))
            factors = [xp.asarray(reduce(np.kron, group).astype(np.complex64)) for group in groups]
            moves = (sources != amplitudes).any()
            self._layers.append(_Layer(factors, int(place), xp.asarray(sources) if moves else None))
        self._all_zeros = xp.asarray(np.eye(len(amplitudes), 1, dtype=np.complex64))

    @property
    def diagonals(self) -> int:
        """How many arrays as large as the states are kept while they are simulated."""
        return len(self._phases)

    def states(self, features: list[Any]) -> Any:
        """Return sets x amplitudes x rows, given sets x rows of angles for each qubit."""
        xp, (sets, rows), amplitudes = self._xp, features[0].shape, self._all_zeros.shape[0]
        side_by_side = [xp.reshape(feature, (-1,)) for feature in features]
        values = xp.stack([evaluate(angle, side_by_side, xp) for angle in self._angles])
        diagonals = [xp.exp(1j * (phases @ values)) for phases in self._phases]
        state = self._all_zeros  # One column stands for all rows, until the first diagonal.
        for layer in self._layers:
            done = 1
            for factor in layer.factors:
                shape = (factor.shape[0], -1) if done == 1 else (done, factor.shape[0], -1)
                state = factor @ xp.reshape(state, shape)
                done *= factor.shape[0]
            state = xp.reshape(state, (amplitudes, -1)) * diagonals[layer.diagonal]
            if layer.sources is not None:
                state = xp.take(state, layer.sources, axis=0)
        by_set = xp.permute_dims(xp.reshape(state, (amplitudes, sets, rows)), (1, 0, 2))
        # Flattening copies the view into row-major order once. CuPy would otherwise do so for each product.
        return xp.reshape(xp.reshape(by_set, (-1,)), by_set.shape)
