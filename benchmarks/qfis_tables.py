"""QFIS with its defaults on many labelled tables, beside XGBoost on its own top seven features and two more rivals.

python benchmarks/qfis_tables.py creditcard.csv:Class phishing.csv.gz:status=phishing german.data:20=2 adbench/*.npz
python benchmarks/qfis_tables.py payments.csv:is_fraud:ts --set loss=hinge --rows validation

A table is FILE:LABEL[=POSITIVE][:TIME_COLUMN], or an .npz file with the arrays X and y. Rows are split 60/20/20, by
time if a column is named. --rows validation leaves the test rows alone: the others are split again in their place.
Choose settings that way. Results are kept in --cache, so a second call runs only what is new.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score
from xgboost import XGBClassifier

from qsift import QuantumFeatureSelector
from qsift.config.dataset import SplitConfig
from qsift.data.dataset import Dataset
from qsift.data.split import split_dataset
from qsift.data.tables.encode import fit_encoder
from qsift.kernels.scaling import Scaling
from qsift.kernels.solvers.logistic import ROUGH, fit_logistic
from qsift.selection.sampling import undersample

FEATURES = 7
XGBOOST, GREEDY, QUANTUM = "XGBoost, top 7", "Greedy logistic", "Quantum on XGBoost's"
#: Row numbers, and the card data's seconds since the first payment.
UNUSED = ["ID", "txn_id", "Time"]


class Parts(NamedTuple):
    """The rows to fit on, to choose on and to judge on, and their labels."""

    X: list[pd.DataFrame]
    y: list[np.ndarray]
    by_time: bool


@cache
def read(table: str) -> tuple[pd.DataFrame, np.ndarray, bool]:
    path, _, columns = table.partition(":")
    if path.endswith(".npz"):
        arrays = np.load(path)
        return pd.DataFrame(arrays["X"].astype(float)).add_prefix("x"), arrays["y"] == 1, False
    label, _, time = columns.partition(":")
    label, _, positive = label.partition("=")
    frame = pd.read_csv(path, sep=" ", header=None).rename(columns=str) if label.isdigit() else pd.read_csv(path)
    if time:
        frame = frame.assign(**{time: pd.to_datetime(frame[time])}).sort_values(time)
    labels = frame.pop(label).astype(str).to_numpy() == (positive or "1")
    return frame.drop(columns=UNUSED, errors="ignore"), labels, bool(time)


def divide(table: str, seed: int, judged_on: str) -> Parts:
    X, y, by_time = read(table)
    for _ in range(1 if judged_on == "test" else 2):
        if by_time:
            parts = np.split(np.arange(len(y)), [len(y) * 3 // 5, len(y) * 4 // 5])
        else:
            shares = SplitConfig(method="stratified", validation=0.2, test=0.2, seed=None)
            split = split_dataset(Dataset(X, y), shares, seed)
            parts = [split.train, split.validation, split.test]
        divided = Parts([X.iloc[rows] for rows in parts], [y[rows] for rows in parts], by_time)
        kept = np.sort(np.concatenate(parts[:2]))
        X, y = X.iloc[kept], y[kept]
    return divided


def encoded(parts: Parts, seed: int) -> list[np.ndarray]:
    encoder, train = fit_encoder(parts.X[0], parts.y[0], seed)
    return [train, *map(encoder.transform, parts.X[1:])]


def xgboost(parts: Parts, seed: int) -> tuple[np.ndarray, list[str]]:
    train, _, judged = encoded(parts, seed)
    model = XGBClassifier(n_estimators=300, learning_rate=0.1, max_delta_step=1, importance_type="total_gain", n_jobs=1)
    top = np.sort(np.argsort(-model.fit(train, parts.y[0]).feature_importances_, kind="stable")[:FEATURES])
    return model.fit(train[:, top], parts.y[0]).predict(judged[:, top], output_margin=True), list(
        parts.X[0].columns[top]
    )


def greedy_logistic(parts: Parts, seed: int) -> tuple[np.ndarray, list[str]]:
    """Add the feature that raises the validation rows' average precision most, for as long as one does."""
    matrices, rows = encoded(parts, seed), undersample(parts.y[0], 30_000, np.random.default_rng(seed))
    labels = parts.y[0][rows]
    train, validation, judged = map(Scaling.fit(matrices[0][rows], labels).unit, (matrices[0][rows], *matrices[1:]))

    def slopes(columns: list[int]) -> np.ndarray:
        return fit_logistic(train[:, columns].T, 10.0, labels, np.ones(len(rows)), ROUGH).slopes

    chosen, best = list[int](), 0.0
    while len(chosen) < min(FEATURES, train.shape[1]):
        sets = [[*chosen, column] for column in range(train.shape[1]) if column not in chosen]
        merits = [average_precision_score(parts.y[1], validation[:, each] @ slopes(each)) for each in sets]
        if max(merits) <= best:
            break
        chosen, best = sets[np.argmax(merits)], max(merits)
    return judged[:, chosen] @ slopes(chosen), list(parts.X[0].columns[chosen])


def qfis(parts: Parts, seed: int, settings: dict[str, Any]) -> tuple[np.ndarray, list[str]]:
    selector = QuantumFeatureSelector(random_state=seed, resamples=0, folds=1 if parts.by_time else "auto")
    selector.set_params(**settings).fit(parts.X[0], parts.y[0], X_val=parts.X[1], y_val=parts.y[1])
    return selector.score_rows(parts.X[2]), list(selector.get_feature_names_out())


def quantum_on(parts: Parts, seed: int, names: list[str]) -> tuple[np.ndarray, list[str]]:
    (train, validation, judged), y = (X[names] for X in parts.X), parts.y
    selector = QuantumFeatureSelector(random_state=seed, folds=1)
    return selector.rival_scores(train, y[0], validation, y[1], judged, None), names


def measure(table: str, seed: int, options: argparse.Namespace) -> list[dict[str, Any]]:
    name = Path(table.partition(":")[0]).name.partition(".")[0]
    parts = cache(lambda: divide(table, seed, options.rows))

    def result(method: str, run: Callable[..., tuple[np.ndarray, list[str]]], *more: Any) -> dict[str, Any]:
        path = options.cache / f"{name} {seed} {options.rows} {method}.json"
        if not path.exists():
            (scores, features), labels = run(parts(), seed, *more), parts().y[2]
            found = {"auc": roc_auc_score(labels, scores), "ap": average_precision_score(labels, scores)}
            path.write_text(json.dumps(found | {"features": features}))
        return json.loads(path.read_text()) | {"table": name, "method": method}

    settings = {key: yaml.safe_load(value) for key, _, value in (pair.partition("=") for pair in options.set)}
    own = result(" ".join(["QFIS", *options.set]), qfis, settings)
    if options.noise:
        return [own]
    boosted = result(XGBOOST, xgboost)
    if options.set:
        return [own, boosted]
    return [own, boosted, result(GREEDY, greedy_logistic), result(QUANTUM, quantum_on, boosted["features"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", choices=["test", "validation"], default="test")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="arguments of the selector")
    parser.add_argument("--noise", metavar="PREFIX", help="count the runs that select such a column; no rivals")
    parser.add_argument("--cache", type=Path, default=Path("outputs/qfis_tables"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", "Left out as row numbers")
    runs = pd.DataFrame(
        row for table in options.tables for seed in range(options.seeds) for row in measure(table, seed, options)
    )
    if options.noise:
        noisy = runs["features"].map(lambda names: any(name.startswith(options.noise) for name in names))
        print(f"{noisy.sum()} of {len(runs)} runs selected a noise column.\n")
    methods = runs["method"].unique()
    means = runs.groupby(["table", "method"], sort=False)[["auc", "ap"]].mean()
    sizes = runs[runs["method"] == methods[0]].groupby("table")["features"].agg(lambda sets: sets.map(len).mean())
    print("| Table | Features |", " | ".join(methods), "|\n" + "|---" * (2 + len(methods)) + "|")
    rows = {table: (sizes[table], means.loc[table]) for table in runs["table"].unique()}
    for table, (size, areas) in (rows | {"Mean": (sizes.mean(), means.groupby("method").mean())}).items():
        cells = (f"{areas.loc[method, 'auc']:.3f} / {areas.loc[method, 'ap']:.3f}" for method in methods)
        print(f"| {table} | {size:.1f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
