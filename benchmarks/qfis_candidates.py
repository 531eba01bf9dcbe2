"""The time of one QFIS candidate against other ways of computing it, and on two cores against one.

A candidate has 1,000 training and 500 validation rows; its time covers states, fit and KPI.

    python benchmarks/qfis_candidates.py TABLE LABEL [--map pauli] [--qiskit] [--peer-python PYTHON_WITH_SQULEARN]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from qsift import read_table
from qsift.kernels.maps.build import build_map
from qsift.kernels.scaling import Scaling
from qsift.selection.candidates import Space
from qsift.selection.evaluators import CompiledEvaluator
from qsift.selection.executors import ThreadExecutor
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem
from qsift.selection.sampling import undersample


def make_problem(path: Path, label: str, bandwidth: float, C: float, feature_map: str) -> Problem:
    frame = read_table(path).drop(columns="Time", errors="ignore")
    labels = (column := frame.pop(label)).to_numpy() == column.max()
    rng = np.random.default_rng(0)
    rows = rng.permutation(undersample(labels, 1500, rng))
    train, validation = rows[:1000], rows[1000:][np.argsort(~labels[rows[1000:]])]
    X = frame.to_numpy(float)
    X = X[:, np.ptp(X[train], axis=0) > 0]
    unit = Scaling.fit(X[train], labels[train]).unit
    positives = int(labels[validation].sum())
    fold = Fold(unit(X[train]), labels[train], np.ones(1000), unit(X[validation]), positives)
    maps = {size: build_map(feature_map, size, 2, "full", ("Z", "YY")) for size in range(3, 8)}
    return Problem((fold,), maps, Criteria("average_precision", positives / 500, 0.01), bandwidth, C)


def numpy_baseline(problem: Problem, sets: np.ndarray) -> np.ndarray:
    """Vectorised states, one matrix product, and scikit-learn's SVC."""
    (fold,), kpis = problem.folds, []
    for columns in sets:
        unit = np.vstack([fold.train[:, columns], fold.validation[:, columns]])
        states = problem.maps[len(columns)].states(problem.angles(unit))
        kernel = np.abs(states @ states[:1000].conj().T) ** 2
        model = SVC(kernel="precomputed", C=problem.C).fit(kernel[:1000], fold.train_labels)
        scores = model.decision_function(kernel[1000:]).round(8)[None]
        kpis.append(problem.criteria.table(*np.hsplit(scores, [fold.positives])))
    return np.vstack(kpis)


def best_of(repeats: int, work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work(*arguments)
        times.append(time.perf_counter() - started)
    return min(times), result


def time_peer(python: str, name: str, problem: Problem, sets: np.ndarray) -> dict[str, Any]:
    (fold,) = problem.folds
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            path := Path(folder) / "candidates.npz",
            train=problem.angles(fold.train[:, sets].swapaxes(0, 1)),
            validation=problem.angles(fold.validation[:, sets].swapaxes(0, 1)),
            labels=fold.train_labels.astype(int),
            validation_labels=np.arange(500) < fold.positives,
            C=problem.C,
        )
        command = [python, str(Path(__file__).with_name("qfis_peer.py")), name, str(path)]
        output = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("label")
    parser.add_argument("--bandwidth", type=float, default=1.0)
    parser.add_argument("--C", type=float, default=3.0)
    parser.add_argument("--map", default="zz", help="z, zz, pauli or module:function; zz alone has the peers below")
    parser.add_argument("--qiskit", action="store_true", help="also time Qiskit Machine Learning")
    parser.add_argument("--peer-python", help="also time sQUlearn, with this interpreter")
    options = parser.parse_args()
    if options.map != "zz" and (options.qiskit or options.peer_python):
        parser.error("Qiskit Machine Learning and sQUlearn are timed on the zz map only")
    threadpool_limits(1)
    problem = make_problem(options.table, options.label, options.bandwidth, options.C, options.map)
    space = Space((), tuple(range(problem.folds[0].train.shape[1])), 3, 7, 1)
    evaluator, rng = CompiledEvaluator(problem), np.random.default_rng(0)

    print("| Features | Peer | Peer, ms | qsift, ms | Ratio | Median KPI difference |\n|---|---|---|---|---|---|")

    def report(peer: str, seconds: float, kpis: Any, sets: np.ndarray) -> None:
        total, ours = best_of(5, evaluator, sets)
        times = f"{1e3 * seconds:,.1f} | {1e3 * total / len(sets):.2f} | {seconds * len(sets) / total:,.1f}x"
        print(f"| {sets.shape[1]} | {peer} | {times} | {np.median(np.abs(ours[:, 0] - kpis)):.0e} |", flush=True)

    least_squares = []
    for size in range(3, 8):
        sets = space.sample(size, 60 if size == 3 else 12, rng)
        seconds, kpis = best_of(2, numpy_baseline, problem, sets)
        report("NumPy + SVC", seconds / len(sets), kpis[:, 0], sets)
        squares = best_of(5, CompiledEvaluator(replace(problem, loss="least_squares")), sets)[0] / len(sets)
        least_squares.append(f"{1e3 * squares:.2f} ms for {size} features")
    peers = [("Qiskit ML", sys.executable, "qiskit")] if options.qiskit else []
    if options.peer_python:
        peers += [(f"sQUlearn ({name})", options.peer_python, name) for name in ("pennylane", "qulacs")]
    sets = space.sample(3, 2, rng)
    for title, python, name in peers:
        report(title, *time_peer(python, name, problem, sets).values(), sets)

    batches = list(enumerate(np.array_split(space.sample(3, 4000, rng), 30)))
    one, two = (best_of(3, lambda n: list(ThreadExecutor(n).map(evaluator, batches)), n)[0] for n in (1, 2))
    print(f"\nA least-squares candidate takes {', '.join(least_squares)}.")
    print(f"Two cores against one: {one / two:.2f}x")


if __name__ == "__main__":
    main()
