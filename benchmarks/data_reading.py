"""Time reading, preparing and streaming the card data, beside pandas and Arrow.

python benchmarks/data_reading.py creditcard.csv                    # whole files of several shapes
python benchmarks/data_reading.py creditcard.csv --steps            # preparing and streaming the file as it is
python benchmarks/data_reading.py creditcard.csv --steps --scale    # also 10 times its rows, and ten million rows
"""

import argparse
import os
import resource
import string
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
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


def seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, "gc.enable()", number=1)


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
    return seconds(lambda: work(path)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_new_process(label: str, work: Callable[[Path], object], path: Path) -> None:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        taken, peak = pool.submit(measure, work, path).result()
    print(f"| {label} | {taken:.2f} s | {peak:.2f} GB |", flush=True)


def repeat(source: Path, times: int, target: Path) -> Path:
    header, rows = source.read_bytes().split(b"\n", 1)
    with target.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * times])
    return target


def made_up_tables() -> dict[str, pd.DataFrame]:
    rng, rows = np.random.default_rng(0), 500_000
    words = np.array(["".join(letters) for letters in rng.choice(list(string.ascii_lowercase), (5000, 8))])
    text = pd.DataFrame({f"text{kinds}": rng.choice(words[:kinds], rows) for kinds in (2, 10, 100, 1000, 5000)})
    amounts = rng.lognormal(6, 1, rows).round(2)
    mixed = {
        "claim": [f"C{row}" for row in range(rows)],
        "filed": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 30_000_000, rows), "s")).astype(str),
        "amount": amounts,
        "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
        "city": rng.choice(["Paris", "Lyon", "New York"], rows),
    }
    return {
        "mixed": pd.DataFrame(mixed),
        "narrow": pd.DataFrame({"count": rng.integers(0, 1000, 6 * rows), "size": rng.normal(size=6 * rows).round(3)}),
        "wide": pd.DataFrame(rng.normal(size=(2000, 2000)).round(4)).add_prefix("x"),
        "pixels": pd.DataFrame(rng.integers(0, 256, (10_000, 784))).add_prefix("pixel"),
        "text": text.assign(amount=amounts),
        "quoted": text.assign(amount=amounts, memo=text["text100"] + ', "' + text["text5000"] + '"'),
    }


def read_with_pandas(path: Path, sep: str, decimal: str) -> pd.DataFrame:
    """The default C engine. From pandas 3.1 it uses every core, but not with ``parse_dates``, so dates come after."""
    frame = pd.read_csv(path, sep=sep, decimal=decimal)
    return frame.assign(filed=pd.to_datetime(frame["filed"], format="ISO8601")) if "filed" in frame else frame


def read_with_arrow(path: Path, sep: str, decimal: str) -> pd.DataFrame:
    parse, convert = csv.ParseOptions(delimiter=sep), csv.ConvertOptions(decimal_point=decimal)
    return csv.read_csv(path, parse_options=parse, convert_options=convert).to_pandas()


def compare_readers(source: Path, folder: Path) -> None:
    """qsift works out each dialect itself; the peers are told it. The readers take turns, and the best time counts."""
    content, european, small = source.read_bytes(), folder / "decimal-commas.csv", folder / "small.csv"
    european.write_bytes(content.translate(bytes.maketrans(b",.", b";,")))
    small.write_bytes(b"\n".join(content.split(b"\n", 2001)[:-1]))
    paths = [source, european, small]
    for name, table in made_up_tables().items():
        paths.append(folder / f"{name}.csv")
        quoting = csv.WriteOptions(quoting_style="all_valid" if name == "quoted" else "none")
        csv.write_csv(pa.Table.from_pandas(table), paths[-1], quoting)
    print(f"\n| File | qsift.read_table | pandas {pd.__version__} | pyarrow.csv, to pandas |\n" + "|---" * 4 + "|")
    for path in paths:
        dialect = (";", ",") if path == european else (",", ".")
        readers = [
            partial(read_table, path),
            *(partial(read, path, *dialect) for read in (read_with_pandas, read_with_arrow)),
        ]
        ours, *peers = np.min([[seconds(read) for read in readers] for _ in range(3)], axis=0)
        print(f"| {path.name} | {ours:.3f} s |", *(f"{peer:.3f} s ({peer / ours:.2f}x) |" for peer in peers))


def time_steps(source: Path, folder: Path, scale: bool) -> None:
    for times in (1, 10) if scale else (1,):
        path = repeat(source, times, folder / f"x{times}.csv")
        in_new_process(f"{times}x, pandas.read_csv", pd.read_csv, path)
        in_new_process(f"{times}x, qsift.read_table", read_table, path)
        in_new_process(f"{times}x, prepare: hash, read, screen, write", prepare, path)
        in_new_process(f"{times}x, load it, split and encode", load_split_encode, path)
        in_new_process(f"{times}x, stream with pandas", stream_with_pandas, path)
        in_new_process(f"{times}x, stream", stream, path)
    if scale:
        in_new_process("36x, stream", stream, repeat(source, 36, path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("creditcard", type=Path)
    parser.add_argument("--steps", action="store_true", help="time a job's steps, each in a new process")
    parser.add_argument("--scale", action="store_true", help="with --steps; needs 8 GB of temporary space")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["QSIFT_CACHE"] = name
        if arguments.steps:
            time_steps(arguments.creditcard, Path(name), arguments.scale)
        else:
            compare_readers(arguments.creditcard, Path(name))


if __name__ == "__main__":
    main()
