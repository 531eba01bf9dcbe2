import numpy as np
import pytest
from qibo.backends import NumpyBackend

from qsift import QuantumAutoencoder
from qsift.data.images.encode import ImageEncoder
from qsift.files import PROJECT_ROOT


@pytest.fixture(scope="session")
def qibo_run():
    """Qibo's own simulator: the final state of each row, and its sum over trash qubits of P(0)."""
    backend = NumpyBackend()

    def run(circuit, states, trash_qubits):
        results = [backend.execute_circuit(circuit, state.astype(complex)) for state in states]
        losses = [sum(result.probabilities([qubit])[0] for qubit in range(trash_qubits)) for result in results]
        return np.array([result.state() for result in results]), np.array(losses)

    return run


@pytest.fixture(scope="session")
def table():
    """Normal rows of 12 columns in unlike units, which three hidden factors explain."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 12)) + 0.2 * rng.normal(size=(3000, 12))
    rows = rows * np.logspace(-3, 6, 12) + np.arange(12)
    rows.flags.writeable = False
    return rows


@pytest.fixture(scope="session")
def table_model(table):
    return QuantumAutoencoder(random_state=0).fit(table[:1000], X_val=table[1000:2000])


@pytest.fixture(scope="session")
def median_model(table):
    return QuantumAutoencoder(prototypes=0, random_state=0).fit(table[:1000], X_val=table[1000:2000])


@pytest.fixture(scope="session")
def raw_digits():
    with np.load(PROJECT_ROOT / "data" / "raw" / "mnist.npz") as file:
        return file["x_train"], file["y_train"]


@pytest.fixture(scope="session")
def digits(raw_digits):
    """The bundled MNIST sample at 8x8, by digit."""
    images, labels = raw_digits
    rows = ImageEncoder((8, 8), (28, 28)).transform(images)
    return {digit: rows[labels == digit] for digit in range(10)}


@pytest.fixture(scope="session")
def image_model(digits):
    return QuantumAutoencoder(random_state=0).fit(digits[0][:4000])
