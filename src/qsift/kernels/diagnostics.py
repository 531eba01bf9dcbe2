"""What a kernel matrix says: how it fits the labels, how concentrated it is, and how far it is from a classical one."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

#: The RBF kernels that are compared: gamma times the mean squared distance of the rows.
_RBF_WIDTHS = np.geomspace(1 / 64, 64, 19)
#: The ridge in the geometric difference, for kernels with ones on the diagonal. Without one, rounding decides it.
_RIDGE = 0.01


class Diagnostics(NamedTuple):
    #: The centred alignment with the kernel that is 1 within a class and 0 between classes.
    label_alignment: float
    #: Of the entries off the diagonal. A variance near 0 is concentration: all pairs of rows look equally alike.
    mean: float
    variance: float
    #: The greatest centred alignment with an RBF kernel of the same angles.
    rbf_alignment: float
    #: The least, over the RBF kernels. Near 1, that kernel predicts any labels about as well; at most sqrt(rows).
    geometric_difference: float


def centred(gram: np.ndarray) -> np.ndarray:
    """Return the kernel of the same feature vectors, less their mean."""
    means = gram.mean(axis=0)
    return gram - means - (means - means.mean())[:, None]


def same_class(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == labels).astype(float)


def alignment(first: np.ndarray, second: np.ndarray) -> float:
    """Return the cosine between two centred kernel matrices (Cortes, Mohri and Rostamizadeh 2012)."""
    first, second = centred(first), centred(second)
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1.0))


def geometric_difference(classical: np.ndarray, quantum: np.ndarray) -> float:
    """Return sqrt |sqrt(Q) sqrt(C) (C + ridge)^-2 sqrt(C) sqrt(Q)|, in the spectral norm (Huang et al. 2021)."""
    values, vectors = np.linalg.eigh(classical)
    inverse_root = vectors * (np.sqrt(values.clip(0)) / (values.clip(0) + _RIDGE))
    return float(np.sqrt(np.linalg.eigvalsh(inverse_root.T @ quantum @ inverse_root)[-1].clip(0)))


def diagnose(gram: np.ndarray, angles: np.ndarray, labels: np.ndarray) -> Diagnostics:
    """Describe the kernel matrix of a few hundred rows at most, given their angles and labels."""
    distances = pdist(angles, "sqeuclidean")
    relative = squareform(distances / (distances.mean() or 1.0))
    rbfs = [np.exp(-width * relative) for width in _RBF_WIDTHS]
    pairs = gram[np.triu_indices(len(gram), 1)]
    return Diagnostics(
        alignment(gram, same_class(labels)),
        float(pairs.mean()),
        float(pairs.var()),
        max(alignment(gram, rbf) for rbf in rbfs),
        min(geometric_difference(rbf, gram) for rbf in rbfs),
    )
