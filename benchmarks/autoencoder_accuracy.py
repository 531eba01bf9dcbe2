"""Measure the default autoencoder and its baselines on test rows, with the splits of ``qsift train``.

python benchmarks/autoencoder_accuracy.py zeros
python benchmarks/autoencoder_accuracy.py tutorial [qibo_tutorial_params.npy]
python benchmarks/autoencoder_accuracy.py digits mnist.npz [dataset.size=28 baselines=false]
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
from qsift.evaluation.autoencoder_baselines import Baselines, without_circuit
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
    arguments = estimator_arguments(config.circuit, config.optimizer, config.detector, images=images, labelled=True)
    model = QuantumAutoencoder(**arguments, random_state=config.seed)
    if len(split.validation):
        model.fit(train, X_val=rows[split.validation], y_val=anomalous[split.validation])
    else:
        model.fit(train, X_val=train)
    print(overrides[-2:], model.scorer_.encoding.describe(), model.encodings_tried_ or "")
    scores = {"Quantum autoencoder": model.anomaly_scores(test)}
    scores["Same amplitudes, no circuit"] = without_circuit(model.scorer_, train, test)
    if model.encodings_tried_:
        unguided = QuantumAutoencoder(**arguments, random_state=config.seed).fit(train, X_val=validation)
        scores["Quantum autoencoder, without validation anomalies"] = unguided.anomaly_scores(test)
    if config.baselines:
        size = model.parameters_.size
        scores |= Baselines(train, validation, test, images=images, seed=config.seed).scores(size)
    metrics = {"AUC": roc_auc_score, "AP": average_precision_score}
    return pd.DataFrame(
        {name: {k: metric(anomalous[split.test], s) for k, s in scores.items()} for name, metric in metrics.items()}
    )


def unseen_cards(path: Path) -> None:
    """Score the fifth of the card data that had no part in choosing the encodings' constants."""
    table = pd.read_csv(path).drop(columns="Time").drop_duplicates()
    fraud, rows = table.pop("Class").to_numpy() == 1, table.to_numpy()
    seen, test = np.split(np.random.default_rng(0).permutation(len(rows)), [int(0.8 * len(rows))])
    train, validation = np.split(seen, [int(0.75 * len(seen))])
    model = QuantumAutoencoder(max_contamination=0, random_state=0)
    model.fit(rows[train[~fraud[train]]], X_val=rows[validation], y_val=fraud[validation])
    scores = model.anomaly_scores(rows[test])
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
    results = pd.concat([measure([*sys.argv[3:], *run], angles if run is runs[0] else None) for run in runs])
    print(results.groupby(level=0, sort=False).agg(["mean", "min", "max"]).round(4).to_string())
    print("The autoencoder's AUC in each run:", results.loc["Quantum autoencoder", "AUC"].round(4).tolist())
    if name == "cards":
        unseen_cards(path)
