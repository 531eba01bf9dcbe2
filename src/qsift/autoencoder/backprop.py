"""The loss, its gradient and whole epochs of descent, as TensorFlow programs compiled by XLA.

All arithmetic is real: a batch is a matrix with one column for each state, real parts above imaginary parts.
The forward pass loops over the circuit's blocks and keeps each one's input; backpropagation loops over them in
reverse. Since both are loops, compiling takes the same time at any depth.

A qubit's fused rotations are a quaternion, its weights on ``UNITS``. A block's matrix is linear in the outer
product of its qubits' quaternions, and a quaternion is linear in the products of its half angles' cosines and
sines. Both linear maps are constant tables.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, reduce
from itertools import product

import numpy as np

from qsift.autoencoder.circuit import SLOTS, UNITS, GateList
from qsift.autoencoder.optimizers import BETA_1, BETA_2, EPSILON
from qsift.autoencoder.stopwatch import COMPILING
from qsift.autoencoder.tensorflow_import import tf
from qsift.autoencoder.ties import Sums

#: Every choice of cosine (0) or sine (1) for the slots of one qubit.
_SINES = np.array(list(product((0, 1), repeat=SLOTS)), np.int32)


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
        # Row b reorders the amplitudes before block b, and the last row after the last block.
        sources = np.vstack([np.arange(self.size), blocks.sources])
        self._sources = np.hstack([sources + part * self.size for part in range(self._parts)]).astype(np.int32)
        self._targets = np.argsort(self._sources, axis=1).astype(np.int32)
        signs = np.tile(np.vstack([np.ones(self.size), blocks.signs]), self._parts).astype(dtype)[..., None]
        self._signs = signs if (signs < 0).any() else None
        self._observable = np.tile(circuit.trash_observable, self._parts).astype(dtype)[:, None]
        self._slots = blocks.angles.reshape(-1, SLOTS).T[:, None].astype(np.int32)
        self._places = np.argsort(blocks.angles, axis=None)[: circuit.n_rotations].astype(np.int32)
        self._quaternion_table = _quaternion_table(blocks.axes.reshape(-1, SLOTS)).astype(dtype)
        self._matrix_table = _matrix_table(self._width, self._parts).astype(dtype)
        self._compiled: set[tuple] = set()
        self._evaluate = tf.function(self._loss_and_gradient, jit_compile=True, autograph=False)
        self._descend = tf.function(self._steps, jit_compile=True, autograph=False)

    def loss_and_gradient(self, angles: np.ndarray, states: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the sum of <psi| U^dagger H U |psi> over the columns psi of ``states``, and its gradient."""
        with tf.device("CPU"), self._timed_if_new(states.shape):
            loss, gradient = self._evaluate(np.asarray(angles, self.dtype), np.asarray(states, self.dtype))
        return float(loss.numpy()), gradient.numpy().astype(float)

    def descend(
        self, memory: np.ndarray, batches: np.ndarray, rates: np.ndarray, done: int, steps: int, *, adam: bool
    ) -> tuple[np.ndarray, float]:
        """Take a step on each of the first ``steps`` batches, after ``done`` earlier ones.

        ``memory`` has three rows: the angles, and Adam's running means of the gradient and of its square.
        Return it as it is afterwards, and the sum of the gradients' squared norms.
        """
        if adam:
            taken = done + 1 + np.arange(len(rates))
            rates = rates * np.sqrt(1 - BETA_2**taken) / (1 - BETA_1**taken)
        arrays = [np.asarray(array, self.dtype) for array in (*memory, batches, rates)]
        with tf.device("CPU"), self._timed_if_new((*batches.shape, adam)):
            *after, squares = self._descend(*arrays, np.array(steps, np.int32), adam)
        return np.array(after), float(squares.numpy().sum())

    def _timed_if_new(self, signature: tuple) -> AbstractContextManager:
        """The first call of each kind is nearly all compilation."""
        if signature in self._compiled:
            return nullcontext()
        self._compiled.add(signature)
        return COMPILING.running()

    def _steps(
        self,
        angles: tf.Tensor,
        mean: tf.Tensor,
        square: tf.Tensor,
        batches: tf.Tensor,
        rates: tf.Tensor,
        steps: tf.Tensor,
        adam: bool,
    ) -> tuple[tf.Tensor, ...]:
        def step(index: tf.Tensor, angles: tf.Tensor, mean: tf.Tensor, square: tf.Tensor, total: tf.Tensor) -> tuple:
            gradient = self._loss_and_gradient(angles, tf.gather(batches, index))[1]
            total += gradient * gradient
            if adam:
                mean = BETA_1 * mean + (1 - BETA_1) * gradient
                square = BETA_2 * square + (1 - BETA_2) * gradient * gradient
                gradient = mean / (tf.sqrt(square) + EPSILON)
            return index + 1, angles - tf.gather(rates, index) * gradient, mean, square, total

        return tf.while_loop(lambda index, *_: index < steps, step, (0, angles, mean, square, tf.zeros_like(angles)))[
            1:
        ]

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
        count, qubits = self._count, range(self._width)
        halves = tf.gather(tf.pad(angles, [[0, 1]]), self._slots) / 2
        waves = tf.reshape(tf.cos(halves - np.array([[0], [np.pi / 2]], self.dtype)), [2 * SLOTS, -1])
        products = tf.reduce_prod(tf.gather(waves, _SINES.T + 2 * np.arange(SLOTS, dtype=np.int32)[:, None]), 0)
        expanded = tf.transpose(tf.reduce_sum(self._quaternion_table * tf.expand_dims(products, 1), 0))
        quaternions, slopes = tf.split(tf.reshape(expanded, [count, -1, 1 + SLOTS, 4]), [1, SLOTS], axis=2)
        factors = [
            tf.reshape(quaternion, [count, *(4 if other == qubit else 1 for other in qubits)])
            for qubit, quaternion in enumerate(tf.unstack(quaternions, axis=1))
        ]
        matrices = tf.reshape(reduce(tf.multiply, factors), [count, -1]) @ self._matrix_table

        loss, by_matrix = self._sweep(tf.reshape(matrices, [count, self._side, self._side]), states)

        by_weight = tf.reshape(by_matrix, [count, -1]) @ self._matrix_table.T
        by_weight = tf.reshape(by_weight, [count, *(4 for _ in qubits)])
        by_quaternion = [
            tf.reduce_sum(
                reduce(tf.multiply, factors[:qubit] + factors[qubit + 1 :], by_weight),
                [1 + other for other in qubits if other != qubit],
            )
            for qubit in qubits
        ]
        by_slot = tf.reduce_sum(slopes * tf.expand_dims(tf.stack(by_quaternion, 1), 2), -1)
        return loss, tf.gather(tf.reshape(by_slot, [-1]), self._places)

    def _sweep(self, matrices: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the loss and its gradient in each block's matrix."""
        count, transposed = self._count, tf.transpose(matrices, [0, 2, 1])
        tall = [self._parts * self.size, states.shape[1]]
        wide = [self._side, tall[0] * tall[1] // self._side]

        def signed(psi: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
            return psi if self._signs is None else psi * tf.gather(self._signs, row)

        def forward(block: tf.Tensor, psi: tf.Tensor, inputs: tf.TensorArray) -> tuple:
            psi = tf.reshape(signed(tf.gather(psi, tf.gather(self._sources, block)), block), wide)
            return block + 1, tf.reshape(tf.gather(matrices, block) @ psi, tall), inputs.write(block, psi)

        def backward(block: tf.Tensor, adjoint: tf.Tensor, gradients: tf.TensorArray) -> tuple:
            adjoint = tf.gather(signed(adjoint, block + 1), tf.gather(self._targets[1:], block))
            adjoint = tf.reshape(adjoint, wide)
            gradients = gradients.write(block, tf.matmul(adjoint, inputs.read(block), transpose_b=True))
            return block - 1, tf.reshape(tf.gather(transposed, block) @ adjoint, tall), gradients

        psi = tf.pad(states, [[0, tall[0] - self.height], [0, 0]])
        inputs = tf.TensorArray(self.dtype, count, element_shape=wide)
        _, psi, inputs = tf.while_loop(lambda block, *_: block < count, forward, (0, psi, inputs))
        psi = signed(tf.gather(psi, self._sources[-1]), count)
        adjoint = 2 * self._observable * psi
        gradients = tf.TensorArray(self.dtype, count, element_shape=[self._side, self._side])
        gradients = tf.while_loop(lambda block, *_: block >= 0, backward, (count - 1, adjoint, gradients))[2]
        return tf.reduce_sum(adjoint * psi) / 2, gradients.stack()


@lru_cache(maxsize=16)
def compiled(circuit: GateList, complex_states: bool = False, dtype: type[np.floating] = np.float32) -> CompiledCircuit:
    """Return the circuit's program, so that a second fit compiles nothing."""
    return CompiledCircuit(circuit, dtype, complex_states)


def _quaternion_table(axes: np.ndarray) -> np.ndarray:
    """Return what each product of cosines and sines adds to each quaternion, and to its slope in each slot."""
    terms = [
        reduce(np.matmul, [UNITS[axes[:, slot] * sines[slot]] for slot in reversed(range(SLOTS))]) for sines in _SINES
    ]
    table = np.einsum("uij,tqij->tuq", UNITS.conj(), np.array(terms)).real / 2
    # Differentiating swaps a slot's cosine and sine: the cosine gives -sine / 2, the sine cosine / 2.
    slopes = [
        table[np.arange(len(table)) ^ (1 << SLOTS - 1 - slot)] * (0.5 - _SINES[:, slot, None, None])
        for slot in range(SLOTS)
    ]
    return np.concatenate([table, *slopes], axis=1)


def _matrix_table(width: int, parts: int) -> np.ndarray:
    """Return every Kronecker product of ``width`` units, as a real matrix flattened into a row."""
    units = reduce(np.kron, [UNITS] * width)
    matrices = units.real if parts == 1 else np.block([[units.real, -units.imag], [units.imag, units.real]])
    return matrices.reshape(len(units), -1)
