"""All triples of a table on a GPU: python benchmarks/gpu.py phishing.csv.gz [--library numpy --most 2000]

It needs NumPy, pandas and CuPy alone, and runs from a checkout without installing it. It first checks the library's
KPIs against NumPy's. Times include the transfers and the KPIs. Where Numba and scikit-learn are installed, it also
times the compiled path on every core.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from qsift.kernels.maps.build import build_map
from qsift.kernels.scaling import Scaling
from qsift.rules import KPIS
from qsift.selection.batched import BatchedCandidates
from qsift.selection.candidates import Combinations
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem

TRAIN_ROWS, VALIDATION_ROWS, SETS_A_CALL = 1000, 500, 200_000


def problem_of(X: np.ndarray, positive: np.ndarray) -> Problem:
    train, validation = np.arange(TRAIN_ROWS), TRAIN_ROWS + np.argsort(~positive[TRAIN_ROWS:], kind="stable")
    unit = Scaling.fit(X[train], positive[train]).unit(X)
    fold = Fold(unit[train], positive[train], np.ones(TRAIN_ROWS), unit[validation], int(positive[validation].sum()))
    criteria = Criteria("average_precision", float(positive.mean()), 0.01)
    return Problem((fold,), {3: build_map("zz", 3, 2, "full", ())}, criteria, 1.0, 3.0, "least_squares")


def compiled_seconds(problem: Problem, sets: np.ndarray) -> float:
    from threadpoolctl import threadpool_limits

    from qsift.selection.evaluators import CompiledEvaluator

    evaluator = CompiledEvaluator(problem)
    evaluator(sets[:1])
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
        started = time.perf_counter()
        list(pool.map(evaluator, np.array_split(sets, -(-len(sets) // 256))))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phishing", type=Path)
    parser.add_argument("--library", default="cupy", help="cupy, or numpy to rehearse without a GPU")
    parser.add_argument("--most", type=int, help="score only this many triples of each table")
    arguments = parser.parse_args()
    os.environ["CUPY_TF32"] = "0"
    xp, memory = import_module(arguments.library), 1 << 27
    if arguments.library == "cupy":
        memory = xp.cuda.runtime.memGetInfo()[0] // 2
        print(xp.cuda.runtime.getDeviceProperties(0)["name"].decode())

    table = pd.read_csv(arguments.phishing).sample(TRAIN_ROWS + VALIDATION_ROWS, random_state=0)
    positive = (table.pop("status") == "phishing").to_numpy()
    real = table[table.nunique().nlargest(69).index].to_numpy(float)
    wide = np.column_stack([real, np.random.default_rng(0).normal(size=(len(real), 400 - 69))])
    for X in (real, wide):
        problem, triples = problem_of(X, positive), Combinations((), tuple(range(X.shape[1])), 3)
        sample = triples[np.arange(0, len(triples), len(triples) // 200)]
        kpis = [BatchedCandidates(problem, each, 1 << 27).kpis(sample) for each in (xp, np)]
        gap = np.abs(kpis[0] - kpis[1])[:, KPIS.index("roc_auc")].max()
        if not gap < 0.01:
            raise SystemExit(f"ROC AUC differs from NumPy's by {gap:.2g}.")

        count, started = min(arguments.most or len(triples), len(triples)), time.perf_counter()
        candidates = BatchedCandidates(problem, xp, memory)
        for start in range(0, count, SETS_A_CALL):
            candidates.kpis(triples[np.arange(start, min(start + SETS_A_CALL, count))])
        seconds = time.perf_counter() - started
        line = f"{count:,} triples of {X.shape[1]} columns: {seconds:.2f} s; ROC AUC within {gap:.1g} of NumPy's"
        if X is real and all(map(find_spec, ("numba", "sklearn", "platformdirs"))):
            theirs = compiled_seconds(problem, triples[np.arange(count)])
            line += f"; compiled path on {os.cpu_count()} cores {theirs:.2f} s, {theirs / seconds:.1f}x as long"
        print(line)


if __name__ == "__main__":
    main()
