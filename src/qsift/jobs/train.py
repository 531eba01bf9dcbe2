"""The ``train`` job: fit a quantum autoencoder on normal rows, then judge it on test rows."""

import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.autoencoder.choice import most_prototypes, prototypes_on
from qsift.autoencoder.diagnostics import library_scores
from qsift.autoencoder.estimator import QuantumAutoencoder
from qsift.autoencoder.export import to_qasm
from qsift.autoencoder.fitting import WITH_PROTOTYPES, qubits_needed
from qsift.autoencoder.inputs import hold_out
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.autoencoder.stopwatch import COMPILING
from qsift.autoencoder.threshold import is_extrapolated
from qsift.autoencoder.training import Epoch
from qsift.backends.interface import Backend, EncodedRows
from qsift.circuits.programs import TrainingDevice
from qsift.config.autoencoder import MEASURING_OPTIMIZERS, estimator_arguments
from qsift.config.jobs import TrainConfig
from qsift.curves import Flags, Floats
from qsift.data.dataset import Dataset
from qsift.data.images.encode import ImageEncoder
from qsift.data.names import locate
from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.errors import QsiftError
from qsift.evaluation import autoencoder_plots, plots
from qsift.evaluation.autoencoder_baselines import baseline_scores, without_circuit
from qsift.evaluation.circuit_plot import save_circuit
from qsift.evaluation.comparison import Method
from qsift.evaluation.figures import save
from qsift.evaluation.outcome import Outcome
from qsift.jobs.judge import Evidence, judge
from qsift.jobs.origin import split_rows
from qsift.jobs.start import start_arguments
from qsift.jobs.verify import report_difference, some_of
from qsift.models.model import Model
from qsift.models.storage import MODEL_FOLDER, write_model
from qsift.monitor import Monitor


def load_libraries(config: TrainConfig) -> None:
    """Import Qibo and TensorFlow beforehand, since that takes seconds and is no part of the fit's time."""
    import_module("qsift.autoencoder.ansatz")
    if config.optimizer.name not in MEASURING_OPTIMIZERS:
        import_module("qsift.autoencoder.backprop")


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
    device = backend if isinstance(backend, TrainingDevice) else None
    arguments = estimator_arguments(
        config.circuit,
        config.optimizer,
        config.detector,
        images=images,
        labelled=bool(anomalous.any()),
        noisy=bool(device and device.noisy),
    )
    arguments |= start_arguments(start, config)
    arguments["prototypes"] = prototypes_on(device, arguments["prototypes"])
    trains_on = device if config.optimizer.name in MEASURING_OPTIMIZERS else None
    if config.detector.encoding == "state":
        _check_whole_states(dataset)
    estimator = QuantumAutoencoder(**arguments, n_jobs=config.compute.workers or -1, random_state=config.seed)
    prototypes = most_prototypes(estimator.prototypes)
    backend.check(qubits_needed(x_train.shape[1], estimator.encoding, prototypes), 1, len(x_test))

    if len(held_out):
        calibration = held_out
        seconds = _fit(estimator, dataset, x_train, x_validation, anomalous[split.validation], trains_on, monitor)
    else:
        # The tutorial's split has no validation rows. Its test rows may be watched, but must decide nothing.
        _check_nothing_is_chosen(config)
        calibration = x_train
        if prototypes and estimator.encoding in WITH_PROTOTYPES:  # rows in a prototype score too low to set a threshold
            x_train, calibration = hold_out(x_train, estimator.validation_size, np.random.default_rng(config.seed))
        seconds = _fit(estimator, dataset, x_train, x_test[~anomalous[split.test]], None, trains_on, monitor)
        estimator.calibrate(calibration)

    backend.release()
    scorer = estimator.scorer_
    model = Model(dataset.for_raw_rows(encoder), scorer, estimator.threshold_, origin)
    write_model(model, folder / MODEL_FOLDER)

    outcome = Outcome(model, {"fit_seconds": seconds, "loss_floor": estimator.loss_floor_})
    _report_encoding(outcome, estimator, len(calibration))
    _report_training(outcome, estimator, validated=bool(len(held_out)), folder=folder)
    _report_diagnostics(outcome, estimator, config, x_train, x_test, folder)
    scores, features = scorer.scores(x_test), model.columns if selected else ()
    methods = {"Quantum autoencoder": Method(scores, features)}
    if config.baselines and anomalous[split.test].any():
        baselines = {"Same amplitudes, no circuit": without_circuit(scorer, x_train, x_test)}
        baselines |= baseline_scores(
            x_train, calibration, x_test, images=images, n_parameters=scorer.parameters.size, seed=config.seed
        )
        methods |= {name: Method(theirs, features) for name, theirs in baselines.items()}
    encoded = EncodedRows(x_test, x_validation, anomalous[split.validation])
    if not len(held_out):
        encoded = EncodedRows(x_test, calibration, np.zeros(len(calibration), bool))
    judge(outcome, Evidence(dataset, split, scorer.scores(x_validation), methods, encoded), backend, config, folder)
    _draw_inputs(model, scorer, x_test, anomalous[split.test], scores > outcome.model.threshold, folder)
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
    else:
        features = features.drop(columns=list(dataset.for_select))
    if features.columns.empty:
        raise QsiftError(
            f"dataset: {dataset.name} has only {', '.join(dataset.for_select)}, and an identifier or the split's date "
            "says nothing about a new row without labels. Add columns that describe the rows."
        )
    encoder, x_train = fit_encoder(features.iloc[normal_train], seed=seed, may_be_missing=dataset.may_be_missing)
    return encoder, [x_train, *(encoder.transform(features.iloc[rows]) for rows in others)]


def _fit(
    estimator: QuantumAutoencoder,
    dataset: Dataset,
    rows: Floats,
    validation: Floats,
    anomalous: Flags | None,
    device: TrainingDevice | None,
    monitor: Monitor,
) -> float:
    """Fit the estimator, and return the seconds that took, less the compiling, which later jobs of a sweep skip."""

    def on_epoch(epoch: Epoch) -> None:
        monitor.measure(epoch.figures(), epoch.epoch)
        monitor.progress("Training", epoch.epoch, epoch.total)

    if dataset.images:  # As a stack, images tell the estimator their width.
        rows = rows.reshape(-1, *dataset.images.shape)
    started, compiled_before = time.perf_counter(), COMPILING.seconds
    estimator.fit(rows, X_val=validation, y_val=anomalous, callback=on_epoch, device=device)
    seconds = time.perf_counter() - started - (COMPILING.seconds - compiled_before)
    monitor.progress("Training", estimator.history_[-1].epoch, estimator.history_[-1].epoch)
    return seconds


def _check_whole_states(dataset: Dataset) -> None:
    """Amplitudes go by position, so a column that was left out unasked would shift all those after it."""
    columns = dataset.report.get("columns", ()) if dataset.images is None else ()
    if constant := [column["name"] for column in columns if column["treatment"] == "left out: constant"]:
        raise QsiftError(
            f"detector.encoding: state needs both parts of every amplitude, but {', '.join(constant)} never varies and "
            "was left out. Give each row a random global phase, which changes no score, or train in Python."
        )


def _check_nothing_is_chosen(config: TrainConfig) -> None:
    if config.optimizer.keep_best:
        raise QsiftError(
            "dataset.split: this split has no validation rows to choose an epoch by. Use "
            "dataset.split.method=stratified, or optimizer.keep_best=false."
        )


def _report_encoding(outcome: Outcome, estimator: QuantumAutoencoder, held_out: int) -> None:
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


def _report_training(outcome: Outcome, estimator: QuantumAutoencoder, *, validated: bool, folder: Path) -> None:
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


def _report_diagnostics(
    outcome: Outcome, estimator: QuantumAutoencoder, config: TrainConfig, train: Floats, test: Floats, folder: Path
) -> None:
    if config.gradient_starts:
        variances = pd.Series(estimator.gradient_variance(train, config.gradient_starts), name="variance")
        variances.to_csv(folder / "gradient_variance.csv", index_label="parameter")
        outcome.metrics["gradient_variance"] = float(variances.mean())
        outcome.summary["Gradients"] = (
            f"variance over {config.gradient_starts:,} random starts: {variances.mean():.2e} for the mean parameter, "
            f"{variances.max():.2e} at most"
        )
    if config.verify:
        rows = some_of(test)
        source, theirs = library_scores(estimator.scorer_, estimator.ansatz, rows)
        report_difference(outcome, estimator.scorer_.scores(rows), theirs, "scores", source)


def _draw_inputs(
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
        odd = rows[anomalous] if anomalous.any() else None
        figure = autoencoder_plots.reconstruction_figure(scorer, rows[~anomalous], odd, model.encoder.shape)
    else:
        figure = autoencoder_plots.table_reconstruction_figure(scorer, rows, flagged, model.columns)
    save(figure, folder / "reconstructions.png")
