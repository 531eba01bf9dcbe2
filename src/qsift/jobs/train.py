"""The ``train`` job: fit a quantum autoencoder on normal rows, then judge it on test rows."""

import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.autoencoder.estimator import QuantumAutoencoder
from qsift.autoencoder.export import to_qasm
from qsift.autoencoder.fitting import qubits_needed
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.autoencoder.training import Epoch
from qsift.backends.interface import Backend, EncodedRows
from qsift.config.autoencoder import AnsatzConfig, estimator_arguments
from qsift.config.jobs import TrainConfig
from qsift.curves import Flags, Floats
from qsift.data.dataset import Dataset
from qsift.data.images.encode import ImageEncoder
from qsift.data.names import locate
from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.errors import QsiftError
from qsift.evaluation import autoencoder_plots, plots
from qsift.evaluation.autoencoder_baselines import baseline_scores
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.report import Method
from qsift.jobs.judge import Evidence, judge
from qsift.jobs.origin import split_rows
from qsift.models.model import Model
from qsift.models.storage import MODEL_FOLDER, write_model
from qsift.monitor import Monitor


def train(
    config: TrainConfig,
    dataset: Dataset,
    backend: Backend,
    monitor: Monitor,
    folder: Path,
    *,
    start: Model | None = None,
    selected: Model | None = None,
) -> Outcome:
    """Run the job and write its files into ``folder``, from ``start``'s angles and on ``selected``'s columns."""
    split, origin = split_rows(config, dataset, {"columns_from": selected, "start_from": start})
    anomalous = np.zeros(len(dataset.features), bool) if dataset.labels is None else dataset.labels
    encoder, (x_train, x_validation, x_test) = _encode(
        dataset, selected, config.seed, split.train[~anomalous[split.train]], split.validation, split.test
    )
    held_out = x_validation[~anomalous[split.validation]]
    images = dataset.images is not None
    estimator = QuantumAutoencoder(
        **estimator_arguments(config.circuit, config.optimizer, config.detector, images=images),
        initial_parameters=_starting_angles(start, config.circuit),
        n_jobs=config.compute.workers or -1,
        random_state=config.seed,
    )
    backend.check(qubits_needed(x_train.shape[1], estimator.encoding), 1, len(x_test))

    def on_epoch(epoch: Epoch) -> None:
        monitor.measure({"train_loss": epoch.train_loss, "val_loss": epoch.val_loss}, epoch.epoch)
        monitor.progress("Training", epoch.epoch, epoch.total)

    # The tutorial's split has no validation rows. Its test rows may be watched, but must decide nothing.
    watched = held_out if len(held_out) else x_test[~anomalous[split.test]]
    if not len(held_out):
        _check_nothing_is_chosen(config)
    for heavy in ("ansatz", "backprop"):  # Loading Qibo and TensorFlow is no part of the fit's time.
        import_module(f"qsift.autoencoder.{heavy}")
    started = time.perf_counter()
    # As a stack, images tell the estimator their width.
    estimator.fit(
        x_train.reshape(-1, *dataset.images.shape) if dataset.images else x_train, X_val=watched, callback=on_epoch
    )
    seconds = time.perf_counter() - started
    monitor.progress("Training", estimator.history_[-1].epoch, estimator.history_[-1].epoch)

    scorer, calibration = estimator.scorer_, held_out if len(held_out) else x_train
    if not len(held_out):
        estimator.calibrate(x_train)
    model = Model(dataset.for_raw_rows(encoder), scorer, estimator.threshold_, origin)
    write_model(model, folder / MODEL_FOLDER)

    outcome = Outcome(model, {"fit_seconds": seconds, "loss_floor": estimator.loss_floor_})
    _report_training(outcome, estimator, validated=bool(len(held_out)), folder=folder)
    scores, features = scorer.scores(x_test), model.columns if selected else ()
    methods = {"Quantum autoencoder": Method(scores, features)}
    if config.baselines and anomalous[split.test].any():
        baselines = baseline_scores(x_train, calibration, x_test, images=images, seed=config.seed)
        methods |= {name: Method(theirs, features) for name, theirs in baselines.items()}
    encoded = EncodedRows(x_test, x_validation, anomalous[split.validation])
    if not len(held_out):
        encoded = EncodedRows(x_test, x_train, np.zeros(len(x_train), bool))
    judge(
        outcome, Evidence(dataset, split, scorer.scores(x_validation), methods, encoded), backend, config.seed, folder
    )
    _draw_inputs(model, scorer, x_test, anomalous[split.test], scores > model.threshold, folder)
    return outcome


def _encode(
    dataset: Dataset, selected: Model | None, seed: int, normal_train: np.ndarray, *others: np.ndarray
) -> tuple[TableEncoder | ImageEncoder, list[Floats]]:
    """Return the encoder, fitted on the normal training rows, and each set of rows as a matrix."""
    features = dataset.features
    if selected and (dataset.images or not selected.columns):
        raise QsiftError("columns_from: columns can only be taken from a table's model, for a table. Leave it out.")
    if dataset.images:
        pixels = features.to_numpy(np.float64)
        return dataset.images, [pixels[rows] for rows in (normal_train, *others)]
    if selected:
        features = features.iloc[:, locate(selected.columns, features.columns, "columns_from", dataset.name)]
    encoder, x_train = fit_encoder(features.iloc[normal_train], seed=seed, may_be_missing=dataset.may_be_missing)
    return encoder, [x_train, *(encoder.transform(features.iloc[rows]) for rows in others)]


def _starting_angles(start: Model | None, circuit: AnsatzConfig) -> Floats | None:
    if start is None:
        return None
    if not isinstance(scorer := start.scorer, AutoencoderScorer):
        raise QsiftError("start_from: that model comes from `select` and has no angles. Did you mean columns_from?")
    asked = (circuit.name, circuit.layers, circuit.trash_qubits or scorer.trash_qubits)
    if asked != (scorer.ansatz, scorer.layers, scorer.trash_qubits):
        raise QsiftError(
            f"start_from: those angles belong to another circuit. Add circuit={scorer.ansatz} "
            f"circuit.layers={scorer.layers} circuit.trash_qubits={scorer.trash_qubits}"
        )
    return scorer.parameters


def _check_nothing_is_chosen(config: TrainConfig) -> None:
    if config.optimizer.keep_best:
        raise QsiftError(
            "dataset.split: this split has no validation rows to choose an epoch by. Use "
            "dataset.split.method=stratified, or optimizer.keep_best=false."
        )


def _report_training(outcome: Outcome, estimator: QuantumAutoencoder, *, validated: bool, folder: Path) -> None:
    scorer = estimator.scorer_
    epochs = pd.Index([epoch.epoch for epoch in estimator.history_], name="epoch")
    losses = pd.DataFrame(
        [(epoch.train_loss, epoch.val_loss) for epoch in estimator.history_],
        epochs,
        ["train_loss", "val_loss"],
    )
    losses.to_csv(folder / "losses.csv")
    np.savez(folder / "angles.npz", epochs=epochs, angles=[epoch.parameters for epoch in estimator.history_])
    (folder / "circuit.qasm").write_text(to_qasm(scorer))
    autoencoder_plots.circuit_figure(scorer).savefig(folder / "circuit.png")
    lines = {"Training rows": losses["train_loss"], "Held-out normal rows": losses["val_loss"].rename("loss")}
    plots.lines_figure(lines, "Loss by epoch", estimator.loss_floor_).savefig(folder / "losses.png")

    kept = losses.loc[estimator.best_epoch_]
    outcome.metrics["best_epoch"] = estimator.best_epoch_
    outcome.history = losses["val_loss" if validated else "train_loss"]
    outcome.summary["Circuit"] = (
        f"{scorer.ansatz}, {scorer.n_qubits} qubits ({scorer.trash_qubits} trash), {scorer.layers} layers, "
        f"{scorer.parameters.size} angles, fitted in {outcome.metrics['fit_seconds']:.1f} s"
    )
    outcome.summary["Loss"] = (
        f"training {kept['train_loss']:.4f}, held out {kept['val_loss']:.4f} at epoch {estimator.best_epoch_}; "
        f"no circuit can train below {estimator.loss_floor_:.4f}"
    )
    if validated:
        outcome.ranking["val_loss"] = kept["val_loss"]
    else:
        outcome.summary["Loss"] += (
            "\nNo validation rows: val_loss watches the normal test rows, and training rows set the threshold."
        )


def _draw_inputs(
    model: Model,
    scorer: AutoencoderScorer,
    rows: Floats,
    anomalous: Flags,
    flagged: Flags,
    folder: Path,
) -> None:
    if isinstance(model.encoder, ImageEncoder):
        odd = rows[anomalous] if anomalous.any() else None
        figure = autoencoder_plots.reconstruction_figure(scorer, rows[~anomalous], odd, model.encoder.shape)
    else:
        autoencoder_plots.drivers_figure(scorer, rows, flagged, model.columns).savefig(folder / "drivers.png")
        figure = autoencoder_plots.table_reconstruction_figure(scorer, rows, flagged, model.columns)
    figure.savefig(folder / "reconstructions.png")
