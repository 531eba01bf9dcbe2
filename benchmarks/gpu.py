"""All triples of a table on a GPU: python benchmarks/gpu.py phishing.csv.gz [--library numpy --most 2000]

It needs NumPy, pandas and CuPy alone, and runs from a checkout without installing it. It checks the card's KPIs against
NumPy's and times least squares, transfers and KPIs included, beside the card's own rate of arithmetic. Where the
selector's libraries are installed, it also times the hinge loss, the processor's path, and whole fits with a journal.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from qsift.kernels.maps.build import build_map
from qsift.kernels.scaling import Scaling
from qsift.rules import KPIS
from qsift.selection.batched import BatchedCandidates, batch_memory, to_numpy
from qsift.selection.candidates import Combinations
from qsift.selection.kpis import Criteria
from qsift.selection.problem import Fold, Problem

TRAIN_ROWS, VALIDATION_ROWS, REAL_COLUMNS, WIDE_COLUMNS = 1000, 500, 69, 400
BANDWIDTH, C = 1.0, 3.0
SETS_A_CALL, SETS_A_THREAD, NUMPY_BYTES = 65_536, 256, 1 << 27
#: The operations of a triple's Gram matrix, which is most of its arithmetic.
GRAM_OPERATIONS = 2 * 64 * 64 * TRAIN_ROWS
SELECTOR_LIBRARIES = ("numba", "sklearn", "platformdirs", "pydantic", "pyarrow")


def seconds_of(work: Callable[[], Any], runs: int) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def operations_a_second(xp: Any) -> float:
    """Return the rate of a large single-precision matrix product."""
    side = 512 if xp is np else 8192
    matrix = xp.asarray(np.random.default_rng(0).normal(size=(side, side)), dtype=xp.float32)
    return 2 * side**3 / seconds_of(lambda: to_numpy((matrix @ matrix)[0]), runs=5)


def problem_of(X: np.ndarray, positive: np.ndarray) -> Problem:
    train, validation = np.arange(TRAIN_ROWS), TRAIN_ROWS + np.argsort(~positive[TRAIN_ROWS:], kind="stable")
    unit = Scaling.fit(X[train], positive[train]).unit(X)
    fold = Fold(unit[train], positive[train], np.ones(TRAIN_ROWS), unit[validation], int(positive[validation].sum()))
    criteria = Criteria("average_precision", float(positive.mean()), 0.01)
    return Problem((fold,), {3: build_map("zz", 3, 2, "full", ())}, criteria, BANDWIDTH, C, "least_squares")


def card_seconds(build: Callable[[], BatchedCandidates], triples: Combinations, count: int) -> float:
    def score_all() -> None:
        candidates = build()
        for start in range(0, count, SETS_A_CALL):
            candidates.kpis(triples[np.arange(start, min(start + SETS_A_CALL, count))])

    return seconds_of(score_all, runs=5 if count <= SETS_A_CALL else 1)


def processor_seconds(problem: Problem, sets: np.ndarray, threads: int) -> float:
    from threadpoolctl import threadpool_limits

    from qsift.selection.evaluators import CompiledEvaluator
    from qsift.selection.executors import ThreadExecutor

    evaluator, batches = CompiledEvaluator(problem), np.array_split(sets, -(-len(sets) // SETS_A_THREAD))
    evaluator(sets[:1])
    with threadpool_limits(1):
        return seconds_of(lambda: list(ThreadExecutor(threads).map(evaluator, enumerate(batches))), runs=1)


def time_least_squares(problem: Problem, xp: Any, memory: int, most: int) -> float:
    triples = Combinations((), tuple(range(problem.folds[0].train.shape[1])), 3)
    sample = triples[np.arange(0, len(triples), len(triples) // 200)]
    found, expected = (BatchedCandidates(problem, each, NUMPY_BYTES).kpis(sample) for each in (xp, np))
    gap = np.abs(found - expected)[:, KPIS.index("roc_auc")].max()
    if not gap < 0.01:
        raise SystemExit(f"ROC AUC differs from NumPy's by {gap:.2g}.")
    count = min(most, len(triples))
    seconds = card_seconds(lambda: BatchedCandidates(problem, xp, memory), triples, count)
    print(f"{count:,} triples, least squares: {seconds:.3f} s; ROC AUC within {gap:.1g} of NumPy's")
    return seconds / count


def compare_with_processor(problem: Problem, xp: Any, memory: int) -> None:
    from qsift.selection.gpu_evaluator import HingeCandidates

    triples, cores = Combinations((), tuple(range(REAL_COLUMNS)), 3), os.cpu_count()
    sets = triples[np.arange(len(triples))]
    for loss, kind in (("least_squares", BatchedCandidates), ("hinge", HingeCandidates)):
        each = replace(problem, loss=loss)
        ours = card_seconds(lambda kind=kind, each=each: kind(each, xp, memory), triples, len(sets))
        theirs, alone = processor_seconds(each, sets, cores), processor_seconds(each, sets[::cores], 1)
        print(
            f"{loss}: card {ours:.3f} s; {cores} threads {theirs:.2f} s, {theirs / ours:.1f}x; "
            f"one thread's share alone {alone:.2f} s, {alone / ours:.1f}x"
        )


def time_whole_fit(X: np.ndarray, positive: np.ndarray, loss: str, on_card: bool) -> None:
    from qsift import QuantumFeatureSelector
    from qsift.selection.gpu import GpuExecutor

    settings = {"max_features": 3, "shortlist": None, "bandwidth": BANDWIDTH, "C": C, "folds": 1, "resamples": 0}
    selector, events = QuantumFeatureSelector(loss=loss, drop_identifiers=False, random_state=0, **settings), []
    rows = {"X": X[:TRAIN_ROWS], "y": positive[:TRAIN_ROWS], "X_val": X[TRAIN_ROWS:], "y_val": positive[TRAIN_ROWS:]}

    def fit() -> None:
        with tempfile.TemporaryDirectory() as folder:
            selector.set_params(executor=GpuExecutor() if on_card else None, journal=folder)
            selector.fit(**rows, callback=events.append)

    seconds = seconds_of(fit, runs=3 if X.shape[1] == REAL_COLUMNS else 1)
    print(
        f"Whole fit on the {'card' if on_card else 'processor'}, {selector.n_candidates_:,} triples, {loss}: "
        f"{seconds:.2f} s; search estimated at {events[0].seconds:.2f} s; selects {selector.selected_.tolist()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phishing", type=Path)
    parser.add_argument("--library", default="cupy", help="cupy, or numpy to rehearse without a GPU")
    parser.add_argument("--most", type=int, default=sys.maxsize, help="score only this many triples of each table")
    arguments = parser.parse_args()
    os.environ["CUPY_TF32"] = "0"
    xp, memory = import_module(arguments.library), NUMPY_BYTES
    if xp is not np:
        memory = batch_memory(xp.cuda.runtime.memGetInfo()[0])
        print(xp.cuda.runtime.getDeviceProperties(0)["name"].decode())

    table = pd.read_csv(arguments.phishing).sample(TRAIN_ROWS + VALIDATION_ROWS, random_state=0)
    positive = (table.pop("status") == "phishing").to_numpy()
    real = table[table.nunique().nlargest(REAL_COLUMNS).index].to_numpy(float)
    wide = np.column_stack([real, np.random.default_rng(0).normal(size=(len(real), WIDE_COLUMNS - REAL_COLUMNS))])
    seconds = min(time_least_squares(problem_of(X, positive), xp, memory, arguments.most) for X in (real, wide))
    rate = operations_a_second(xp)
    print(f"A triple takes {seconds * rate / GRAM_OPERATIONS:.1f}x its Gram matrix's time at {rate / 1e12:.3g} TFLOP/s")

    if xp is not np and all(map(find_spec, SELECTOR_LIBRARIES)):
        compare_with_processor(problem_of(real, positive), xp, memory)
        for loss in ("least_squares", "hinge"):
            time_whole_fit(real, positive, loss, on_card=False)
            time_whole_fit(real, positive, loss, on_card=True)
        if arguments.most == sys.maxsize:
            time_whole_fit(wide, positive, "least_squares", on_card=True)


if __name__ == "__main__":
    main()
