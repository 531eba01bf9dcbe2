"""Measure how much of a fake device's error each resilience level takes back, in Runtime's local mode.

python benchmarks/device_mitigation.py classifier fake_manila 0 1 2
python benchmarks/device_mitigation.py autoencoder fake_fez 0 1 2
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from qsift import QuantumAutoencoder, QuantumKernelSVC
from qsift.backends.ibm.connection import Connection
from qsift.backends.ibm.dispatch import Dispatcher
from qsift.backends.ibm.hardware import Hardware
from qsift.backends.ibm.ledger import Ledger
from qsift.files import PROJECT_ROOT

ROWS, SHOTS = 16, 1024

if __name__ == "__main__":
    kind, device, *levels = sys.argv[1:]
    table = pd.read_parquet(PROJECT_ROOT / "data/raw/creditcard.parquet").sample(frac=1, random_state=0)
    fraud = table.pop("Class").to_numpy() == 1
    rows = (table[["V4", "V14"]] if kind == "classifier" else table.drop(columns="Time")).to_numpy()
    if kind == "classifier":
        scorer = QuantumKernelSVC().fit(rows[:8000], fraud[:8000]).scorer_
    else:
        autoencoder = QuantumAutoencoder(ansatz="line", layers=8, prototypes=0, random_state=0)
        scorer = autoencoder.fit(rows[:8000][~fraud[:8000]]).scorer_
    held = np.vstack([rows[8000:][fraud[8000:] == each][: ROWS // 2] for each in (False, True)])
    program, exact = scorer.device_program(9), scorer.scores(held)
    for level in map(int, levels):
        with tempfile.TemporaryDirectory() as folder, closing(Ledger(Path(folder) / "ledger.json")) as ledger:
            dispatcher = Dispatcher(Connection(device, None, ledger, lambda line: None), "job", 1e6, lambda *job: None)
            hardware = Hardware(dispatcher, SHOTS, 2, level, dynamical_decoupling=False, twirling=False)
            (scores,) = hardware.read(program, program.inputs(held), compare=False, remedy="").scores.values()
        seconds = sum(job.estimated_seconds for job in ledger.entries)
        print(
            f"{kind} on {device}, level {level}: RMS error {np.sqrt(np.mean((scores - exact) ** 2)):.3f}, "
            f"slope {np.polyfit(exact, scores, 1)[0]:.2f}, {seconds:.0f} s of QPU time",
            flush=True,
        )
