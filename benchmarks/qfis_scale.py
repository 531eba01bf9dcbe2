"""Time and peak memory of whole searches, each in a new process.

python benchmarks/qfis_scale.py wide phishing.csv.gz    # all 52,394 triples of 69 columns
python benchmarks/qfis_scale.py rows                    # 1,250 to 20,000 training rows
python benchmarks/qfis_scale.py driver                  # ten million candidates that cost nothing
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from qsift import QuantumFeatureSelector, read_table
from qsift.config.selection import KPIS
from qsift.selection.evaluators import EvaluatorFactory


def peak() -> str:
    unit = 1 if sys.platform == "darwin" else 1024
    traced = f", {tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB of it the fit's" if tracemalloc.is_tracing() else ""
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:,.0f} MB{traced}"


def search(title: str, X: Any, y: Any, train: int, write: bool = False, **arguments: Any) -> None:
    events: list[Any] = []
    with tempfile.TemporaryDirectory() as folder:
        selector = QuantumFeatureSelector(
            max_features=3, folds=1, shortlist=None, resamples=0, journal=folder, random_state=0, **arguments
        )
        started = time.perf_counter()
        selector.fit(
            X[:train], y[:train], X_val=X[train:], y_val=y[train:], callback=lambda e: events or events.append(e)
        )
        seconds = time.perf_counter() - started
        if write:
            columns = range(X.shape[1])
            selector.write_candidates(Path(folder) / "candidates.parquet", columns, [f"x{i}" for i in columns])
    counts = f"{selector.n_candidates_:,} | {selector.n_unconverged_}"
    print(f"| {title} | {counts} | {events[0].seconds:.1f} s | {seconds:.1f} s | {peak()} |", flush=True)


def wide(path: Path, loss: str) -> None:
    """The 69 columns with the most distinct values, which are the slowest, on 1,000 + 500 rows."""
    frame = read_table(path).sample(1500, random_state=0)
    labels = (frame.pop("status") == "phishing").to_numpy()
    columns = frame[:1000].nunique().nlargest(69).index
    search(f"69 phishing columns, {loss}", frame[columns], labels, 1000, loss=loss)


def rows(count: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count + 500, 6))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X)) > 0
    QuantumFeatureSelector(max_features=3, bandwidth=1, C=1).fit(X[:100], y[:100])  # Load the solvers first.
    tracemalloc.start()
    search(f"{count:,} training rows", X, y, count, train_rows=count, bandwidth=1, C=1)


def driver() -> None:
    """Everything but the fits: making candidates, the journal, ranking, and (untimed) the Parquet file."""

    def evaluate(sets: np.ndarray) -> np.ndarray:
        return np.repeat(np.sin(sets @ [1.0, 2.3, 4.1])[:, None] ** 2, len(KPIS), axis=1)

    X, y = np.random.default_rng(0).random((200, 400)), np.arange(200) % 2
    free = EvaluatorFactory("free", lambda problem: evaluate)
    search("400 columns, no fits", X, y, 100, write=True, evaluator=free, bandwidth=1, C=1)


def apart(work: Callable[..., None], *arguments: Any) -> None:
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cases = parser.add_subparsers(dest="case", required=True)
    cases.add_parser("wide").add_argument("table", type=Path)
    cases.add_parser("rows")
    cases.add_parser("driver")
    options = parser.parse_args()
    print("| Search | Candidates | Unconverged | Estimate | Whole fit | Peak memory |\n" + "|---" * 6 + "|", flush=True)
    if options.case == "wide":
        for loss in ("least_squares", "hinge"):
            apart(wide, options.table, loss)
    elif options.case == "rows":
        for count in (1250, 2500, 5000, 10_000, 20_000):
            apart(rows, count)
    else:
        apart(driver)


if __name__ == "__main__":
    main()
