"""Measure the default autoencoder on ADBench's tables, by its one-class protocol.

python benchmarks/autoencoder_adbench.py FOLDER [--tables NAME ...] [--seeds 0 1 2] [--results FILE.csv]

FOLDER holds a NAME.npz for each table, with the arrays X and y (1 is an anomaly). A detector trains on a random half
of the normal rows, and is tested on the other half and every anomaly. It sees no label. With --results, each finished
split is added to that file, and is not run again.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from qsift import QuantumAutoencoder
from qsift.evaluation.autoencoder_baselines import neighbour_distances, without_circuit

#: Nearest neighbours train on at most this many rows, and each split tests at most this many normal rows.
MOST_ROWS = 20_000


def measure(path: Path, seed: int) -> dict[str, object]:
    with np.load(path) as table:
        rows, anomalous = table["X"].astype(float), table["y"] == 1
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(~anomalous))
    half = len(normal) // 2
    tested = np.r_[normal[half:][:MOST_ROWS], np.flatnonzero(anomalous)]
    train, test, labels = rows[normal[:half]], rows[tested], anomalous[tested]

    detector = QuantumAutoencoder(random_state=seed).fit(train)
    scores = detector.anomaly_scores(test)
    flagged = scores > detector.threshold_
    standardise = StandardScaler().fit(train).transform
    return {
        "table": path.stem,
        "seed": seed,
        "autoencoder": roc_auc_score(labels, scores),
        "no circuit": roc_auc_score(labels, without_circuit(detector.scorer_, train, test)),
        "5 neighbours": roc_auc_score(labels, neighbour_distances(standardise(train[:MOST_ROWS]), standardise(test))),
        "false alarms": flagged[~labels].mean(),
        "recall": flagged[labels].mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--results", type=Path)
    options = parser.parse_args()
    names = options.tables or sorted((path.stem for path in options.folder.glob("*.npz")), key=str.lower)
    results = pd.read_csv(options.results).to_dict("records") if options.results and options.results.exists() else []
    done = {(result["table"], result["seed"]) for result in results}
    for name in names:
        for seed in options.seeds:
            if (name, seed) not in done:
                results.append(measure(options.folder / f"{name}.npz", seed))
                if options.results:
                    pd.DataFrame(results).to_csv(options.results, index=False)
    means = pd.DataFrame(results).drop(columns="seed").groupby("table", sort=False).mean()
    means.loc["Mean"] = means.mean()
    print(means.round(4).to_string())
