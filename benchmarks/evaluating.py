"""Time `qsift evaluate` beside `qsift predict`, as whole commands, on a CSV file that is repeated to ten million rows.

python benchmarks/evaluating.py MODEL_URI FILE.csv [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(*words: str) -> tuple[float, float]:
    """Return a command's seconds and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "qsift", *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"qsift {' '.join(words)} failed"
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main(model: str, source: str, rows: str = "10000000") -> None:
    header, _, body = Path(source).read_bytes().partition(b"\n")
    repeats = -(-int(rows) // body.count(b"\n"))
    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder) / "long.csv"
        with long.open("wb") as file:
            file.writelines([header, b"\n", *[body] * repeats])
        predict = measure("predict", f"model={model}", f"input={long}", f"output={folder}/scores.csv")
        evaluate = measure("evaluate", f"model={model}", f"input={long}")
    cells = [f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (predict, evaluate)]
    print("| Rows | predict | evaluate | Ratio |\n|---|---|---|---|")
    print(f"| {repeats * len(body.splitlines()):,} | {' | '.join(cells)} | {evaluate[0] / predict[0]:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
