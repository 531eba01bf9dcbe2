"""Find the autoencoder depth that does best under a device's noise, on validation rows.

python benchmarks/device_depth.py mnist.npz line 2 4 8 16

Each cell is the ROC AUC, exactly and then on each device with 256 shots and readout mitigation. For MNIST it is
the mean over three digits, each against all others.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from qsift import QuantumAutoencoder
from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip, gate_counts
from qsift.data.images.encode import ImageEncoder
from qsift.files import PROJECT_ROOT

DEVICES = [Simulator(fake_chip(name), 256, 2, True, 0) for name in ("fake_fez", "fake_guadalupe")]
Problem = tuple[np.ndarray, np.ndarray, np.ndarray]


def digits(path: str) -> list[Problem]:
    with np.load(path) as mnist:  # MNIST's own test part is left alone
        images, labels = mnist["x_train"][:30_000], mnist["y_train"][:30_000]
    pixels = ImageEncoder((8, 8), (28, 28)).transform(images)
    problems = []
    for digit in (0, 3, 8):
        normal, others = pixels[labels == digit], pixels[labels != digit]
        problems.append((normal[300:], np.vstack([normal[:300], others[:300]]), np.arange(600) >= 300))
    return problems


def cards() -> list[Problem]:
    table = pd.read_parquet(PROJECT_ROOT / "data/raw/creditcard.parquet").sample(frac=0.6, random_state=0)
    fraud, rows = table.pop("Class").to_numpy() == 1, table.drop(columns="Time").to_numpy()
    held = fraud | (np.arange(len(rows)) < 1000)
    return [(rows[~held], rows[held], fraud[held])]


def measure(problems: list[Problem], encoding: str, ansatz: str, layers: int) -> str:
    areas = []
    for train, held, anomalous in problems:
        autoencoder = QuantumAutoencoder(ansatz=ansatz, layers=layers, encoding=encoding, prototypes=0, random_state=0)
        scorer = autoencoder.fit(train).scorer_
        program = scorer.device_program(1)
        readings = [device.read(program, program.inputs(held)) for device in DEVICES]
        scores = [scorer.scores(held), *(each.scores["mitigated"] for each in readings)]
        areas.append([roc_auc_score(anomalous, each) for each in scores])
    gates = gate_counts(readings[0].circuit)["two_qubit_gates"]
    return f"{gates} | " + " | ".join(f"{area:.3f}" for area in np.mean(areas, axis=0))


if __name__ == "__main__":
    path, ansatz, *depths = sys.argv[1:]
    images, table = digits(path), cards()
    print("| Circuit | Layers |" + " Two-qubit gates | Exact | fake_fez | fake_guadalupe |" * 2)
    for layers in map(int, depths):
        cells = measure(images, "image", ansatz, layers), measure(table, "table", ansatz, layers)
        print(f"| {ansatz} | {layers} | {' | '.join(cells)} |", flush=True)
