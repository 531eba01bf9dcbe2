"""The quantum autoencoder as a scikit-learn outlier detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from qsift.autoencoder.encoding import Encoding, fit_encoding
from qsift.autoencoder.moments import loss_floor, principal_states
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.autoencoder.threshold import threshold_at


@dataclass(frozen=True, eq=False)
class Epoch:
    epoch: int
    total: int
    restart: int
    train_loss: float
    val_loss: float
    parameters: np.ndarray


class QuantumAutoencoder(OutlierMixin, BaseEstimator):
    def __init__(
        self,
        *,
        ansatz="ring",
        layers=24,
        trash_qubits=None,
        encoding="table",
        optimizer="lbfgs",
        epochs=20,
        iterations=25,
        batch_size=64,
        shuffle=True,
        lr=None,
        schedule="cosine",
        decay=(1.0, 0.3, 0.1, 0.03),
        patience=None,
        restarts=0,
        keep_best=True,
        initial_parameters=None,
        false_positive_rate=0.01,
        validation_size=0.2,
        random_state=None,
    ):
        vars(self).update({k: v for k, v in locals().items() if k != "self"})

    def fit(self, X, y=None, *, X_val=None, callback=None):
        from qsift.autoencoder.ansatz import gate_list
        from qsift.autoencoder.backprop import compiled
        from qsift.autoencoder.optimizers import Descent, Lbfgs

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        X = validate_data(self, X, dtype=float)
        if X_val is None:
            order = rng.permutation(len(X))
            held = max(1, round(self.validation_size * len(X)))
            X, X_val = X[order[held:]], X[order[:held]]
        encoding = fit_encoding(X, self.encoding)
        circuit = gate_list(
            self.ansatz, encoding.n_qubits, self.layers, self.trash_qubits or encoding.n_qubits // 2
        )
        train, validation = principal_states(X, encoding), principal_states(X_val, encoding)
        if self.optimizer == "lbfgs":
            optimizer = Lbfgs(train, self.epochs, self.iterations)
        else:
            optimizer = Descent(
                encoding.amplitudes(X).astype("f"),
                self.optimizer == "adam",
                self.epochs,
                self.batch_size,
                self.shuffle,
                self.lr or 0.02,
                self.schedule,
                self.decay,
            )
        history = []

        def report(angles):
            losses = [float(circuit.losses(angles, states).sum()) for states in (train, validation)]
            history.append(Epoch(len(history) + 1, self.epochs, 0, *losses, angles.copy()))
            if callback:
                callback(history[-1])
            return True

        start = (
            rng.normal(size=circuit.n_parameters)
            if self.initial_parameters is None
            else np.asarray(self.initial_parameters)
        )
        optimizer.run(compiled(circuit), start, rng, report)
        best = min(history, key=lambda epoch: epoch.val_loss) if self.keep_best else history[-1]
        self.history_, self.best_epoch_, self.loss_floor_ = history, best.epoch, loss_floor(circuit, train)
        self.parameters_ = best.parameters
        self.scorer_ = AutoencoderScorer(circuit, best.parameters, encoding, self.ansatz, self.layers)
        self.threshold_ = threshold_at(self.scorer_.scores(X_val), self.false_positive_rate)
        return self

    def anomaly_scores(self, X):
        check_is_fitted(self)
        return self.scorer_.scores(validate_data(self, X, reset=False))

    def score_samples(self, X):
        return -self.anomaly_scores(X)

    def predict(self, X):
        return np.where(self.anomaly_scores(X) > self.threshold_, -1, 1)
