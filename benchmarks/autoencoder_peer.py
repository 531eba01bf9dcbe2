"""The training of the tutorial's circuit, or of a general one, in TensorCircuit-NG on JAX.

``autoencoder_speed.py`` runs it in the peer's Python:

    python autoencoder_peer.py PROBLEM.npz unrolled|scanned ring|general

An epoch is one jitted ``lax.scan`` over batches, each a ``vmap`` over states. The layers are written out, which
is TensorCircuit's usual form, or are a second ``lax.scan``, which compiles sooner.
"""

import gc
import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tensorcircuit as tc

tc.set_backend("jax")
problem = np.load(sys.argv[1])
n, layers, trash = problem["shape"].tolist()
zeros = jnp.asarray(trash - np.bitwise_count(np.arange(2**n) >> (n - trash)), jnp.float32)
adam = optax.scale_by_adam(eps=1e-7)


def rotate(circuit: tc.Circuit, angles: jax.Array) -> None:
    for qubit, (x, y, z) in enumerate(angles):
        circuit.rx(qubit, theta=x)
        circuit.ry(qubit, theta=y)
        circuit.rz(qubit, theta=z)


def ring_layer(circuit: tc.Circuit, angles: jax.Array) -> tc.Circuit:
    rotate(circuit, angles.reshape(n, 3))
    for qubit in range(n):
        circuit.cnot(qubit, (qubit + 1) % n)
    return circuit


def general_layer(circuit: tc.Circuit, angles: jax.Array) -> tc.Circuit:
    circuit.h(0)
    for qubit in range(n):
        circuit.ry(qubit, theta=angles[2 * qubit])
        circuit.rz(qubit, theta=angles[2 * qubit + 1])
    for qubit in range(0, n - 1, 2):
        circuit.rzz(qubit, qubit + 1, theta=angles[2 * n])
    for place, qubit in enumerate(range(1, n - 1, 2), 2 * n + 1):
        circuit.cry(qubit, qubit + 1, theta=angles[place])
    return circuit


add_layer = ring_layer if sys.argv[3] == "ring" else general_layer


def row_loss(angles: jax.Array, row: jax.Array) -> jax.Array:
    state, body = row.astype(jnp.complex64), angles[: -3 * trash].reshape(layers, -1)
    if sys.argv[2] == "scanned":
        state = jax.lax.scan(lambda psi, a: (add_layer(tc.Circuit(n, inputs=psi), a).state(), None), state, body)[0]
    circuit = tc.Circuit(n, inputs=state)
    for layer in body if sys.argv[2] == "unrolled" else ():
        add_layer(circuit, layer)
    rotate(circuit, angles[-3 * trash :].reshape(trash, 3))
    state = circuit.state()
    return (state.real**2 + state.imag**2) @ zeros


@jax.jit
def epoch(carry: tuple, batches: jax.Array, rate: float) -> tuple:
    def step(carry: tuple, batch: jax.Array) -> tuple:
        angles, memory = carry
        gradient = jax.grad(lambda a: jax.vmap(row_loss, (None, 0))(a, batch).mean())(angles)
        update, memory = adam.update(gradient, memory)
        return (angles - rate * update, memory), None

    return jax.lax.scan(step, carry, batches)[0]


batches = jnp.asarray(problem["states"].reshape(-1, 20, 2**n), jnp.float32)
angles = jnp.asarray(problem["angles"], jnp.float32)
carry = (angles, adam.init(angles))
gc.collect()
ends = [time.perf_counter()]
for rate in problem["rates"].tolist():
    carry = jax.block_until_ready(epoch(carry, batches, rate))
    ends.append(time.perf_counter())
step = float(np.median(np.diff(ends)[1:])) / len(batches)
print(json.dumps({"total": ends[-1] - ends[0], "step": step, "angles": carry[0].ravel().tolist()}))
