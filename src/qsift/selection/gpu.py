"""Scoring a search's candidates on an NVIDIA GPU. Tuning, rescoring and the winner's fit stay on the processor."""

from collections.abc import Iterable, Iterator

import numpy as np

from qsift.errors import QsiftError
from qsift.kernels.solvers.gpu_smo import MOST_ROWS
from qsift.rules import MAX_QUBITS
from qsift.selection import gpu_evaluator
from qsift.selection.candidates import Space
from qsift.selection.evaluators import CompiledEvaluator, Evaluator, FoldEvaluator
from qsift.selection.executors import Batch, Executor, ThreadExecutor
from qsift.selection.gpu_evaluator import GpuEvaluator
from qsift.selection.problem import Problem

#: The most start sets, and sets of each later size, that are timed. A card needs thousands to reach its full speed.
_TIMED_START_SETS, _TIMED_LATER_SETS = 8192, 512


class GpuExecutor:
    """An `Executor` that uses this machine's GPU or, given a cluster, each worker's."""

    batch_seconds = 0.5

    def __init__(self, cluster: Executor | None = None) -> None:
        if cluster is None:
            gpu_evaluator.open_gpu()
        self._inner = cluster or ThreadExecutor(1)
        self._sent: GpuEvaluator | None = None

    @property
    def workers(self) -> int:
        return self._inner.workers

    def map(self, evaluator: Evaluator, batches: Iterable[Batch]) -> Iterator[Batch]:
        return self._inner.map(self._in_place_of(evaluator), batches)

    def costs(self, evaluator: Evaluator, space: Space) -> dict[int, float]:
        """Return the seconds for one candidate of each size, measured on a card."""
        rng, start = np.random.default_rng(0), space.start()
        samples = {start.size: start[rng.integers(len(start), size=min(len(start), _TIMED_START_SETS))]}
        for size, count in zip(space.sizes[1:], space.counts[1:], strict=True):
            samples[size] = space.sample(size, min(count, _TIMED_LATER_SETS), rng)
        seconds = dict(self._inner.map(self._in_place_of(evaluator).seconds, samples.items()))
        return {size: float(seconds[size]) for size in space.sizes}

    def _in_place_of(self, evaluator: Evaluator) -> GpuEvaluator:
        """Return what does the evaluator's work on a card, or refuse work that a card cannot do."""
        if isinstance(evaluator, FoldEvaluator):
            check_kernel(evaluator.problem)
        if type(evaluator) is not CompiledEvaluator:
            raise QsiftError("compute: a GPU runs the exact kernel alone. Use backend.search=exact, or compute=cpu.")
        check_loss(evaluator.problem.loss)
        if self._sent is None or self._sent.problem is not evaluator.problem:
            self._sent = GpuEvaluator(evaluator.problem)
        return self._sent


def check_kernel(problem: Problem) -> None:
    if problem.gamma is not None:
        raise QsiftError("circuit.kernel: a GPU runs the fidelity kernel, not the projected one. Use compute=cpu.")
    if any(each.features != each.qubits for each in problem.maps.values()):
        raise QsiftError("circuit.name: a GPU runs maps with one feature on each qubit. Use compute=cpu.")
    if max(problem.maps) > MAX_QUBITS:
        raise QsiftError(f"selection.max_features: a GPU takes {MAX_QUBITS} at most. Lower it, or use compute=cpu.")
    if problem.loss == "hinge" and any(len(fold.train) > MOST_ROWS for fold in problem.folds):
        raise QsiftError(
            f"selection.train_rows: a GPU fits the hinge loss to {MOST_ROWS:,} at most. Lower it, or use compute=cpu."
        )


def check_loss(loss: str) -> None:
    if loss not in ("auto", "least_squares", "hinge"):
        raise QsiftError(
            f"selection.loss: a GPU ranks by least squares or the hinge loss, not by {loss}. Use selection.loss=auto, "
            "which also ships a logistic winner, or compute=cpu."
        )
