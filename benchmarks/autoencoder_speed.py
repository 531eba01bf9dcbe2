"""Time the autoencoder's training beside TensorCircuit-NG on JAX, and its scaling and scoring.

python benchmarks/autoencoder_speed.py tutorial | general --peer-python PYTHON [--qubits 8] [--layers unrolled]
python benchmarks/autoencoder_speed.py rows | scoring | neighbours | widths

PYTHON has tensorcircuit-ng, jax and optax. Both sides run in fresh processes, take the same states and first
angles, and are timed from the end of their imports, after a garbage collection, which those would otherwise set off
at a random moment. At 6 qubits the states are the tutorial's 4,000 zeros, for its 14 epochs.
Wider runs take 400 zeros at a larger size for 4 epochs.
"""

import argparse
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import sympy
from qibo import Circuit, gates
from sklearn.neighbors import NearestNeighbors

from qsift import QuantumAutoencoder
from qsift.autoencoder.ansatz import gate_list
from qsift.autoencoder.optimizers import Descent, Schedule
from qsift.data.images.encode import ImageEncoder
from qsift.files import PROJECT_ROOT

DECAY = (1.0, 0.5, 0.2, 0.1, 0.025, 0.0125, 0.0025)


def zeros(side: int, antialias: bool = True) -> np.ndarray:
    with np.load(PROJECT_ROOT / "data/raw/mnist.npz") as mnist:
        images = mnist["x_train"][mnist["y_train"] == 0]
    return ImageEncoder((side, side), (28, 28), antialias).transform(images)


def general(n_qubits: int, layers: int, trash_qubits: int) -> Circuit:
    """An ansatz with a fixed gate, an angle that a layer's RZZ gates share, and controlled rotations."""
    circuit = Circuit(n_qubits)
    for layer in range(layers):
        circuit.add(gates.H(0))
        circuit.add(rotation(qubit, 0.0) for qubit in range(n_qubits) for rotation in (gates.RY, gates.RZ))
        circuit.add(gates.RZZ(qubit, qubit + 1, sympy.Symbol(f"g{layer}")) for qubit in range(0, n_qubits - 1, 2))
        circuit.add(gates.CRY(qubit, qubit + 1, 0.0) for qubit in range(1, n_qubits - 1, 2))
    circuit.add(rotation(qubit, 0.0) for qubit in range(trash_qubits) for rotation in (gates.RX, gates.RY, gates.RZ))
    return circuit


def against_peer(name: str, peer_python: str, n: int, layers: str) -> None:
    for heavy in ("backprop",) if name == "ring" else ("backprop", "lowering", "qibo_circuits"):
        import_module(f"qsift.autoencoder.{heavy}")
    ansatz, in_a_layer = ("ring", 3 * n) if name == "ring" else (general, 2 * n + n // 2)
    rows, epochs = (4000, 14) if n == 6 else (400, 4)
    states = zeros(2 ** (n // 2), antialias=False)[:rows]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    angles = np.random.default_rng(0).normal(size=6 * in_a_layer + 3 * 3)
    rates = [0.4 * DECAY[epoch * len(DECAY) // epochs] for epoch in range(epochs)]

    model = QuantumAutoencoder(
        ansatz=ansatz, layers=6, trash_qubits=3, encoding="amplitude", initial_parameters=angles, keep_best=False
    )
    model.set_params(
        optimizer="adam", epochs=epochs, batch_size=20, shuffle=False, lr=0.4, schedule="piecewise", decay=DECAY
    )
    gc.collect()
    ends = [time.perf_counter()]
    model.fit(states, X_val=states[:20], callback=lambda _: ends.append(time.perf_counter()))
    total, steps = time.perf_counter() - ends[0], rows // 20

    ends, circuit = [], model.scorer_.circuit
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        descent = Descent(states.astype(np.float32), True, 20, False, Schedule(15, 0.01, "constant", DECAY), pool)
        descent.run(circuit, angles, np.random.default_rng(0), lambda _: not ends.append(time.perf_counter()))
    step = float(np.median(np.diff(ends))) / steps

    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder) / "problem.npz"
        np.savez(problem, shape=[n, 6, 3], states=states, angles=angles, rates=rates)
        command = [peer_python, Path(__file__).with_name("autoencoder_peer.py"), problem, layers, name]
        peer = json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])
    peer_loss = gate_list(ansatz, n, 6, 3).losses(np.array(peer["angles"]), states).mean()
    print(f"{n} qubits, {epochs * steps:,} steps, peer's layers {layers}")
    print(f"  with compiling: {total:.2f} s against {peer['total']:.2f} s, {peer['total'] / total:.1f}x")
    print(f"  one warm step: {step * 1e3:.3f} ms against {peer['step'] * 1e3:.3f} ms, {peer['step'] / step:.1f}x")
    print(f"  final loss: {model.history_[-1].train_loss:.4f} against {peer_loss:.4f}")


def best(run: Callable[[], object], repeat: int = 5) -> float:
    return min(timeit.repeat(run, number=1, repeat=repeat))


def made_up_table(count: int) -> np.ndarray:
    """Return heavy-tailed, correlated rows as wide as the card data."""
    rng = np.random.default_rng(0)
    return rng.standard_t(4, size=(count, 29)) @ (np.eye(29) + 0.2 * rng.normal(size=(29, 29)))


def neighbours() -> None:
    """Score a million rows. The neighbours' time is linear in the rows, so they score a fifth of them."""
    train, table = np.split(made_up_table(1_020_000), [20_000])
    ours = best(partial(QuantumAutoencoder(random_state=0).fit(train).score_samples, table), 3)
    theirs = 5 * best(partial(NearestNeighbors(n_neighbors=5, n_jobs=-1).fit(train).kneighbors, table[:200_000]), 1)
    print(f"A million rows: {ours:.2f} s against {theirs:.1f} s for 5 nearest neighbours, {theirs / ours:.1f}x")


def rows() -> None:
    rng = np.random.default_rng(0)
    images = zeros(8)
    table = made_up_table(200_000)
    for name, many in (("images", images[rng.integers(len(images), size=50_000)]), ("table", table)):
        model = QuantumAutoencoder(random_state=0)
        small, large = (best(partial(model.fit, X), 3) for X in (many[: len(many) // 10], many))
        print(f"{name}: {len(many) // 10:,} rows {small:.2f} s, {len(many):,} rows {large:.2f} s, {large / small:.2f}x")


def widths() -> None:
    import_module("qsift.autoencoder.backprop")  # Loading TensorFlow is no part of a fit.
    for side in (8, 16, 32, 64):
        X, started = zeros(side)[:2500], time.perf_counter()
        QuantumAutoencoder(random_state=0).fit(X)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{side}x{side}: a default fit of {len(X):,} images {seconds:.1f} s, peak {peak:.2f} GB")


def scoring() -> None:
    rng = np.random.default_rng(0)
    images = zeros(8)
    X, matrix = images[rng.integers(len(images), size=1_000_000)], rng.normal(size=(64, 64))
    table = rng.normal(size=X.shape)
    product = best(lambda: X @ matrix)
    print(f"One NumPy product: {product:.3f} s")
    for encoding, data in (("image", X), ("amplitude", X), ("table", table)):
        model = QuantumAutoencoder(encoding=encoding, prototypes=0, epochs=1, random_state=0).fit(data[:5000])
        seconds = best(partial(model.score_samples, data))
        print(f"{encoding}: {seconds:.3f} s, {seconds / product:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["tutorial", "general", "rows", "scoring", "neighbours", "widths"])
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--qubits", type=int, choices=[6, 8, 10, 12], default=6)
    parser.add_argument("--layers", choices=["scanned", "unrolled"], default="scanned")
    options = parser.parse_args()
    if options.what in ("tutorial", "general"):
        against_peer(
            "ring" if options.what == "tutorial" else "general", options.peer_python, options.qubits, options.layers
        )
    else:
        {"rows": rows, "scoring": scoring, "neighbours": neighbours, "widths": widths}[options.what]()
