"""Test scores of QFIS with its defaults, on the splits that `qsift select seed=...` uses.

python benchmarks/qfis_quality.py creditcard.csv --baselines
python benchmarks/qfis_quality.py data/raw/creditcard.parquet --random-labels --seeds 20 --features 12
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from qsift import QuantumFeatureSelector, read_table
from qsift.config.dataset import SplitConfig
from qsift.data.dataset import Dataset
from qsift.data.split import split_dataset
from qsift.evaluation.selection_baselines import baseline_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path, help="card payments, with the label Class")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--features", type=int, help="use only this many columns")
    parser.add_argument("--baselines", action="store_true")
    parser.add_argument("--random-labels", action="store_true")
    options = parser.parse_args()
    X = read_table(options.table).drop(columns="Time", errors="ignore")
    labels = X.pop("Class").to_numpy() == 1
    X, results = X.iloc[:, : options.features], []
    for seed in range(options.seeds):
        y = np.random.default_rng([seed, 1]).permutation(labels) if options.random_labels else labels
        shares = SplitConfig(method="stratified", validation=0.2, test=0.2, seed=None)
        split = split_dataset(Dataset(X, y), shares, seed)
        rows = {
            "X": X.iloc[split.train],
            "y": y[split.train],
            "X_val": X.iloc[split.validation],
            "y_val": y[split.validation],
        }
        test, truth = X.iloc[split.test], y[split.test]
        started = time.perf_counter()
        selector = QuantumFeatureSelector(random_state=seed).fit(**rows)
        print(f"seed {seed}: {time.perf_counter() - started:.1f} s,", *selector.get_feature_names_out(), flush=True)
        methods = {"QFIS quantum SVM": selector.score_rows(test)}
        if options.baselines:
            others = baseline_scores(selector, rows, test, selector.score_rows(test), seed)
            methods |= {name: baseline.scores for name, baseline in others.items()}
        for name, scores in methods.items():
            results.append((name, average_precision_score(truth, scores), roc_auc_score(truth, scores)))

    print("\n| Method | Average precision | By seed | ROC AUC (95% interval of the mean) |\n" + "|---" * 4 + "|")
    for name, runs in pd.DataFrame(results, columns=["name", "ap", "auc"]).groupby("name", sort=False):
        half = stats.t.ppf(0.975, len(runs) - 1) * runs["auc"].sem()
        each = ", ".join(f"{value:.3f}" for value in runs["ap"])
        print(f"| {name} | {runs['ap'].mean():.3f} | {each} | {runs['auc'].mean():.3f} ± {half:.3f} |")


if __name__ == "__main__":
    main()
