"""Time reading, preparing and streaming the card data, beside pandas and Arrow.

python benchmarks/data_reading.py creditcard.csv            # the file as it is
python benchmarks/data_reading.py creditcard.csv --scale    # also 10 times its rows, and ten million rows
"""

import argparse
import os
import resource
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from pyarrow import csv

from qsift.config.dataset import ReadOptions, TableConfig
from qsift.data.chunks import TableChunks
from qsift.data.output import write_chunks
from qsift.data.split import split_dataset
from qsift.data.store.cache import load_dataset
from qsift.data.tables.encode import fit_encoder
from qsift.data.tables.read import read_table
from qsift.files import PROJECT_ROOT


def configure(path: Path) -> TableConfig:
    settings = yaml.safe_load((PROJECT_ROOT / "conf" / "dataset" / "table.yaml").read_text())
    return TableConfig(**settings | {"path": path, "label": "Class"})


def best_of(work: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(work, "gc.enable()", repeat=repeats, number=1))


def prepare(path: Path) -> None:
    load_dataset(configure(path))


def load_split_encode(path: Path) -> None:
    config = configure(path)
    dataset = load_dataset(config)
    rows = split_dataset(dataset, config.split, 0).train
    fit_encoder(dataset.features.iloc[rows], dataset.labels[rows])


def stream(path: Path) -> None:
    """What ``qsift predict`` does around its model: read, encode every column, and write a score."""
    encoder, _ = fit_encoder(pd.read_csv(path, nrows=1000))
    chunks = TableChunks(path, ReadOptions(), encoder.names)
    scores = (chunk[["Time"]].assign(score=encoder.transform(chunk)[:, 1]) for chunk in chunks)
    write_chunks(Path(os.environ["QSIFT_CACHE"]) / "scores.csv", scores)


def stream_with_pandas(path: Path) -> None:
    with (Path(os.environ["QSIFT_CACHE"]) / "scores.csv").open("w") as file:
        for chunk in pd.read_csv(path, chunksize=100_000):
            chunk[["Time"]].assign(score=chunk.to_numpy(float)[:, 1]).to_csv(file, index=False, header=False)


def measure(work: Callable[[Path], object], path: Path) -> tuple[float, float]:
    return best_of(lambda: work(path), 1), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_new_process(label: str, work: Callable[[Path], object], path: Path) -> None:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        seconds, peak = pool.submit(measure, work, path).result()
    print(f"| {label} | {seconds:.2f} s | {peak:.2f} GB |", flush=True)


def repeat(source: Path, times: int, target: Path) -> Path:
    header, rows = source.read_bytes().split(b"\n", 1)
    with target.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * times])
    return target


def mixed_table(path: Path, rows: int = 500_000) -> Path:
    rng = np.random.default_rng(0)
    columns = {
        "claim": [f"C{row}" for row in range(rows)],
        "filed": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 30_000_000, rows), "s"),
        "amount": rng.lognormal(6, 1, rows).round(2),
        "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
        "city": rng.choice(["Paris", "Lyon", "New York"], rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def read_with_arrow(path: Path, sep: str = ",", decimal: str = ".", **_: object) -> pd.DataFrame:
    parse, convert = csv.ParseOptions(delimiter=sep), csv.ConvertOptions(decimal_point=decimal)
    return csv.read_csv(path, parse_options=parse, convert_options=convert).to_pandas()


def compare_readers(source: Path, folder: Path) -> None:
    """qsift works out each dialect itself; the peers are told it."""
    european = folder / "decimal-commas.csv"
    european.write_bytes(source.read_bytes().translate(bytes.maketrans(b",.", b";,")))
    dialects = {
        source: {},
        european: {"sep": ";", "decimal": ","},
        mixed_table(folder / "mixed.csv"): {"parse_dates": ["filed"]},
    }
    print("\n| File | qsift.read_table | pandas.read_csv | pyarrow.csv, to pandas |")
    for path, dialect in dialects.items():
        ours = best_of(partial(read_table, path))
        peers = [best_of(partial(read, path, **dialect)) for read in (pd.read_csv, read_with_arrow)]
        print(f"| {path.name} | {ours:.2f} s |", *(f"{seconds:.2f} s ({seconds / ours:.2f}x) |" for seconds in peers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("creditcard", type=Path)
    parser.add_argument("--scale", action="store_true", help="needs 8 GB of temporary space")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["QSIFT_CACHE"] = name
        for times in (1, 10) if arguments.scale else (1,):
            path = repeat(arguments.creditcard, times, folder / f"x{times}.csv")
            in_new_process(f"{times}x, pandas.read_csv", pd.read_csv, path)
            in_new_process(f"{times}x, qsift.read_table", read_table, path)
            in_new_process(f"{times}x, prepare: hash, read, screen, write", prepare, path)
            in_new_process(f"{times}x, load it, split and encode", load_split_encode, path)
            in_new_process(f"{times}x, stream with pandas", stream_with_pandas, path)
            in_new_process(f"{times}x, stream", stream, path)
        if arguments.scale:
            in_new_process("36x, stream", stream, repeat(arguments.creditcard, 36, path))
        compare_readers(arguments.creditcard, folder)


if __name__ == "__main__":
    main()
