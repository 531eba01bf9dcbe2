"""What scores candidates in the process that has the GPU, and checks its results against the processor's."""

import os
import time
from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np

from qsift.errors import QsiftError, one_line
from qsift.kernels.solvers import gpu_smo
from qsift.selection.batched import COMPLEX_BYTES, COPIES, BatchedCandidates, batch_memory, to_numpy
from qsift.selection.evaluators import CompiledEvaluator
from qsift.selection.problem import Fold, Problem

#: Sets of each size that the processor scores too.
_CHECKED_SETS = 8
#: How far their decision values, which aim at -1 and 1, may differ in the root mean square. Two hinge fits stop at
#: different places near the optimum. Single rows are no guide: far from the training rows, sound fits differ far more.
_SCORE_TOLERANCES = {"least_squares": 0.003, "hinge": 0.02}
#: How far the KPIs of the same decision values may differ.
_KPI_TOLERANCE = 1e-6
#: A matrix that is large enough for tensor cores, and a value that TensorFloat-32 would round to 1.
_PROBE_SIDE, _PROBE_VALUE = 256, 1 + 2**-16
#: One process has one card, whose memory a batch may fill.
_card = Lock()


class HingeCandidates(BatchedCandidates):
    """Candidates that are support vector classifiers. Only CuPy can fit them."""

    def fit(self, states: Any, fold: Fold) -> tuple[Any, Any]:
        return gpu_smo.fit_hinge(states, self.problem.bound(fold), self.xp)

    def fit_bytes(self, amplitudes: int, fold: Fold) -> int:
        rows, holds_states = len(fold.train), gpu_smo.holds_states(amplitudes, self.problem.bound(fold))
        overlaps = 0 if holds_states else rows**2
        return 2 * COMPLEX_BYTES * (overlaps + COPIES * rows * amplitudes)  # They may be in double precision.


class GpuEvaluator:
    """It takes the card on its first call, in whichever process that is, and checks each set size once."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._candidates: BatchedCandidates | None = None
        self._checked: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return GpuEvaluator, (self.problem,)

    def __call__(self, sets: np.ndarray) -> np.ndarray:
        return self._on_card(self._checked_kpis, sets)

    def seconds(self, sets: np.ndarray) -> np.ndarray:
        """Return the time that one set takes in a batch of these, as an array, which any executor can hand back."""
        return self._on_card(_seconds_a_set, sets)

    def _on_card(self, work: Callable[[BatchedCandidates, np.ndarray], np.ndarray], sets: np.ndarray) -> np.ndarray:
        """Do the work, in smaller batches from now on if memory runs out, as when another program takes some."""
        with _card:
            while True:
                try:
                    return work(self._opened(), sets)
                except MemoryError as error:
                    if self._candidates is None or self._candidates.batch_size(sets.shape[1]) == 1:
                        raise QsiftError(
                            f"compute: the GPU has too little free memory for one set of {sets.shape[1]} features "
                            f"({one_line(error)}). Lower selection.max_features, train_rows or validation_rows, or "
                            "use compute=cpu."
                        ) from None
                    self._candidates.memory //= 2

    def _opened(self) -> BatchedCandidates:
        if self._candidates is None:
            xp, free = open_gpu()
            kind = HingeCandidates if self.problem.loss == "hinge" else BatchedCandidates
            self._candidates = kind(self.problem, xp, batch_memory(free))
        return self._candidates

    def _checked_kpis(self, candidates: BatchedCandidates, sets: np.ndarray) -> np.ndarray:
        size = sets.shape[1]
        if size not in self._checked:
            _check(candidates, _spaced(sets, min(_CHECKED_SETS, candidates.batch_size(size))))
            self._checked.add(size)
        return candidates.kpis(sets)


def _seconds_a_set(candidates: BatchedCandidates, sets: np.ndarray) -> np.ndarray:
    batch = _spaced(sets, candidates.batch_size(sets.shape[1]))
    candidates.kpis(batch)  # Compilation and the first allocations are not timed.
    started = time.perf_counter()
    candidates.kpis(batch)
    return np.array((time.perf_counter() - started) / len(batch))


def _spaced(sets: np.ndarray, most: int) -> np.ndarray:
    return sets[np.linspace(0, len(sets) - 1, min(most, len(sets)), dtype=int)]


def _check(candidates: BatchedCandidates, sets: np.ndarray) -> None:
    """Stop unless the card's decision values in the first fold, and its KPIs of them, are the processor's."""
    problem, on_card = candidates.problem, candidates.scores(0, sets)
    scores, kpis = to_numpy(on_card), to_numpy(candidates.table(0, on_card))
    expected_scores = CompiledEvaluator(problem).decide_all(0, sets)
    expected_kpis = problem.criteria.table(*np.hsplit(scores, [problem.folds[0].positives]))
    score_gap, kpi_gap = _gap(scores, expected_scores), _gap(kpis, expected_kpis)
    if not (score_gap <= _SCORE_TOLERANCES[problem.loss] and kpi_gap <= _KPI_TOLERANCE):
        raise QsiftError(
            f"compute: on {len(sets)} sets of {sets.shape[1]} features, the GPU's decision values differ from the "
            f"processor's by {score_gap:.2g} and its KPIs by {kpi_gap:.2g}, so the search stops. Check the driver "
            "and CuPy, lower selection.C, or use compute=cpu."
        )


def _gap(found: np.ndarray, expected: np.ndarray) -> float:
    """Return the root mean square difference, leaving out the fits that failed on the processor."""
    differences = (found - expected)[~np.isnan(expected)]
    return float(np.sqrt(np.mean(differences**2))) if differences.size else 0.0


def _products_are_precise(xp: Any) -> bool:
    """Say whether matrix products keep all of single precision. `_check` would not always notice a loss so small."""
    matrix = xp.full((_PROBE_SIDE, _PROBE_SIDE), _PROBE_VALUE, dtype=xp.float32)
    return bool(xp.all(matrix @ xp.eye(_PROBE_SIDE, dtype=xp.float32) == matrix))


def open_gpu() -> tuple[Any, int]:
    """Return CuPy, and the bytes that it can use on its card."""
    os.environ["CUPY_TF32"] = "0"  # Read on import. TensorFloat-32 products keep three digits, not seven.
    try:
        import cupy
    except ImportError:
        raise QsiftError(
            "compute: a GPU needs CuPy. Install qsift's extra `gpu` (CUDA 13), or cupy-cuda12x for CUDA 12, "
            "or use compute=cpu."
        ) from None
    try:
        free = cupy.cuda.runtime.memGetInfo()[0]
        is_precise = _products_are_precise(cupy)  # This also loads CUDA's compiler and cuBLAS.
    except (RuntimeError, ImportError, OSError, MemoryError) as error:
        raise QsiftError(
            f"compute: CuPy finds no usable NVIDIA GPU ({one_line(error)}). Check nvidia-smi and that the CUDA "
            "Toolkit is installed, or use compute=cpu."
        ) from None
    if not is_precise:
        raise QsiftError(
            "compute: the GPU's matrix products are not in true single precision. Unset CUPY_TF32 and "
            "NVIDIA_TF32_OVERRIDE before Python starts, or use compute=cpu."
        )
    return cupy, free + cupy.get_default_memory_pool().free_bytes()
