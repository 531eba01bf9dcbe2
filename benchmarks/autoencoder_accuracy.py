"""Measure the default autoencoder and its baselines on test rows, with the splits of ``qsift train``.

python benchmarks/autoencoder_accuracy.py zeros
python benchmarks/autoencoder_accuracy.py tutorial [qibo_tutorial_params.npy]
python benchmarks/autoencoder_accuracy.py digits mnist.npz
python benchmarks/autoencoder_accuracy.py cards creditcard.csv
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from sklearn.metrics import average_precision_score, roc_auc_score

from qsift import QuantumAutoencoder
from qsift.config.autoencoder import estimator_arguments
from qsift.config.jobs import TrainConfig
from qsift.data.store.cache import load_dataset
from qsift.evaluation.autoencoder_baselines import baseline_scores
from qsift.files import PROJECT_ROOT
from qsift.jobs.origin import split_rows


def measure(overrides: list[str], angles: np.ndarray | None = None) -> pd.DataFrame:
    with initialize_config_dir(str(PROJECT_ROOT / "conf"), version_base="1.3"):
        config = TrainConfig.model_validate(OmegaConf.to_container(compose("train", overrides), resolve=True))
    dataset = load_dataset(config.dataset)
    split, _ = split_rows(config, dataset)
    rows, anomalous, images = dataset.features.to_numpy(float), dataset.labels, dataset.images is not None
    train, validation = (rows[part[~anomalous[part]]] for part in (split.train, split.validation))
    validation, test = validation if len(validation) else train, rows[split.test]
    if angles is not None:
        print(f"The given angles' mean loss: {-QuantumAutoencoder.from_parameters(angles).score(train):.4f}")
    arguments = estimator_arguments(config.circuit, config.optimizer, config.detector, images=images)
    model = QuantumAutoencoder(**arguments, random_state=config.seed).fit(train, X_val=validation)
    scores = {"Quantum autoencoder": model.anomaly_scores(test)}
    scores |= baseline_scores(train, validation, test, images=images, seed=config.seed)
    states = [model.scorer_.states(part) for part in (train, validation, test)]
    same = baseline_scores(*states, images=True, seed=config.seed)
    scores |= {f"{name}, on the autoencoder's amplitudes": score for name, score in same.items()}
    metrics = {"AUC": roc_auc_score, "AP": average_precision_score}
    return pd.DataFrame(
        {name: {k: metric(anomalous[split.test], s) for k, s in scores.items()} for name, metric in metrics.items()}
    )


def unseen_cards(path: Path) -> None:
    """Score the fifth of the card data that had no part in choosing the table encoding's constants."""
    table = pd.read_csv(path).drop(columns="Time").drop_duplicates()
    fraud, rows = table.pop("Class").to_numpy() == 1, table.to_numpy()
    seen, test = np.split(np.random.default_rng(0).permutation(len(rows)), [int(0.8 * len(rows))])
    scores = QuantumAutoencoder(random_state=0).fit(rows[seen[~fraud[seen]]]).anomaly_scores(rows[test])
    auc, precision = roc_auc_score(fraud[test], scores), average_precision_score(fraud[test], scores)
    print(f"On rows that no default was chosen on ({fraud[test].sum()} frauds): AUC {auc:.4f}, AP {precision:.4f}")


if __name__ == "__main__":
    name, path = sys.argv[1], Path(sys.argv[2]).resolve() if sys.argv[2:] else None
    runs = {
        "zeros": [[f"seed={seed}"] for seed in range(10)],
        "tutorial": [["experiment=qibo_tutorial", f"seed={seed}"] for seed in range(10)],
        "digits": [
            ["dataset=mnist_full", f"dataset.path='{path}'", f"dataset.normal={digit}", "dataset.anomalous=rest"]
            for digit in range(10)
        ],
        "cards": [["dataset=creditcard_full", f"dataset.path='{path}'", f"seed={seed}"] for seed in range(3)],
    }[name]
    angles = np.load(path) if name == "tutorial" and path else None
    results = pd.concat([measure(run, angles if run is runs[0] else None) for run in runs])
    print(results.groupby(level=0, sort=False).agg(["mean", "min", "max"]).round(4).to_string())
    print("The autoencoder's AUC in each run:", results.loc["Quantum autoencoder", "AUC"].round(4).tolist())
    if name == "cards":
        unseen_cards(path)
