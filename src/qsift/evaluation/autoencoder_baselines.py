"""Classical one-class detectors, fitted on the same normal rows as the autoencoder. None sees an anomaly."""

import warnings
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import normalize
from sklearn.svm import OneClassSVM
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from qsift.autoencoder.moments import amplitude_parts, principal_axes, principal_states
from qsift.autoencoder.scorer import AutoencoderScorer
from qsift.threads import Inline

#: The training rows that each baseline gets. They keep all baselines together to a few seconds.
_PCA_ROWS, _NEIGHBOUR_ROWS, _FOREST_ROWS, _SVM_ROWS, _NETWORK_ROWS = 50_000, 10_000, 10_000, 2000, 2000
#: Of wide rows, PCA gets no more than hold this many values.
_PCA_VALUES = 2**24
#: Standardised values are clipped here, which single precision can still square.
_LARGEST = 1e15
#: A spread below this share of a column's mean is rounding error.
_ROUNDING = 1e-12
#: The share of the variance that PCA keeps.
_IMAGE_VARIANCE, _TABLE_VARIANCE = 0.8, 0.9
_NEIGHBOURS = 5
#: The share of training rows that the SVM may leave outside, and of held-out rows that it may reject.
_NU, _MAX_REJECTED = 0.1, 0.15
#: The SVM's gamma, times the total variance.
_GAMMAS = (0.25, 0.5, 1, 2, 4)
_ROWS_AT_ONCE = 1024
#: The network's inputs and its narrowest layer have at most this many units.
_NETWORK_INPUTS, _BOTTLENECK = 64, 8
_NETWORK_STEPS = 150


def without_circuit(scorer: AutoencoderScorer, normal_train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Score the autoencoder's own amplitudes by PCA, with as many components as its kept qubits hold states.

    Where every qubit is trash that is one component, and the score is the distance from the mean state.
    """
    encoding, kept = scorer.encoding, 2 ** (scorer.n_qubits - scorer.trash_qubits)
    axes = principal_axes(principal_states(normal_train, encoding), encoding.width)[:kept]
    residuals = (part - part @ axes.conj().T @ axes for part in amplitude_parts(rows, encoding))
    return np.concatenate([np.vecdot(residual, residual).real for residual in residuals])


class _Task(NamedTuple):
    """Standardised rows: normal ones to fit on and to validate on, and those to score."""

    train: np.ndarray
    validation: np.ndarray
    rows: np.ndarray
    images: bool
    seed: int


class Baselines:
    """It starts to fit ``elsewhere`` all that need not wait for the autoencoder, whose size the network matches.

    A table's columns are standardised. Images are brought to unit length, which helps all methods, and their pixels
    keep one scale, or the nearly constant ones would drown the rest.
    """

    def __init__(
        self,
        normal_train: np.ndarray,
        normal_validation: np.ndarray,
        rows: np.ndarray,
        *,
        images: bool,
        seed: int,
        elsewhere: Executor | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        count = min(_PCA_ROWS, max(_NEIGHBOUR_ROWS, _PCA_VALUES // normal_train.shape[1]))
        train = normal_train[rng.permutation(len(normal_train))[:count]].astype(float, copy=False)
        validation = normal_validation[rng.permutation(len(normal_validation))[:_SVM_ROWS]].astype(float, copy=False)
        rows = rows.astype(float, copy=False)
        if images:
            train, validation, rows = (normalize(part) for part in (train, validation, rows))
        center, spread = train.mean(axis=0), train.std(axis=0)
        scale = (spread.max() or 1.0) if images else np.where(spread > _ROUNDING * np.abs(center), spread, 1.0)
        train, validation, rows = (((x - center) / scale).clip(-_LARGEST, _LARGEST) for x in (train, validation, rows))
        self._task = _Task(train, validation, rows, images, seed)
        self._others = (elsewhere or Inline()).submit(_without_network, self._task)

    def scores(self, n_parameters: int) -> dict[str, np.ndarray]:
        """Return each baseline's anomaly scores of ``rows``. The network gets about ``n_parameters`` weights."""
        task = self._task
        network = _network(task.train[:_NETWORK_ROWS], task.rows, n_parameters, task.seed)
        neighbours, *others = self._others.result().items()
        return dict([neighbours, ("Neural autoencoder", network), *others])


def _without_network(task: _Task) -> dict[str, np.ndarray]:
    train, rows = task.train, task.rows
    return {
        "Nearest neighbours": neighbour_distances(train[:_NEIGHBOUR_ROWS], rows),
        "PCA reconstruction": _pca(train, rows, _IMAGE_VARIANCE if task.images else _TABLE_VARIANCE),
        "Isolation Forest": -IsolationForest(random_state=task.seed).fit(train[:_FOREST_ROWS]).score_samples(rows),
        "One-class SVM": _svm(train[:_SVM_ROWS], task.validation, rows),
    }


def neighbour_distances(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the mean distance to the five nearest training rows."""
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(train)), algorithm="brute").fit(train)
    return search.kneighbors(rows)[0].mean(axis=1)


def network_layers(n_inputs: int, n_parameters: int) -> tuple[int, int, int]:
    """Return the three hidden layers of an autoencoder with about this many weights and biases."""
    bottleneck = int(np.clip(n_inputs // 2, 1, _BOTTLENECK))
    while True:
        hidden = round((n_parameters - n_inputs - bottleneck) / (2 * (n_inputs + bottleneck + 1)))
        if hidden >= bottleneck or bottleneck == 1:
            return max(hidden, 1), bottleneck, max(hidden, 1)
        bottleneck -= 1


def _network(train: np.ndarray, rows: np.ndarray, n_parameters: int, seed: int) -> np.ndarray:
    """Return the squared reconstruction error. Wide rows would use up the weights, so PCA narrows them first."""
    lost = np.zeros(len(rows))
    if train.shape[1] > _NETWORK_INPUTS:
        axes = randomized_svd(train.T, _NETWORK_INPUTS, random_state=seed)[0]
        lost = np.square(rows - rows @ axes @ axes.T).sum(axis=1)
        train, rows = train @ axes, rows @ axes
    layers = network_layers(train.shape[1], n_parameters)
    network = MLPRegressor(
        hidden_layer_sizes=layers, activation="tanh", solver="lbfgs", max_iter=_NETWORK_STEPS, random_state=seed
    )
    single = train.astype(np.float32)  # its tanh is several times faster
    # The steps are a budget, and small products are slower on several threads.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1, "blas"):
        network.fit(single, single if single.shape[1] > 1 else single.ravel())
    return lost + np.square(rows - network.predict(rows).reshape(rows.shape)).sum(axis=1)


def _pca(train: np.ndarray, rows: np.ndarray, share: float) -> np.ndarray:
    """Return the squared distance from the components that hold this share of the variance, but never all of them."""
    with np.errstate(invalid="ignore"):  # Rows that are all equal have no variance to share out.
        pca = PCA(svd_solver="covariance_eigh" if len(train) > train.shape[1] else "full").fit(train)
    count = np.searchsorted(np.cumsum(pca.explained_variance_), share * pca.explained_variance_.sum()) + 1
    kept = pca.components_[: min(count, train.shape[1] - 1)].T
    residuals = rows - rows @ kept @ kept.T
    return np.vecdot(residuals, residuals)


def _svm(train: np.ndarray, validation: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Use the narrowest RBF kernel that still rejects held-out normal rows at about the rate of training rows."""
    chosen = None
    for gamma in np.array(_GAMMAS) / (train.var(axis=0).sum() or 1.0):
        svm = OneClassSVM(kernel="precomputed", nu=_NU).fit(rbf_kernel(train, gamma=gamma))
        model = (train[svm.support_], svm.dual_coef_[0], gamma)
        if chosen and np.mean(_log_kernel_sums(validation, *model) < np.log(svm.offset_[0])) > _MAX_REJECTED:
            break
        chosen = model
    assert chosen
    return -_log_kernel_sums(rows, *chosen)


def _log_kernel_sums(rows: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """Return the logarithm of the SVM's ``score_samples``, in which distant rows do not all tie at zero."""
    parts = (euclidean_distances(rows[part], vectors, squared=True) for part in gen_batches(len(rows), _ROWS_AT_ONCE))
    return np.concatenate([logsumexp(np.log(weights) - gamma * distances, axis=1) for distances in parts])
