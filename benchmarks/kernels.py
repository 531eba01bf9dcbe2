"""Projected, wide and trained kernels against their peers, on the same rows and with the same results.

python benchmarks/kernels.py projected --qubits 4 8 --peers qulacs --rows 300 --python PEERS/bin/python
python benchmarks/kernels.py wide --qubits 16 20 --peers lightning --peer-rows 16 --python PEERS/bin/python
python benchmarks/kernels.py training --qubits 4 --peers qiskit

PEERS is an environment with squlearn and pennylane-lightning. With --peer-rows, a peer gets only so many rows and its
time is scaled up in proportion. That leaves out most of its matrix, but counts its fixed costs several times.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from qsift import QuantumKernelSVC
from qsift.kernels.maps.build import build_template
from qsift.kernels.pairwise import FidelityKernel
from qsift.kernels.training import train_kernel

ROWS = {"projected": 2000, "wide": 500, "training": 100}


def rows_of(rows: int, qubits: int) -> dict[str, np.ndarray]:
    """Angles within half a radian of pi, as scaled features are. Two of them decide the label."""
    rng = np.random.default_rng(0)
    X, X_test = rng.uniform(-0.5, 0.5, (2, rows, qubits))
    y = (X[:, 0] + 3 * X[:, 1] ** 2 + rng.normal(0, 0.1, rows) > 0.25).astype(int)
    y[:2] = 0, 1
    return {"X": np.pi + X, "y": y, "X_test": np.pi + X_test}


def own(task: str, X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    if task == "projected":
        return QuantumKernelSVC(kernel="projected", gamma=1.0, bandwidth=None).fit(X, y).decision_function(X_test)
    if task == "wide":
        return QuantumKernelSVC(bandwidth=None).kernel_matrix(X)
    template = build_template("zz", X.shape[1], 2, "full", ())
    return np.array(train_kernel(FidelityKernel(template.bound(())), template, X, y, np.pi).alignments[1:])


def of_peer(options: argparse.Namespace, peer: str, data: dict[str, np.ndarray]) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, destination = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(source, **data)
        script = Path(__file__).with_name("kernels_peer.py")
        subprocess.run([options.python, script, options.task, peer, source, destination], check=True)
        with np.load(destination) as result:
            return result["values"], float(result["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=ROWS)
    parser.add_argument("--qubits", type=int, nargs="+", required=True)
    parser.add_argument("--peers", nargs="*", default=[])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--peer-rows", type=int)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    for qubits in options.qubits:
        data = rows_of(options.rows or ROWS[options.task], qubits)
        few = {name: values[: options.peer_rows] for name, values in data.items()}
        expected = own(options.task, **few)  # This also compiles, which is not timed.
        started = time.perf_counter()
        own(options.task, **data)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{qubits} qubits: qsift {seconds:.3g} s, peak {peak:.1f} GB", flush=True)
        for peer in options.peers:
            values, taken = of_peer(options, peer, few)
            taken *= len(data["X"]) / len(few["X"])
            gap = np.abs(values - expected).max()
            print(f"  {peer}: {taken:.3g} s, {taken / seconds:.1f}x; values differ by {gap:.1g}", flush=True)


if __name__ == "__main__":
    main()
