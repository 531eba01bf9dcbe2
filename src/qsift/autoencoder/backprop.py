"""The loss, its gradient and whole epochs of descent, as TensorFlow programs compiled by XLA.

All arithmetic is real: a batch is a matrix with one column for each state, real parts above imaginary parts.
The forward pass loops over the circuit's blocks and keeps each one's input; backpropagation loops over them in
reverse. Since both are loops, compiling takes the same time at any depth.
"""

import os
from functools import lru_cache, reduce
from itertools import product

import numpy as np

from qsift.autoencoder.circuit import SLOTS, UNITS, GateList

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7  # Keras' Adam, which the tutorial uses


class Program:
    """One circuit, compiled. A batch shape compiles on its first use and is then kept."""

    def __init__(self, circuit: GateList, dtype: type = np.float32) -> None:
        self.dtype = dtype
        blocks = circuit.blocks
        self._parts = 1 if circuit.is_real else 2
        self._count, self._width = blocks.angles.shape[:2]
        self.size = size = 2**circuit.n_qubits
        sources = np.hstack([blocks.sources + part * size for part in range(self._parts)])
        self._sources = sources.astype(np.int32)
        self._targets = np.argsort(sources, axis=1).astype(np.int32)
        self._signs = np.tile(blocks.signs, self._parts).astype(dtype) if (blocks.signs < 0).any() else None
        self._observable = np.tile(circuit.trash_observable, self._parts).astype(dtype)[:, None]
        self._slots = blocks.angles.astype(np.int32)
        self._places = np.argsort(blocks.angles, axis=None)[: circuit.n_parameters].astype(np.int32)
        self._quaternions = _quaternion_table(blocks.axes).astype(dtype)
        self._basis = _kronecker_basis(self._width, self._parts).astype(dtype)
        self._evaluate = tf.function(self._loss_and_gradient, jit_compile=True, autograph=False)
        self._descend = tf.function(self._steps, jit_compile=True, autograph=False)

    def loss_and_gradient(self, angles: np.ndarray, states: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the sum of <psi| U^dagger H U |psi> over the columns psi of ``states``, and its gradient."""
        with tf.device("CPU"):
            loss, gradient = self._evaluate(angles.astype(self.dtype), np.asarray(states, self.dtype))
        return float(loss), gradient.numpy().astype(float)

    def descend(
        self, memory: np.ndarray, batches: np.ndarray, rates: np.ndarray, done: int, steps: int, *, adam: bool
    ) -> np.ndarray:
        """Take a step on each of the first ``steps`` batches, after ``done`` earlier ones.

        ``memory`` has three rows: the angles, and the running means of the gradient and of its square.
        """
        if adam:
            taken = done + 1 + np.arange(len(rates))
            rates = rates * np.sqrt(1 - _BETA_2**taken) / (1 - _BETA_1**taken)
        arrays = [np.asarray(array, self.dtype) for array in (memory, batches, rates)]
        with tf.device("CPU"):
            return self._descend(*arrays, np.int32(steps)[None], adam).numpy()

    def _steps(self, memory, batches, rates, steps, adam):
        def step(index, angles, mean, square):
            gradient = self._loss_and_gradient(angles, tf.gather(batches, index))[1]
            if adam:
                mean = _BETA_1 * mean + (1 - _BETA_1) * gradient
                square = _BETA_2 * square + (1 - _BETA_2) * gradient * gradient
                gradient = mean / (tf.sqrt(square) + _EPSILON)
            return index + 1, angles - tf.gather(rates, index) * gradient, mean, square

        return tf.stack(tf.while_loop(lambda index, *_: index < steps[0], step, (0, *tf.unstack(memory)))[1:])

    def _loss_and_gradient(self, angles, states):
        side = self._parts << self._width
        with tf.GradientTape() as tape:
            slots = tf.gather(tf.pad(angles, [[0, 1]]), self._slots)
            tape.watch(slots)
            bits = np.array(list(product((0, 1), repeat=SLOTS)), self.dtype).T
            f = tf.unstack(tf.cos(slots[..., None] / 2 - bits * (np.pi / 2)), axis=2)
            monomials = reduce(tf.multiply, f)
            quaternions = tf.unstack(tf.reduce_sum(self._quaternions * monomials[:, :, None], -1), axis=1)
            weights = reduce(
                lambda a, b: tf.reshape(a[:, :, None] * b[:, None], [self._count, -1]), quaternions
            )
            matrices = tf.reshape(weights @ self._basis, [-1, side, side])
        psi = tf.pad(states, [[0, (self._parts - 1) * states.shape[0]], [0, 0]])
        shape = psi.shape

        def forward(block, psi, inputs):
            psi = tf.reshape(psi, [side, -1])
            output = tf.gather(
                tf.reshape(tf.gather(matrices, block) @ psi, shape), tf.gather(self._sources, block)
            )
            if self._signs is not None:
                output *= tf.gather(self._signs, block)[:, None]
            return block + 1, output, inputs.write(block, psi)

        def backward(block, adjoint, gradients):
            if self._signs is not None:
                adjoint *= tf.gather(self._signs, block)[:, None]
            adjoint = tf.reshape(tf.gather(adjoint, tf.gather(self._targets, block)), [side, -1])
            gradients = gradients.write(block, tf.matmul(adjoint, inputs.read(block), transpose_b=True))
            adjoint = tf.matmul(tf.gather(matrices, block), adjoint, transpose_a=True)
            return block - 1, tf.reshape(adjoint, shape), gradients

        inputs = tf.TensorArray(psi.dtype, self._count, element_shape=[side, shape.num_elements() // side])
        _, psi, inputs = tf.while_loop(lambda block, *_: block < self._count, forward, (0, psi, inputs))
        gradients = tf.TensorArray(psi.dtype, self._count, element_shape=[side, side])
        start = (self._count - 1, 2 * self._observable * psi, gradients)
        gradients = tf.while_loop(lambda block, *_: block >= 0, backward, start)[2].stack()
        gradient = tf.gather(tf.reshape(tape.gradient(matrices, slots, gradients), [-1]), self._places)
        return tf.reduce_sum(self._observable * psi * psi), gradient


@lru_cache(maxsize=16)
def compiled(circuit: GateList) -> Program:
    """Return the circuit's program, so that a second fit compiles nothing."""
    return Program(circuit)


def _quaternion_table(axes: np.ndarray) -> np.ndarray:
    """Expand each qubit's fused rotation over ``UNITS``, for each choice of cosine or sine in each slot."""
    terms = [
        reduce(np.matmul, [UNITS[axes[..., slot] * sines[slot]] for slot in reversed(range(SLOTS))])
        for sines in product((0, 1), repeat=SLOTS)
    ]
    return np.einsum("uij,mbqij->bqum", UNITS.conj(), np.array(terms)).real / 2


def _kronecker_basis(width: int, parts: int) -> np.ndarray:
    """Return every Kronecker product of ``width`` units, as a real matrix flattened into a row."""
    products = reduce(np.kron, [UNITS] * width)
    matrices = (
        products.real
        if parts == 1
        else np.block([[products.real, -products.imag], [products.imag, products.real]])
    )
    return matrices.reshape(len(products), -1)
