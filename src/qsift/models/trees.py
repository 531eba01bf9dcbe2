"""XGBoost's trees as plain arrays, alone or mixed with the quantum classifier."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from qsift.circuits.forms import Circuits
from qsift.errors import QsiftError
from qsift.kernels.scorer import KernelScorer

#: Pairs of a row and a tree that are walked at a time, so that they stay in the processor's cache.
_WALKS_AT_ONCE = 2**15
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class TreeScorer:
    """The log-odds of boosted trees. The nodes of all trees are numbered through.

    A row goes from a node to ``left``, or to the node after that if its value in ``column`` reaches ``cut``. A leaf
    leads to itself.
    """

    roots: np.ndarray
    left: np.ndarray
    column: np.ndarray
    cut: np.ndarray
    value: np.ndarray
    depth: int
    intercept: float

    @classmethod
    def from_xgboost(cls, classifier: Any, training: np.ndarray) -> Self:
        """Copy a fitted ``XGBClassifier``.

        Its cuts are values of training rows, which a model must not hold. Each moves halfway to the next lower value
        in ``training``, so that those rows are all sent as before.
        """
        trees = json.loads(classifier.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        sizes = [len(tree["left_children"]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, column, condition = (
            np.concatenate([tree[key] for tree in trees])
            for key in ("left_children", "split_indices", "split_conditions")
        )
        is_leaf, condition = left < 0, condition.astype(np.float32)
        left = np.where(is_leaf, np.arange(len(left)), left + np.repeat(roots, sizes))
        cut = np.full(len(left), np.inf)
        for place, values in enumerate(_single(training).T):
            nodes, seen = ~is_leaf & (column == place), np.unique(values)
            lower = np.searchsorted(seen, condition[nodes]) - 1
            below = np.where(lower >= 0, seen[lower], np.nextafter(condition[nodes], -np.inf))
            cut[nodes] = below.astype(float) / 2 + condition[nodes].astype(float) / 2

        depth, level = 0, roots[~is_leaf[roots]]
        while len(level):
            depth, level = depth + 1, np.r_[left[level], left[level] + 1]
            level = level[~is_leaf[level]]
        parts = roots, left, column, cut, np.where(is_leaf, condition, 0).astype(float), depth
        first = _single(training[:1])
        intercept = classifier.predict(first, output_margin=True)[0] - cls(*parts, 0.0).scores(first)[0]
        return cls(*parts, float(intercept))

    def scores(self, X: np.ndarray) -> np.ndarray:
        X, step = _single(X), max(1, _WALKS_AT_ONCE // len(self.roots))
        total = np.empty(len(X))
        for start in range(0, len(X), step):
            rows = np.ascontiguousarray(X[start : start + step], float)
            row_starts = np.arange(0, rows.size, rows.shape[1])[:, None]
            nodes = np.broadcast_to(self.roots, (len(rows), len(self.roots)))
            for _ in range(self.depth):
                nodes = self.left.take(nodes) + (
                    rows.take(row_starts + self.column.take(nodes)) >= self.cut.take(nodes)
                )
            total[start : start + step] = self.value.take(nodes).sum(axis=1)
        return total + self.intercept

    def circuits(self) -> Circuits:
        raise QsiftError("circuits: this model is XGBoost alone, which has no circuit.")

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


@dataclass(frozen=True, eq=False)
class MixedScorer:
    """A weighted sum of two scores. The trees read the first ``tree_columns`` columns, and the circuit the rest."""

    quantum: KernelScorer
    trees: TreeScorer
    tree_columns: int
    quantum_weight: float
    tree_weight: float
    intercept: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        quantum, trees = self.quantum.scores(X[:, self.tree_columns :]), self.trees.scores(X[:, : self.tree_columns])
        return self.quantum_weight * quantum + self.tree_weight * trees + self.intercept

    def circuits(self) -> Circuits:
        return self.quantum.circuits()

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"quantum": self.quantum.to_state(), "trees": self.trees.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        quantum, trees = KernelScorer.from_state(state["quantum"]), TreeScorer.from_state(state["trees"])
        return cls(
            quantum, trees, *(state[key] for key in ("tree_columns", "quantum_weight", "tree_weight", "intercept"))
        )


def _single(X: np.ndarray) -> np.ndarray:
    """XGBoost compares values in single precision."""
    return np.clip(X, -_LARGEST, _LARGEST).astype(np.float32)
