"""Training under shots and noise, and a user's own noise."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error, pauli_error

from qsift import QsiftError, QuantumAutoencoder
from qsift.autoencoder.measured import device_losses, shift_gradient
from qsift.backends.aer.own_noise import NoisyQubits
from qsift.backends.aer.simulator import Simulator
from qsift.backends.chips import fake_chip
from qsift.config.backend import NoiseConfig

MANY_SHOTS = 10**12
ROWS = np.random.default_rng(0).normal(size=(80, 1)) * [1, -2, 0.5, 1] + np.random.default_rng(1).normal(
    0, 0.05, (80, 4)
)


def tied(n_qubits, layers, trash_qubits):
    circuit, (a, b) = QuantumCircuit(2), ParameterVector("t", 2)
    circuit.h(0)
    circuit.cry(a, 0, 1)
    circuit.rzz(b - 2 * a, 0, 1)
    circuit.rx(b, 1)
    return circuit


@pytest.fixture(scope="module")
def model():
    return QuantumAutoencoder.from_parameters([0.4, -1.3], 2, 1, 1, ansatz=tied)


@pytest.mark.parametrize("chip", [None, NoisyQubits.of(NoiseConfig(two_qubit=0))], ids=["ideal", "transpiled"])
def test_the_shift_rule_gives_the_gradient_of_shared_and_two_qubit_angles(model, chip):
    circuit = model.scorer_.circuit
    losses = device_losses(circuit, model.scorer_.encoding, Simulator(chip, MANY_SHOTS), [])
    loss, gradient = shift_gradient(losses, circuit, model.parameters_, ROWS[:5])

    def exact(parameters):
        return replace(model.scorer_, parameters=parameters).scores(ROWS[:5]).mean()

    expected = [(exact(model.parameters_ + h) - exact(model.parameters_ - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    np.testing.assert_allclose([loss, *gradient], [exact(model.parameters_), *expected], atol=2e-5)


@pytest.mark.parametrize(("optimizer", "steps", "for_a_row"), [("spsa", 60, 2), ("parameter_shift", 15, 2 * 6 + 1)])
def test_training_under_a_devices_noise_learns_and_counts_its_circuits(optimizer, steps, for_a_row):
    device, counts = Simulator(fake_chip("fake_manila"), 256), []

    class Counting:
        noisy = True

        def meter(self, program, calls):
            measure, self.announced = device.meter(program, calls), calls
            return lambda inputs: counts.append(len(inputs)) or measure(inputs)

    model = QuantumAutoencoder(ansatz="real", layers=2, encoding="amplitude", optimizer=optimizer, random_state=0)
    model.set_params(epochs=3, iterations=steps, batch_size=4, lr=0.15).fit(ROWS, device=(counting := Counting()))
    last = model.history_[-1]
    assert last.circuits == sum(counts) == 3 * (steps * 4 * for_a_row + 16) and counting.announced == counts
    assert last.train_loss < 0.15 and last.train_loss < last.device_loss < 0.3


def test_only_a_noisy_device_turns_prototypes_off():
    model = QuantumAutoencoder(layers=1, optimizer="spsa", epochs=1, iterations=1)
    assert "prototypes" in model.fit(ROWS, device=Simulator(None, 8)).scorer_.encoding.describe()
    noisy = Simulator(NoisyQubits.of(NoiseConfig(readout=0.01)), 8)
    assert "median" in model.fit(ROWS, device=noisy).scorer_.encoding.describe()


def lopsided():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["sx", "x"])
    noise.add_quantum_error(pauli_error([("X", 0.03), ("I", 0.97)]), "rz", [1])
    noise.add_quantum_error(pauli_error([("XI", 0.1), ("II", 0.9)]), "cz", [1, 0])
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.2), "measure")
    noise.add_readout_error(ReadoutError([[0.9, 0.1], [0.25, 0.75]]), [1])
    return NoisyQubits(noise)


@pytest.mark.parametrize("chip", [lopsided(), NoisyQubits.of(NoiseConfig(one_qubit=0.02, two_qubit=0.1, readout=0.1))])
def test_own_noise_gives_aers_scores(model, chip):
    program = model.scorer_.device_program(1)
    inputs = program.inputs(ROWS[:1])
    readings = Simulator(chip, MANY_SHOTS, mitigate=False).read(program, inputs)
    circuit = readings.circuit.assign_parameters(program.values(inputs)[0])
    circuit.add_bits(QuantumCircuit(1, 1).clbits)
    circuit.measure(readings.circuit.layout.final_index_layout()[1], 0)
    simulator = AerSimulator(method="density_matrix", noise_model=chip.model)
    zeros = simulator.run(circuit, shots=20_000, seed_simulator=0).result().get_counts()["0"] / 20_000
    assert readings.scores["noisy"][0] == pytest.approx(zeros, abs=0.015)
    assert abs(zeros - program.exact(inputs)[0]) > 0.03


def test_noise_that_would_not_act_is_refused():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), ["h", "sx"])
    with pytest.raises(QsiftError, match="errors on h would never act"):
        NoisyQubits(noise)
    with pytest.raises(QsiftError, match="do not connect qubits 0 to 2"):
        lopsided().patch(3)
