"""Training on a noisy simulator, and the defaults that noise calls for.

python benchmarks/device_training.py step        an SPSA step, beside the same circuits through Aer's Estimator
python benchmarks/device_training.py defaults    ROC AUC by encoding and depth, exact and on fake_fez
"""

import argparse
import timeit

import numpy as np
import pandas as pd
from qiskit_aer.primitives import EstimatorV2
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import roc_auc_score

from qsift import QuantumAutoencoder
from qsift.autoencoder.ansatz import gate_list
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.measured import device_losses, spsa_gradient
from qsift.autoencoder.programs import training_program
from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip
from qsift.files import PROJECT_ROOT

SHOTS, BATCH, TEST_ROWS = 1024, 16, 64


def step(n: int) -> None:
    """Both sides are warm and run the same transpiled circuit, with gate errors and the noise of 1,024 shots."""
    chip, rng = fake_chip("fake_fez"), np.random.default_rng(0)
    circuit, encoding = gate_list("line", n, 8, n - 2), Encoding(2**n)
    rows, angles = rng.normal(size=(BATCH, 2**n)), rng.normal(size=circuit.n_parameters)
    direction = 0.1 * rng.choice([-1, 1], len(angles))

    program, patch = training_program(circuit, encoding), chip.patch(n)
    transpiled = patch.transpiler(2).run(program.circuit)
    observable = program.observable.operators()[0].apply_layout(transpiled.layout)
    estimator = EstimatorV2.from_backend(patch.simulator(), options={"default_precision": SHOTS**-0.5})

    def through_aer(angle_sets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        inputs = np.array([[*state, *each] for each in angle_sets for state in program.inputs(rows)])
        values = estimator.run([(transpiled, observable, program.values(inputs))]).result()[0].data.evs
        return program.observable.constant + values.reshape(len(angle_sets), -1).mean(axis=1)

    seconds, found = [], []
    for losses, repeat in ((device_losses(circuit, encoding, Simulator(chip, SHOTS), []), 10), (through_aer, 2)):
        timer = timeit.Timer(
            lambda losses=losses: found.append(spsa_gradient(losses, circuit, angles, rows, direction)[0])
        )
        seconds.append(min(timer.repeat(repeat, 1)))
    ours, theirs = seconds
    print(f"{n} qubits, {2 * BATCH} circuits: {ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms, {theirs / ours:.0f}x")
    print(f"  loss {found[0]:.3f} against {found[-1]:.3f}")


def defaults() -> None:
    tumours, benign = load_breast_cancer(return_X_y=True)
    images, digit = load_digits(return_X_y=True)
    cards = pd.read_parquet(PROJECT_ROOT / "data/raw/creditcard.parquet")
    fraud, payments = cards.pop("Class").to_numpy(), cards.to_numpy(float)
    problems = {
        "tumours": (tumours[benign == 1], tumours[benign == 0], "table"),
        "cards": (payments[fraud == 0][:3000], payments[fraud == 1], "table"),
        "3s against 8s": (images[digit == 3], images[digit == 8], "image"),
    }
    device, labels = Simulator(fake_chip("fake_fez"), SHOTS), np.repeat([0, 1], TEST_ROWS)
    for name, (normal, anomalous, encoding) in problems.items():
        test = np.vstack([normal[-TEST_ROWS:], anomalous[:TEST_ROWS]])
        for layers, prototypes in ((48, 512), (48, 0), (8, 512), (8, 0)):
            model = QuantumAutoencoder(layers=layers, encoding=encoding, prototypes=prototypes, max_contamination=0)
            model.set_params(random_state=0).fit(normal[:-TEST_ROWS])
            program = model.scorer_.device_program(1)
            noisy = device.read(program, program.inputs(test)).scores["mitigated"]
            exact, noisy = (roc_auc_score(labels, scores) for scores in (model.anomaly_scores(test), noisy))
            print(f"{name}, {layers} layers, {prototypes} prototypes: exact {exact:.2f}, fake_fez {noisy:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["step", "defaults"])
    if parser.parse_args().what == "step":
        for qubits in (4, 6):
            step(qubits)
    else:
        defaults()
