"""Cut the samples in data/raw from the full sets: python scripts/cut_samples.py mnist.npz creditcard.csv"""

import argparse
import zipfile
from pathlib import Path

import numpy as np
from pyarrow import csv, parquet

RAW = Path(__file__).resolve().parents[1] / "data" / "raw"


def cut_mnist(source: Path) -> None:
    """Keep every zero and one and 500 of each other digit, in Keras' layout and order."""
    full = np.load(source)
    digits = np.concatenate([full["y_train"], full["y_test"]])
    keep = digits <= 1
    rng = np.random.default_rng(0)
    for digit in range(2, 10):
        keep[rng.choice(np.flatnonzero(digits == digit), 500, replace=False)] = True
    parts = dict(zip(("train", "test"), np.split(keep, [len(full["y_train"])]), strict=True))
    with zipfile.ZipFile(RAW / "mnist.npz", "w") as archive:
        for name in ("x_train", "y_train", "x_test", "y_test"):
            entry = zipfile.ZipInfo(f"{name}.npy")  # with a fixed date
            entry.compress_type = zipfile.ZIP_LZMA
            with archive.open(entry, "w") as file:
                np.save(file, full[name][parts[name[2:]]])


def cut_creditcard(source: Path) -> None:
    """Keep every fraud and 15,000 legitimate payments, in the file's order and with its exact values."""
    table = csv.read_csv(source, convert_options=csv.ConvertOptions(column_types={"Time": "float64"}))
    keep = table["Class"].to_numpy() == 1
    keep[np.random.default_rng(0).choice(np.flatnonzero(~keep), 15_000, replace=False)] = True
    parquet.write_table(
        table.filter(keep),
        RAW / "creditcard.parquet",
        compression="zstd",
        compression_level=19,
        use_dictionary=["Amount", "Class"],
        use_byte_stream_split=table.column_names[:-2],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    parser.add_argument("creditcard", type=Path)
    arguments = parser.parse_args()
    cut_mnist(arguments.mnist)
    cut_creditcard(arguments.creditcard)
