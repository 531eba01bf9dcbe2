"""The quantum autoencoder as a scikit-learn outlier detector. Qibo and TensorFlow load only in ``fit``."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from qsift.autoencoder import diagnostics, export, inputs
from qsift.autoencoder.choice import EncodingChooser, prototypes_on
from qsift.autoencoder.circuit import GateList
from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.local import LocalEncoding
from qsift.autoencoder.encodings.table import TableEncoding
from qsift.autoencoder.fitting import Kind
from qsift.autoencoder.moments import loss_floor, principal_states
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.autoencoder.threshold import threshold_at
from qsift.autoencoder.trainer import Trainer
from qsift.autoencoder.training import Epoch
from qsift.config.autoencoder import MAX_CONTAMINATION, MEASURING_OPTIMIZERS, RULES
from qsift.data.names import unique_names
from qsift.data.tables.encode import TableEncoder
from qsift.errors import QsiftError
from qsift.rules import check, whole

if TYPE_CHECKING:
    from qibo import Circuit

    from qsift.autoencoder.ansatz import Ansatz
    from qsift.circuits.programs import TrainingDevice

#: Fewer rows than this are scored sooner than threads are set up.
_THREADED_ROWS = 20_000
#: With prototypes, a row far out in any direction scores about 1 or more. No threshold is extrapolated beyond this.
_BELOW_FAR_ROWS = 0.9


class QuantumAutoencoder(OutlierMixin, BaseEstimator):
    """Flag the rows that a circuit, trained to compress normal rows, fails to compress.

    A row's anomaly score, and the loss, is the mean number of trash qubits that read 0 after the circuit.

    Args:
        ansatz: ``"ring"``, ``"line"``, ``"real"``, a unitary Qibo or Qiskit circuit, or a function (also as
            ``"module:function"``) of ``(n_qubits, layers, trash_qubits)`` that returns one.
        layers: The ansatz's depth.
        trash_qubits: How many qubits are measured. None is all of them with prototypes or angles, else all but two.
        encoding: ``"image"``, ``"table"``, or ``"amplitude"`` for the row divided by its length. ``"auto"`` is
            ``"image"`` for a stack of images, or flat rows that vary like square ones, else ``"table"``.
            ``"angle"`` and ``"phase"`` take a qubit for each feature, ``"state"`` takes complex state vectors, and a
            function of the number of features returns a Qiskit circuit with a parameter for each.
        prototypes: The most averages of normal rows that an image or a table's row is measured from; 0 uses none.
            ``"auto"`` is 512, or 0 for a table whose ``y_val`` shows that to be clearly better.
        max_contamination: The share of the training rows that may be anomalies. A smaller group than that, far from
            the other rows, is not taken for normal. Use 0 where every row is known to be normal.
        optimizer: ``"lbfgs"``, ``"adam"``, ``"sgd"``, ``"spsa"`` or ``"parameter_shift"``.
        epochs: For Adam and SGD, passes over the rows; for the others, runs of ``iterations`` steps.
        iterations: Their steps in an epoch.
        perturbation: How far SPSA moves every angle each way.
        batch_size, shuffle: The rows in a step, and whether Adam and SGD draw them anew in each epoch.
            ``"auto"`` is 64, or for Adam as many more as keep an epoch to 1,000 steps.
        lr, schedule, decay: The learning rate (None is the optimizer's default) and its course: ``"constant"``,
            ``"cosine"``, or ``"piecewise"``, which multiplies it by each of ``decay`` for an equal share of the epochs.
        patience: Stop after this many epochs without a better loss.
        restarts: Further runs from new random angles; the best is kept.
        keep_best: Keep the epoch with the lowest validation loss. If off, keep the last, and judge patience and
            restarts by the training loss, so that validation rows influence no angle.
        initial_parameters: Angles for the first run to start from.
        false_positive_rate: The share of normal rows that ``predict`` may flag.
        validation_size: The share of rows held out when ``fit`` gets no ``X_val``.
        n_jobs: Threads, for wide circuits and for scoring many rows; -1 is every core. They change no result.
        random_state: The seed of the hold-out, the prototypes, the first angles and the batches.

    Attributes:
        parameters_: The trained angles, in the order of the circuit's parameters.
        scorer_: The trained model, which needs NumPy alone.
        history_: An ``Epoch`` for each epoch; ``best_epoch_`` is the number of the one that was kept.
        loss_floor_: The training loss that no circuit on these qubits can beat.
        threshold_: The anomaly score above which a row is flagged; ``offset_`` is its negative.
        encodings_tried_: The validation average precision of each encoding, if ``y_val`` chose among them.
        encoder_: The ``TableEncoder`` of a DataFrame, else None.
        left_out_: A DataFrame's row numbers and identifiers, which are not used, each with its reason.
    """

    scorer_: AutoencoderScorer

    def __init__(
        self,
        *,
        ansatz: "Ansatz" = "ring",
        layers: int = 48,
        trash_qubits: int | None = None,
        encoding: Kind = "auto",
        prototypes: int | str = "auto",
        max_contamination: float = MAX_CONTAMINATION,
        optimizer: str = "lbfgs",
        epochs: int = 10,
        iterations: int = 25,
        perturbation: float = 0.1,
        batch_size: int | str = "auto",
        shuffle: bool = True,
        lr: float | None = None,
        schedule: str = "cosine",
        decay: Sequence[float] = (1.0, 0.3, 0.1, 0.03),
        patience: int | None = None,
        restarts: int = 0,
        keep_best: bool = True,
        initial_parameters: np.ndarray | None = None,
        false_positive_rate: float = 0.01,
        validation_size: float = 0.2,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.ansatz = ansatz
        self.layers = layers
        self.trash_qubits = trash_qubits
        self.encoding = encoding
        self.prototypes = prototypes
        self.max_contamination = max_contamination
        self.optimizer = optimizer
        self.epochs = epochs
        self.iterations = iterations
        self.perturbation = perturbation
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.lr = lr
        self.schedule = schedule
        self.decay = decay
        self.patience = patience
        self.restarts = restarts
        self.keep_best = keep_best
        self.initial_parameters = initial_parameters
        self.false_positive_rate = false_positive_rate
        self.validation_size = validation_size
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_parameters(
        cls, angles: Any, n_qubits: int = 6, layers: int = 6, trash_qubits: int = 3, *, ansatz: "Ansatz" = "ring"
    ) -> Self:
        """Return a detector of rows of 2^n values, with these angles and plain amplitude encoding.

        It scores at once. To ``predict``, it first needs a threshold from ``calibrate``.
        """
        self = cls(ansatz=ansatz, layers=layers, trash_qubits=trash_qubits, encoding="amplitude")
        check(vars(self), RULES)
        self._adopt(self._circuit(Encoding(2**n_qubits)), np.array(angles, float).ravel(), Encoding(2**n_qubits))
        self.n_features_in_, self.encoder_ = 2**n_qubits, None
        return self

    @threadpool_limits.wrap(1, "blas")  # on a busy machine, threads that share small products wait for each other
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        callback: Callable[[Epoch], object] | None = None,
        device: "TrainingDevice | None" = None,
    ) -> Self:
        """Train on normal rows: a matrix, a DataFrame or a stack of grey images. ``y`` is ignored.

        ``X_val`` holds other normal rows, which choose the epoch and set the threshold; without it, some of ``X``
        are held out. It may also hold anomalies, marked 1 in ``y_val``, which only choose a table's encoding.
        ``callback`` is called as each epoch ends. SPSA and the parameter-shift rule measure on ``device``, if given.
        """
        check(vars(self), RULES)
        if X_val is None and y_val is not None:
            raise QsiftError("y_val: it labels the rows of X_val, and none were given. Pass X_val too.")
        if device and self.optimizer not in MEASURING_OPTIMIZERS:
            raise QsiftError(
                f'device: {self.optimizer} cannot train on one. Use optimizer="spsa" or "parameter_shift".'
            )
        rng = self._generator()
        holdout_rng, encoding_rng = rng.spawn(2)
        columns = X.shape[2] if inputs.is_stack(X) else None
        train, validation = self._read_training_rows(X, X_val, holdout_rng)
        anomalous = inputs.anomaly_flags(y_val, len(validation))
        held_out = validation[~anomalous] if anomalous.any() else validation

        prototypes = prototypes_on(device, self.prototypes)
        chooser = EncodingChooser(self.encoding, prototypes, self.max_contamination, columns, encoding_rng)
        trainer = Trainer(**{setting.name: getattr(self, setting.name) for setting in fields(Trainer)})
        with ThreadPoolExecutor(effective_n_jobs(self.n_jobs)) as pool:
            chosen, self.encodings_tried_ = chooser.choose(train, validation, anomalous, pool)
            encoding, circuit = chosen.encoding, self._circuit(chosen.encoding)
            kept, self.history_ = trainer.train(
                circuit, chosen, train, held_out, callback=callback, device=device, rng=rng, pool=pool
            )
            self.best_epoch_, self.loss_floor_ = kept.epoch, loss_floor(circuit, chosen.principal)
            if isinstance(encoding, TableEncoding):
                encoding = encoding.with_outlier_state(circuit, kept.parameters)
            self._adopt(circuit, kept.parameters, encoding)
            self._set_threshold(self.scorer_.scores(held_out, pool))
        if X_val is None:
            self.scorer_ = replace(self.scorer_, encoding=chooser.with_held_out(self.scorer_.encoding, train, held_out))
        return self

    def calibrate(self, X: Any) -> Self:
        """Set the threshold from normal rows that were not trained on."""
        self._set_threshold(self.anomaly_scores(X))
        return self

    @property
    def offset_(self) -> float:
        if not hasattr(self, "threshold_"):
            raise NotFittedError("This QuantumAutoencoder has no threshold. Call fit, or calibrate, on normal rows.")
        return -self.threshold_

    def anomaly_scores(self, X: Any) -> np.ndarray:
        """Return each row's loss, from 0 to the number of trash qubits; higher is more anomalous."""
        check_is_fitted(self, "scorer_")
        rows = self._read(X)
        if len(rows) < _THREADED_ROWS or not isinstance(self.scorer_.encoding, LocalEncoding):
            return self.scorer_.scores(rows)
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(effective_n_jobs(self.n_jobs)) as pool:
            return self.scorer_.scores(rows, pool)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return minus the loss: higher is more normal, as everywhere in scikit-learn."""
        return -self.anomaly_scores(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a number that is negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Return -1 for an anomaly and 1 for a normal row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the ROC AUC of the anomalies that ``y`` marks: with 1 among zeros, or with -1 as ``predict`` does.

        Without ``y``, return minus the mean loss, which compares only models of the same encoding and trash qubits.
        """
        if y is None:
            return float(self.score_samples(X).mean())
        labels = np.asarray(y)
        anomalous = labels == -1 if (labels == -1).any() else labels == 1
        return float(roc_auc_score(anomalous, self.anomaly_scores(X)))

    def contributions(self, X: Any) -> np.ndarray | pd.DataFrame:
        """Return each feature's share of each row's score, as a DataFrame if the model was fitted on one."""
        check_is_fitted(self, "scorer_")
        shares = self.scorer_.contributions(self._read(X))
        return pd.DataFrame(shares, getattr(X, "index", None), self.encoder_.names) if self.encoder_ else shares

    def reconstruct(self, X: Any) -> np.ndarray:
        """Return the rows as the inverse circuit gives them back once the trash is discarded."""
        check_is_fitted(self, "scorer_")
        rows = export.reconstruct(self.scorer_, self._read(X))
        if self.encoding == "state" and np.iscomplexobj(X):
            return np.ascontiguousarray(rows).view(complex)
        return rows.reshape(X.shape) if inputs.is_stack(X) else rows

    def loss_and_gradient(self, X: Any, parameters: Any = None) -> tuple[float, np.ndarray]:
        """Return the rows' mean loss and its exact gradient, at these parameters or at the trained ones."""
        check_is_fitted(self, "scorer_")
        parameters = self.parameters_ if parameters is None else np.array(parameters, float).ravel()
        self.scorer_.circuit.check_angles(parameters, "parameters")
        states = principal_states(self._read(X, finite=True), self.scorer_.encoding)
        return diagnostics.loss_and_gradient(self.scorer_.circuit, states, parameters)

    def gradient_variance(self, X: Any, starts: int = 100) -> np.ndarray:
        """Return the variance of each parameter's slope over random starts. Values near 0 mean a barren plateau."""
        check_is_fitted(self, "scorer_")
        check({"starts": starts}, {"starts": whole(2)})
        return diagnostics.gradient_variance(self.scorer_, self._read(X, finite=True), starts, self._generator())

    def to_qibo(self) -> "Circuit":
        """Return the trained encoder. It takes ``scorer_.states(X)``, and its first qubits are the trash."""
        check_is_fitted(self, "scorer_")
        return export.to_qibo(self.scorer_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _set_threshold(self, normal_scores: np.ndarray) -> None:
        local = isinstance(self.scorer_.encoding, LocalEncoding)
        ceiling = _BELOW_FAR_ROWS if local else _BELOW_FAR_ROWS * self.scorer_.trash_qubits
        self.threshold_ = threshold_at(normal_scores, self.false_positive_rate, ceiling)

    def _circuit(self, encoding: Encoding) -> GateList:
        from qsift.autoencoder.ansatz import gate_list

        trash_qubits = self.trash_qubits or encoding.default_trash_qubits
        return gate_list(self.ansatz, encoding.n_qubits, int(self.layers), int(trash_qubits))

    def _adopt(self, circuit: GateList, angles: np.ndarray, encoding: Encoding) -> None:
        name = self.ansatz if isinstance(self.ansatz, str) else getattr(self.ansatz, "__name__", "custom")
        self.scorer_ = AutoencoderScorer(circuit, angles, encoding, name, int(self.layers))
        self.parameters_ = angles

    def _read_training_rows(self, X: Any, X_val: Any, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        self.encoder_: TableEncoder | None = None
        self.left_out_: dict[str, str] = {}
        X = inputs.real_pairs(self._without_names(X), self.encoding)
        frame = isinstance(X, pd.DataFrame)
        if frame:
            X = X.set_axis(unique_names(X.columns), axis=1)
        X = validate_data(self, X if frame else inputs.flat(X), skip_check_array=frame, ensure_min_samples=2)
        if len(X) < 2:
            raise QsiftError(f"X: {len(X)} sample(s) cannot train a detector. Give it more normal rows.")
        gaps = X.columns[X.isna().any()] if frame else ()
        if X_val is None:
            X, X_val = inputs.hold_out(X, self.validation_size, rng)
        if frame:
            self.encoder_, X, self.left_out_ = inputs.fit_columns(X, gaps)
        return X, self._read(X_val, finite=True)

    def _without_names(self, X: Any) -> Any:
        """A state's amplitudes go by position, and none of them may be left out or imputed."""
        return np.asarray(X) if self.encoding == "state" else X

    def _read(self, X: Any, *, finite: bool = False) -> np.ndarray:
        """Return a matrix. The scorer finds values that are not finite in its own pass over the rows."""
        if self.encoder_ is None:
            X = inputs.real_pairs(self._without_names(X), self.encoding)
            return validate_data(self, inputs.flat(X), reset=False, ensure_all_finite=finite)
        if not isinstance(X, pd.DataFrame) and np.shape(X)[1:] == (self.n_features_in_,):
            X = pd.DataFrame(X, columns=self.feature_names_in_, copy=False)
        return self.encoder_.transform(X)
