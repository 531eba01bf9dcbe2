"""Time a noisy 3-feature kernel beside FidelityQuantumKernel on Aer, and compare it with Aer pair by pair.

python benchmarks/device_kernel.py 25 50 100
"""

import sys
import time

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute

from qsift.backends.chips import fake_chip
from qsift.backends.kernel import NoisyKernel, overlap_circuit, repair, sampled
from qsift.kernels.maps.build import build_map

SHOTS = 1024
MAP = build_map("zz", 3, 2, "full", ())


def aer() -> SamplerV2:
    return SamplerV2.from_backend(
        AerSimulator.from_backend(FakeManilaV2(), method="density_matrix"), default_shots=SHOTS, seed=0
    )


def peer(angles: np.ndarray) -> float:
    started = time.perf_counter()
    passes = generate_preset_pass_manager(2, FakeManilaV2(), seed_transpiler=0)
    fidelity = ComputeUncompute(aer(), pass_manager=passes)
    # In one job, the peer's time grows faster than its pairs: 200 rows then take twenty minutes.
    FidelityQuantumKernel(
        feature_map=zz_feature_map(3), fidelity=fidelity, enforce_psd=False, max_circuits_per_job=200
    ).evaluate(angles)
    return time.perf_counter() - started


def ours(angles: np.ndarray) -> tuple[float, float]:
    """Return the seconds from the device's name to a repaired kernel, and those of one more kernel."""
    started = time.perf_counter()
    patch = fake_chip("fake_manila").patch(3)
    kernel = NoisyKernel.of(overlap_circuit(MAP, patch, 2), patch)
    ready = time.perf_counter()
    repair(sampled(kernel(angles, angles), SHOTS, np.random.default_rng(0)))
    return time.perf_counter() - started, time.perf_counter() - ready


def agreement(angles: np.ndarray) -> str:
    patch = fake_chip("fake_manila").patch(3)
    overlap = overlap_circuit(MAP, patch, 2)
    expected = NoisyKernel.of(overlap, patch)(angles, angles).ravel()
    whole = QuantumCircuit(5, 3).compose(overlap, patch.qubits)
    pairs = np.hstack([np.repeat(angles, len(angles), axis=0), np.tile(angles, (len(angles), 1))])
    found = (aer().run([(whole, pairs)]).result()[0].data.c.array[..., 0] == 0).mean(axis=1)
    z = (found - expected) / np.sqrt(expected * (1 - expected) / SHOTS)
    return f"{len(z)} pairs on Aer differ by {z.mean():+.3f} +- {z.std():.3f} standard errors of {SHOTS} shots"


if __name__ == "__main__":
    rows = np.pi + np.random.default_rng(0).uniform(-0.5, 0.5, (10_000, 3))
    ours(rows[:4]), peer(rows[:4])  # imports, and the compiled code
    for count in map(int, sys.argv[1:]):
        whole, again = np.median([ours(rows[:count]) for _ in range(5)], axis=0)
        seconds = peer(rows[:count])
        print(
            f"{count} rows: peer {seconds:.1f} s; qsift {whole * 1000:.0f} ms with set-up ({seconds / whole:,.0f}x), "
            f"{again * 1000:.1f} ms for each further kernel ({seconds / again:,.0f}x)"
        )
    print(agreement(rows[:20]))
