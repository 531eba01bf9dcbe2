"""The loss, its gradient and whole epochs of descent, as TensorFlow programs compiled by XLA.

All arithmetic is real: a batch is a matrix with one column for each state, real parts above imaginary parts.
The forward pass loops over the circuit's blocks and keeps each one's input; backpropagation loops over them in
reverse. Since both are loops, compiling takes the same time at any depth. That time goes by the number of
operations, so as much as possible is done by the constant tables of `qsift.autoencoder.quaternions`.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import lru_cache, partial, reduce
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from qsift.autoencoder import quaternions
from qsift.autoencoder.blocks import SLOTS
from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.steps import Position
from qsift.autoencoder.stopwatch import COMPILING
from qsift.autoencoder.tensorflow_import import tf
from qsift.autoencoder.ties import Sums

#: From this many amplitudes times blocks, a gradient takes about 2 ms, and threads gain more than their calls cost.
_THREADED_WORK = 2**18
#: The threads get parts of about this many amplitudes, which stay in the processor's cache, and no more parts.
_PART_AMPLITUDES, _MAX_PARTS = 2**13, 4


class _Reorderings(NamedTuple):
    """A row for each block. Tensors become a program's arguments, where arrays would be copied as it compiles."""

    places: tf.Tensor
    signs: tf.Tensor | None

    @classmethod
    def of(cls, places: np.ndarray, signs: np.ndarray, dtype: type[np.floating]) -> "_Reorderings":
        with tf.device("CPU"):
            sign_columns = tf.constant(signs[..., None].astype(dtype)) if (signs < 0).any() else None
            return cls(tf.constant(places.astype(np.int32)), sign_columns)

    def apply(self, block: tf.Tensor, states: tf.Tensor) -> tf.Tensor:
        states = tf.gather(states, tf.gather(self.places, block))
        return states if self.signs is None else states * tf.gather(self.signs, block)


class CompiledCircuit:
    """One circuit, compiled. A batch shape compiles on its first use and is then kept.

    It takes states as the columns that `moments.real_form` makes of them, which have ``height`` entries.
    """

    def __init__(self, circuit: GateList, dtype: type[np.floating] = np.float32, complex_states: bool = False) -> None:
        blocks = circuit.blocks
        self.dtype, self.size = dtype, 2**circuit.n_qubits
        self.height = 2 * self.size if complex_states else self.size
        self._parts = 1 if circuit.is_real and not complex_states else 2
        self._ties = circuit.ties
        self._count, self._width = blocks.angles.shape[:2]
        self._side = self._parts << self._width

        sources = np.hstack([blocks.sources + part * self.size for part in range(self._parts)])
        targets, signs = np.argsort(sources, axis=1), np.tile(blocks.signs, self._parts)
        self._forward = _Reorderings.of(sources, signs, dtype)
        self._backward = _Reorderings.of(targets, np.take_along_axis(signs, targets, axis=1), dtype)
        # The last reordering is done to the observable, and not to the states.
        self._observable = np.tile(circuit.trash_observable, self._parts)[targets[-1]].astype(dtype)

        self._slots = blocks.angles.reshape(-1, SLOTS).astype(np.int32)
        self._places = np.argsort(self._slots, axis=None)[: circuit.n_rotations].astype(np.int32)
        self._quaternion_table = quaternions.quaternion_table(blocks.axes.reshape(-1, SLOTS)).astype(dtype)
        self._matrix_table = quaternions.matrix_table(self._width, self._parts).astype(dtype)
        self._pair_table = quaternions.pair_table(self._width, self._parts).astype(dtype)
        #: By method and shapes of its arguments.
        self.programs: dict[tuple, Callable[..., Any]] = {}
        self._lock = Lock()

    def loss_and_gradient(
        self, angles: np.ndarray, states: np.ndarray, pool: Executor | None = None
    ) -> tuple[float, np.ndarray]:
        """Return the sum of <psi| U^dagger H U |psi> over the columns psi of ``states``, and its gradient.

        Many states are shared among the pool's threads. The parts are fixed, so the threads cannot change a result.
        """
        count = self._part_count(states.shape[1])
        if missing := -states.shape[1] % count:
            states = np.pad(states, [(0, 0), (0, missing)])
        each = pool.map if pool and count > 1 else map
        results = each(partial(self._run, self._loss_and_gradient, angles), np.hsplit(states, count))
        losses, gradients = zip(*results, strict=True)
        return float(np.sum(losses, dtype=float)), np.sum(gradients, axis=0, dtype=float)

    def descend(
        self, position: Position, batches: np.ndarray, rates: np.ndarray, *, adam: bool, pool: Executor | None = None
    ) -> Position:
        """Take a step for each rate, on the batch in the same place. Further batches only keep the shape fixed."""
        if self._part_count(batches.shape[2]) > 1:
            for batch, rate in zip(batches, rates, strict=False):
                position = position.after_step(self.loss_and_gradient(position.angles, batch, pool)[1], rate, adam)
            return position
        steps, rates = np.array(len(rates)), np.resize(rates, len(batches))
        return Position(*self._run(self._adam if adam else self._sgd, *position, batches, rates, steps))

    def _part_count(self, columns: int) -> int:
        amplitudes = self.size * columns
        if amplitudes * self._count < _THREADED_WORK:
            return 1
        return min(max(2, amplitudes // _PART_AMPLITUDES), _MAX_PARTS, columns)

    def _run(self, method: Callable[..., Any], *arrays: np.ndarray) -> list[np.ndarray]:
        key = (method.__name__, *(array.shape for array in arrays))
        with tf.device("CPU"):
            tensors = [tf.constant(np.asarray(array, self.dtype)) for array in arrays]
            with self._lock:
                if key not in self.programs:
                    with COMPILING.running():  # The first call is nearly all compilation.
                        function = tf.function(method, jit_compile=True, autograph=False)
                        self.programs[key] = function.get_concrete_function(*tensors)
                        return [result.numpy() for result in self.programs[key](*tensors)]
            return [result.numpy() for result in self.programs[key](*tensors)]

    def _adam(self, *arguments: tf.Tensor) -> tuple:
        return self._steps(*arguments, adam=True)

    def _sgd(self, *arguments: tf.Tensor) -> tuple:
        return self._steps(*arguments, adam=False)

    def _steps(
        self, angles: tf.Tensor, sums: tf.Tensor, batches: tf.Tensor, rates: tf.Tensor, steps: tf.Tensor, *, adam: bool
    ) -> tuple:
        def step(index: tf.Tensor, angles: tf.Tensor, sums: tf.Tensor) -> Position:
            _, gradient = self._loss_and_gradient(angles, tf.gather(batches, index))
            return Position(angles, sums).after_step(gradient, tf.gather(rates, index), adam)

        return _repeat(tf.cast(steps, tf.int32), step, angles, sums)

    def _loss_and_gradient(self, parameters: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self._ties is None:
            return self._by_rotation(parameters, states)
        angles = self._summed(self._ties.by_rotation, parameters) + np.array(self._ties.offsets, self.dtype)
        loss, gradient = self._by_rotation(angles, states)
        return loss, self._summed(self._ties.by_parameter, gradient)

    def _summed(self, sums: Sums, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(sums.weights.astype(self.dtype) * tf.gather(values, sums.places), 1)

    def _by_rotation(self, angles: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the loss and its gradient in each rotation's angle."""
        count, width = self._count, self._width
        halves = tf.gather(tf.pad(angles, [[0, 1]]), self._slots[..., None]) / 2
        cosines_and_sines = tf.cos(halves - np.array([0, np.pi / 2], self.dtype))
        products = _outer(tf.unstack(cosines_and_sines, axis=1))
        expanded = tf.reduce_sum(self._quaternion_table * products[..., None], 1)
        quaternion, slopes = tf.split(tf.reshape(expanded, [-1, 1 + SLOTS, 4]), [1, SLOTS], axis=1)
        matrices = _outer(tf.unstack(tf.reshape(quaternion, [count, width, 4]), axis=1)) @ self._matrix_table

        loss, overlaps = self._sweep(matrices, states)

        by_pair = tf.reshape(overlaps @ self._pair_table, [-1, 1, 4, 4])
        by_slot = tf.reduce_sum(by_pair * quaternion[..., None] * slopes[:, :, None], [2, 3])
        return loss, tf.gather(tf.reshape(by_slot, [-1]), self._places)

    def _sweep(self, matrices: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the loss and, at each block's input, the sum of the outer products of the adjoint and the state."""
        count, square = self._count, [self._side, self._side]
        tall = [self._parts * self.size, states.shape[1]]
        wide = [self._side, tall[0] * tall[1] // self._side]

        transposed = np.arange(self._side**2).reshape(square).T  # XLA multiplies slowly by a tf.transpose

        def forward(block: tf.Tensor, psi: tf.Tensor, inputs: tf.TensorArray) -> tuple:
            psi = tf.reshape(self._forward.apply(block, tf.reshape(psi, tall)), wide)
            return tf.reshape(tf.gather(matrices, block), square) @ psi, inputs.write(block, psi)

        def backward(done: tf.Tensor, adjoint: tf.Tensor, overlaps: tf.TensorArray) -> tuple:
            block = count - 1 - done
            adjoint = tf.gather(overlaps.read(block), transposed) @ tf.reshape(adjoint, wide)
            overlap = tf.matmul(adjoint, inputs.read(block), transpose_b=True)
            adjoint = self._backward.apply(block, tf.reshape(adjoint, tall))
            return adjoint, overlaps.write(block, tf.reshape(overlap, [-1]))

        psi = tf.reshape(tf.pad(states, [[0, tall[0] - self.height], [0, 0]]), wide)
        psi, inputs = _repeat(count, forward, psi, tf.TensorArray(self.dtype, count, element_shape=wide))
        psi = tf.reshape(psi, tall)
        adjoint = 2 * self._observable[:, None] * psi
        # Each block's overlap takes the place of its matrix, which is then done with.
        _, overlaps = _repeat(count, backward, adjoint, tf.TensorArray(self.dtype, count).unstack(matrices))
        return tf.reduce_sum(adjoint * psi) / 2, overlaps.stack()


@lru_cache(maxsize=16)
def compiled(circuit: GateList, complex_states: bool = False, dtype: type[np.floating] = np.float32) -> CompiledCircuit:
    """Return the circuit's program, so that a second fit compiles nothing."""
    return CompiledCircuit(circuit, dtype, complex_states)


def _repeat(times: tf.Tensor | int, body: Callable[..., tuple], *carried: Any) -> tuple:
    """Return ``carried`` after ``carried = body(index, *carried)`` for each index below ``times``."""
    _, *after = tf.while_loop(
        lambda index, *_: index < times, lambda index, *values: (index + 1, *body(index, *values)), (0, *carried)
    )
    return tuple(after)


def _outer(factors: list[tf.Tensor]) -> tf.Tensor:
    """Return the Kronecker products of the matrices' rows, row by row."""
    return reduce(lambda left, right: tf.reshape(left[..., None] * right[:, None], [left.shape[0], -1]), factors)
