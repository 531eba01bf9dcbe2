"""Scoring a search's candidates on an NVIDIA GPU. Tuning, rescoring and the winner's fit stay on the processor."""

import os
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import Any

import numpy as np

from qsift.errors import QsiftError, one_line
from qsift.rules import MAX_QUBITS
from qsift.selection.batched import BatchedCandidates, to_numpy
from qsift.selection.evaluators import CompiledEvaluator, Evaluator, FoldEvaluator
from qsift.selection.executors import Batch, Executor, ThreadExecutor
from qsift.selection.problem import Problem

#: The share of the card's free memory that a batch may take.
_MEMORY_SHARE = 0.5
#: Sets of each size that the processor scores too.
_CHECKED_SETS = 8
#: How far the two may differ, in decision values, which aim at -1 and 1, and in the KPIs of the same values.
_SCORE_TOLERANCE, _KPI_TOLERANCE = 0.01, 1e-6
#: A batch holds the work that takes one core this long.
_CORE_SECONDS = 30.0
#: One process has one card, whose memory a batch may fill.
_card = Lock()


class GpuExecutor:
    """An `Executor` that uses this machine's GPU or, given a cluster, each worker's."""

    #: The processor's timings say nothing about it.
    is_timed = False

    def __init__(self, cluster: Executor | None = None) -> None:
        if cluster is None:
            open_gpu()
        self._inner = cluster or ThreadExecutor(1)
        self._sent: GpuEvaluator | None = None
        self.batch_seconds = _CORE_SECONDS

    @property
    def workers(self) -> int:
        return self._inner.workers

    def map(self, evaluator: Evaluator, batches: Iterable[Batch]) -> Iterator[Batch]:
        if isinstance(evaluator, FoldEvaluator):
            check_kernel(evaluator.problem)
        if type(evaluator) is not CompiledEvaluator:
            raise QsiftError("compute: a GPU runs the exact kernel alone. Use backend.search=exact, or compute=cpu.")
        check_loss(evaluator.problem.loss)
        if self._sent is None or self._sent.problem is not evaluator.problem:
            self._sent = GpuEvaluator(evaluator.problem)
        return self._inner.map(self._sent, batches)


class GpuEvaluator:
    """It takes the card on its first call, in whichever process that is, and checks each set size once."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._candidates: BatchedCandidates | None = None
        self._checked: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return GpuEvaluator, (self.problem,)

    def __call__(self, sets: np.ndarray) -> np.ndarray:
        with _card:
            if self._candidates is None:
                xp, free = open_gpu()
                self._candidates = BatchedCandidates(self.problem, xp, int(_MEMORY_SHARE * free))
            if sets.shape[1] not in self._checked:
                count = min(_CHECKED_SETS, self._candidates.batch_size(sets.shape[1]))
                self._check(self._candidates, sets[:: -(-len(sets) // count)])
                self._checked.add(sets.shape[1])
            return self._candidates.kpis(sets)

    def _check(self, candidates: BatchedCandidates, sets: np.ndarray) -> None:
        on_card, positives = candidates.scores(0, sets), self.problem.folds[0].positives
        scores, kpis = to_numpy(on_card), to_numpy(candidates.table(0, on_card))
        score_gap = np.abs(scores - CompiledEvaluator(self.problem).decide_all(0, sets)).max()
        kpi_gap = np.abs(kpis - self.problem.criteria.table(scores[:, :positives], scores[:, positives:])).max()
        if not (score_gap <= _SCORE_TOLERANCE and kpi_gap <= _KPI_TOLERANCE):
            raise QsiftError(
                f"compute: on {len(sets)} sets of {sets.shape[1]} features, the GPU's decision values differ from the "
                f"processor's by {score_gap:.2g} and its KPIs by {kpi_gap:.2g}, so the search stops. Check the driver "
                "and CuPy, lower selection.C, or use compute=cpu."
            )


def check_kernel(problem: Problem) -> None:
    if problem.gamma is not None:
        raise QsiftError("circuit.kernel: a GPU runs the fidelity kernel, not the projected one. Use compute=cpu.")
    if any(each.features != each.qubits for each in problem.maps.values()):
        raise QsiftError("circuit.name: a GPU runs maps with one feature on each qubit. Use compute=cpu.")
    if max(problem.maps) > MAX_QUBITS:
        raise QsiftError(f"selection.max_features: a GPU takes {MAX_QUBITS} at most. Lower it, or use compute=cpu.")


def check_loss(loss: str) -> None:
    if loss not in ("auto", "least_squares"):
        raise QsiftError(
            f"selection.loss: a GPU ranks by least squares, not by {loss}. Use selection.loss=auto, or compute=cpu."
        )


def open_gpu() -> tuple[Any, int]:
    """Return CuPy, and the bytes that are free on its card."""
    os.environ["CUPY_TF32"] = "0"  # Read on import. TensorFloat-32 products keep three digits, not seven.
    try:
        import cupy
    except ImportError:
        raise QsiftError(
            "compute: a GPU needs CuPy. Install qsift's extra `gpu` (CUDA 13), or cupy-cuda12x for CUDA 12, "
            "or use compute=cpu."
        ) from None
    try:
        return cupy, cupy.cuda.runtime.memGetInfo()[0]
    except RuntimeError as error:
        raise QsiftError(
            f"compute: CuPy finds no usable NVIDIA GPU ({one_line(error)}). Check nvidia-smi, or use compute=cpu."
        ) from None
