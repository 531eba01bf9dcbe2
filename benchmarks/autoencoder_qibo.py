"""Time a few steps of training the way Qibo's tutorial does it, and extrapolate to its 2,800.

PYTHON benchmarks/autoencoder_qibo.py

PYTHON has qibo, qiboml and tensorflow. Each state runs through the circuit by itself, eagerly, under one tape.
"""

import time

import numpy as np
import qibo
import tensorflow as tf
from qibo import Circuit, gates

qibo.config.TF_LOG_LEVEL = 3  # qiboml reads it, and Qibo no longer defines it
qibo.set_backend("qiboml", platform="tensorflow")

circuit = Circuit(6)
for layer in range(7):
    circuit.add(gate(q, 0.0) for q in range(6 if layer < 6 else 3) for gate in (gates.RX, gates.RY, gates.RZ))
    circuit.add(gates.CNOT(q, (q + 1) % 6) for q in range(6 if layer < 6 else 0))

rng = np.random.default_rng(0)
angles, adam, seconds = tf.Variable(rng.normal(size=117)), tf.keras.optimizers.Adam(0.4), []
for batch in rng.random((3, 20, 64)):
    started = time.perf_counter()
    with tf.GradientTape() as tape:
        circuit.set_parameters(angles)
        results = [circuit(tf.constant(row / np.linalg.norm(row), tf.complex128)) for row in batch]
        loss = sum(result.probabilities([q])[0] for result in results for q in range(3)) / len(batch)
    adam.apply_gradients([(tape.gradient(loss, angles), angles)])
    seconds.append(time.perf_counter() - started)
print(f"Fastest of 3 steps: {min(seconds):.2f} s; extrapolated to 2,800: {min(seconds) * 2800 / 3600:.1f} hours")
