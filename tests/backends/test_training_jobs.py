"""``qsift train`` with a user's circuit, earlier angles and a backend to train on."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

OWN = """
import sympy
from qibo import Circuit, gates

def pairs(n_qubits, layers, trash_qubits):
    circuit = Circuit(n_qubits)
    for layer in range(layers):
        circuit.add(gates.H(0))
        circuit.add(gates.RY(qubit, 0.0) for qubit in range(n_qubits))
        circuit.add(gates.RZZ(qubit, qubit + 1, sympy.Symbol(f"g{layer}")) for qubit in range(n_qubits - 1))
    return circuit
"""
FEW_STEPS = "optimizer=spsa optimizer.epochs=2 optimizer.iterations=2 optimizer.batch_size=2"


def latest(store):
    run = store.search_runs(["0"], max_results=1)[0]
    return run.info.run_id, run.data, Path(store.download_artifacts(run.info.run_id, ""))


def angles(artifacts):
    with np.load(artifacts / "angles.npz") as stored:
        return stored["angles"]


def test_an_own_circuit_trains_under_own_noise_and_from_earlier_angles(qsift, quick, store, claims, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lab_pairs.py").write_text(OWN)
    train = f"{quick['train']} circuit.name=lab_pairs:pairs {FEW_STEPS} detector.prototypes=0"
    result = qsift(f"{train} backend=aer backend.noise.two_qubit=0.02 verify=true gradient_starts=3")
    run, data, artifacts = latest(store)
    losses = pd.read_csv(artifacts / "losses.csv")
    assert losses["circuits"].tolist() == [16, 32] and losses[["device_loss", "gradient_norm"]].gt(0).all(axis=None)
    assert data.metrics["verify_max_difference"] < 1e-10 and "Qibo's simulator" in result.out
    assert data.metrics["gradient_variance"] > 0 and data.tags["device.name"] == "own noise"
    first, last = angles(artifacts)
    assert len(first) == 2 * (3 + 1) and np.abs(first - last).max() > 1e-3

    np.save("angles.npy", first)
    for start in (f"runs:/{run}/epochs/1", "angles.npy"):
        qsift(f"{train} optimizer.lr=1e-9 start_from={start}")
        np.testing.assert_allclose(angles(latest(store)[2])[-1], first, atol=1e-6)
    assert "no epoch 3" in qsift(f"{train} start_from=runs:/{run}/epochs/3", check=False).err

    Path("lab_pairs.py").unlink()
    del sys.modules["lab_pairs"]
    qsift(f"predict model=runs:/{run}/model input={claims} output=scores.csv")
    assert pd.read_csv("scores.csv")["score"].notna().all() and "lab_pairs" not in sys.modules


def test_training_on_ibm_keeps_the_budget_and_a_repeat_pays_for_no_step_twice(qsift, quick, store, ibm, monkeypatch):
    from qsift.backends.ibm.backend import IbmBackend

    train = f"{quick['train']} {FEW_STEPS} backend=ibm backend.shots=16 backend.rows=4 backend.resilience_level=0"
    refused = qsift(f"{train} backend.budget=10", check=False)
    assert re.search("training and then scoring would take .* Lower optimizer.epochs", refused.err) and not ibm.jobs

    with monkeypatch.context() as patch:
        patch.setattr(IbmBackend, "read", lambda *_, **__: sys.exit(1))
        with pytest.raises(SystemExit):
            qsift(train)
    assert len(ibm.jobs) == 2 * (2 + 1)
    result = qsift(train)
    assert len(ibm.jobs) == 2 * (2 + 1) + 1 and latest(store)[1].metrics["training_circuits"] == 32
    assert "offsets from the median" in result.out
