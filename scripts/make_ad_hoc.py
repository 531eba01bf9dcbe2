"""Generate data/raw/ad_hoc.parquet: the artificial data of Havlicek et al. (2019), among columns of noise.

A row's label is the sign of a fixed random observable in the ZZ map's state of three of its ten angles. Rows whose
expectation lies within a gap of 0 are left out. The other seven angles say nothing.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Operator, Pauli, Statevector, random_unitary

PATH = Path(__file__).resolve().parents[1] / "data" / "raw" / "ad_hoc.parquet"
ROWS, COLUMNS, TELLING, GAP, SEED = 2000, 10, [2, 5, 7], 0.3, 0


def generate() -> pd.DataFrame:
    rng, circuit = np.random.default_rng(SEED), zz_feature_map(len(TELLING), reps=2)
    turn = random_unitary(2 ** len(TELLING), seed=SEED)
    observable = turn.adjoint() @ Operator(Pauli("Z" * len(TELLING))) @ turn
    rows: list[np.ndarray] = []
    labels: list[int] = []
    while len(rows) < ROWS:
        angles = rng.uniform(0, 2 * np.pi, COLUMNS).round(4)
        value = Statevector(circuit.assign_parameters(angles[TELLING])).expectation_value(observable).real
        if abs(value) > GAP and labels.count(int(value > 0)) < ROWS // 2:
            rows.append(angles)
            labels.append(int(value > 0))
    table = pd.DataFrame(rows).add_prefix("x").assign(y=labels)
    return table.sample(frac=1, random_state=SEED)  # The last rows that were drawn are all of one class.


if __name__ == "__main__":
    generate().to_parquet(PATH, index=False, compression="zstd", use_dictionary=["y"])
