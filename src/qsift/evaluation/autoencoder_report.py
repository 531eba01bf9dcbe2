"""The files, metrics and summary lines of an autoencoder's training."""

from pathlib import Path

import numpy as np
import pandas as pd

from qsift.autoencoder.estimator import QuantumAutoencoder
from qsift.autoencoder.export import to_qasm
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.autoencoder.threshold import is_extrapolated
from qsift.curves import Flags, Floats
from qsift.data.images.encode import ImageEncoder
from qsift.evaluation import autoencoder_plots, plots
from qsift.evaluation.circuit_plot import save_circuit
from qsift.evaluation.figures import save
from qsift.evaluation.outcome import Outcome
from qsift.models.model import Model


def report_encoding(outcome: Outcome, estimator: QuantumAutoencoder, held_out: int) -> None:
    chosen = estimator.scorer_.encoding.describe()
    outcome.summary["Encoding"] = chosen
    if tried := estimator.encodings_tried_:
        others = [f"{precision:.3f} for {name}" for name, precision in tried.items() if name != chosen]
        outcome.summary["Encoding"] += (
            f"\nvalidation average precision {tried[chosen]:.3f}, against {' and '.join(others)}"
        )
    if is_extrapolated(held_out, estimator.false_positive_rate):
        outcome.summary["Few rows"] = (
            f"{held_out} normal rows are too few to observe a false-positive rate of "
            f"{estimator.false_positive_rate:g}, so the threshold is extrapolated beyond their highest score."
        )


def report_training(outcome: Outcome, estimator: QuantumAutoencoder, *, validated: bool, folder: Path) -> None:
    scorer = estimator.scorer_
    epochs = pd.Index([epoch.epoch for epoch in estimator.history_], name="epoch")
    losses = pd.DataFrame([epoch.figures() for epoch in estimator.history_], epochs)
    losses.to_csv(folder / "losses.csv")
    np.savez(folder / "angles.npz", epochs=epochs, angles=[epoch.parameters for epoch in estimator.history_])
    (folder / "circuit.qasm").write_text(to_qasm(scorer))
    save_circuit(autoencoder_plots.circuit_drawing(scorer), folder)
    lines = {"Training rows": losses["train_loss"], "Held-out normal rows": losses["val_loss"].rename("loss")}
    if "device_loss" in losses:
        lines["Training rows, as the backend measured them"] = losses["device_loss"].rename("loss")
    save(plots.lines_figure(lines, "Loss by epoch", estimator.loss_floor_), folder / "losses.png")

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
    if "circuits" in losses:
        outcome.metrics["training_circuits"] = int(losses["circuits"].iloc[-1])
        outcome.summary["Training"] = f"{estimator.optimizer}, {outcome.metrics['training_circuits']:,} circuits"
    if "device_loss" in losses:
        outcome.summary["Training"] += (
            f" on the backend, which measured a loss of {kept['device_loss']:.4f}, "
            f"and {kept['device_val_loss']:.4f} held out"
        )
    if validated:
        outcome.ranking["val_loss"] = kept["val_loss"]
    else:
        outcome.summary["Loss"] += (
            "\nNo validation rows: val_loss watches the normal test rows, and training rows set the threshold."
        )


def draw_inputs(
    model: Model,
    scorer: AutoencoderScorer,
    rows: Floats,
    anomalous: Flags,
    flagged: Flags,
    folder: Path,
) -> None:
    if not isinstance(model.encoder, ImageEncoder):
        save(autoencoder_plots.drivers_figure(scorer, rows, flagged, model.columns), folder / "drivers.png")
    if not scorer.encoding.has_decoder:
        return
    if isinstance(model.encoder, ImageEncoder):
        normal, odd = (rows[autoencoder_plots.examples(np.flatnonzero(mask))] for mask in (~anomalous, anomalous))
        figure = autoencoder_plots.reconstruction_figure(scorer, normal, odd if len(odd) else None, model.encoder.shape)
    else:
        figure = autoencoder_plots.table_reconstruction_figure(scorer, rows, flagged, model.columns)
    save(figure, folder / "reconstructions.png")
