"""The ``train`` job: fit a quantum autoencoder on normal rows, then judge it on test rows."""

import time
from concurrent.futures import Executor
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.autoencoder.choice import most_prototypes, prototypes_on
from qsift.autoencoder.diagnostics import library_scores
from qsift.autoencoder.estimator import QuantumAutoencoder
from qsift.autoencoder.fitting import WITH_PROTOTYPES, qubits_needed
from qsift.autoencoder.inputs import hold_out
from qsift.autoencoder.stopwatch import COMPILING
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
from qsift.evaluation.autoencoder_baselines import Baselines, without_circuit
from qsift.evaluation.autoencoder_report import draw_inputs, report_encoding, report_training
from qsift.evaluation.comparison import Method
from qsift.evaluation.outcome import Outcome
from qsift.jobs.judge import Evidence, judge
from qsift.jobs.origin import split_rows
from qsift.jobs.start import start_arguments
from qsift.jobs.verify import report_difference, some_of
from qsift.models.model import Model
from qsift.models.storage import MODEL_FOLDER, write_model
from qsift.monitor import Monitor


def load_libraries(config: TrainConfig) -> None:
    """Import Qibo beforehand. TensorFlow waits until there are baselines to fit meanwhile."""
    import_module("qsift.autoencoder.ansatz")


def train(
    config: TrainConfig,
    dataset: Dataset,
    backend: Backend,
    monitor: Monitor,
    folder: Path,
    elsewhere: Executor,
    *,
    start: Model | None = None,
    selected: Model | None = None,
) -> Outcome:
    """Run the job and write its files into ``folder``, from ``start``'s angles and on ``selected``'s columns.

    A dataset of images is left without its pixels, unless a champion must still be judged on them.
    """
    split, origin = split_rows(config, dataset, {"columns_from": selected, "start_from": start})
    anomalous = np.zeros(len(dataset.features), bool) if dataset.labels is None else dataset.labels
    encoder, (x_train, x_validation, x_test) = _encode(
        dataset, selected, config.seed, split.train[~anomalous[split.train]], split.validation, split.test
    )
    if dataset.images and config.promote != "if_better":
        dataset.free_features()  # The splits hold a copy of every image.
    held_out = x_validation[~anomalous[split.validation]] if anomalous.any() else x_validation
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

    watched_labels: Flags | None
    watched, watched_labels, calibration = x_validation, anomalous[split.validation], held_out
    if not len(held_out):
        # The tutorial's split has no validation rows. Its test rows may be watched, but must decide nothing.
        _check_nothing_is_chosen(config)
        watched, watched_labels, calibration = x_test[~anomalous[split.test]], None, x_train
        if prototypes and estimator.encoding in WITH_PROTOTYPES:  # rows in a prototype score too low to set a threshold
            x_train, calibration = hold_out(x_train, estimator.validation_size, np.random.default_rng(config.seed))
    baselines = None
    if config.baselines and anomalous[split.test].any():
        baselines = Baselines(x_train, calibration, x_test, images=images, seed=config.seed, elsewhere=elsewhere)
    seconds = _fit(estimator, dataset, x_train, watched, watched_labels, trains_on, monitor)
    if not len(held_out):
        estimator.calibrate(calibration)

    backend.release()
    scorer = estimator.scorer_
    model = Model(dataset.for_raw_rows(encoder), scorer, estimator.threshold_, origin)
    write_model(model, folder / MODEL_FOLDER)

    outcome = Outcome(model, {"fit_seconds": seconds, "loss_floor": estimator.loss_floor_})
    report_encoding(outcome, estimator, len(calibration))
    report_training(outcome, estimator, validated=bool(len(held_out)), folder=folder)
    _report_diagnostics(outcome, estimator, config, x_train, x_test, folder)
    scores, features = scorer.scores(x_test), model.columns if selected else ()
    methods = {"Quantum autoencoder": Method(scores, features)}
    if baselines:
        rivals = {"Same amplitudes, no circuit": without_circuit(scorer, x_train, x_test)}
        rivals |= baselines.scores(scorer.parameters.size)
        methods |= {name: Method(theirs, features) for name, theirs in rivals.items()}
    del x_train  # A large set of images leaves little room for the report.
    encoded = EncodedRows(x_test, x_validation, anomalous[split.validation])
    if not len(held_out):
        encoded = EncodedRows(x_test, calibration, np.zeros(len(calibration), bool))
    judge(outcome, Evidence(dataset, split, scorer.scores(x_validation), methods, encoded), backend, config, folder)
    draw_inputs(model, scorer, x_test, anomalous[split.test], scores > outcome.model.threshold, folder)
    return outcome


def _encode(
    dataset: Dataset, selected: Model | None, seed: int, normal_train: np.ndarray, *others: np.ndarray
) -> tuple[TableEncoder | ImageEncoder, list[Floats]]:
    """Return the encoder, fitted on the normal training rows, and each set of rows as a matrix."""
    features = dataset.features
    if selected and (dataset.images or not selected.columns):
        raise QsiftError("columns_from: columns can only be taken from a table's model, for a table. Leave it out.")
    if dataset.images:
        return dataset.images, [_pixels(features, rows) for rows in (normal_train, *others)]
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


def _pixels(features: pd.DataFrame, rows: np.ndarray) -> Floats:
    """Return these images in the dataset's own precision, without a copy of them all on the way."""
    pixels = np.empty((len(rows), features.shape[1]), features.dtypes.iloc[0])
    for place, (_, column) in enumerate(features.items()):
        pixels[:, place] = column.to_numpy()[rows]
    return pixels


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

    if estimator.optimizer not in MEASURING_OPTIMIZERS:
        import_module("qsift.autoencoder.backprop")  # Loading TensorFlow is no part of the fit's time.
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
