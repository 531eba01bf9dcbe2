"""Executors decide where batches of candidates run. This is the seam for clusters."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from typing import Protocol, runtime_checkable

import numpy as np

from qsift.selection.candidates import Space
from qsift.selection.evaluators import Evaluator

#: A tag, with feature sets or with their KPIs.
Batch = tuple[int, np.ndarray]
#: One that runs and one that waits, so that no thread idles between two.
_BATCHES_A_THREAD = 2


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many batches run at once."""

    @property
    def batch_seconds(self) -> float:
        """How long a batch should take, for the cost of handing it out not to matter."""

    def map(self, evaluator: Evaluator, batches: Iterable[Batch]) -> Iterator[Batch]:
        """As a generator, yield ``(tag, evaluator(sets))`` for each ``(tag, sets)``, in any order.

        Draw few batches ahead. A search calls this once for each set size, always with the same evaluator object.
        """


@runtime_checkable
class TimesItself(Protocol):
    """An executor about whose speed this machine's processor says nothing."""

    def costs(self, evaluator: Evaluator, space: Space) -> dict[int, float]:
        """Return the seconds that one worker takes for one candidate of each size, in order of size."""


@dataclass(frozen=True)
class ThreadExecutor:
    """Threads of this process. The solvers release the GIL."""

    workers: int
    batch_seconds: float = 0.05

    def map(self, evaluator: Evaluator, batches: Iterable[Batch]) -> Iterator[Batch]:
        if self.workers == 1:
            yield from ((tag, evaluator(sets)) for tag, sets in batches)
            return
        pool, waiting = ThreadPoolExecutor(self.workers, "qsift"), iter(batches)
        running: dict[Future[np.ndarray], int] = {}
        try:
            while True:
                for tag, sets in islice(waiting, _BATCHES_A_THREAD * self.workers - len(running)):
                    running[pool.submit(evaluator, sets)] = tag
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            pool.shutdown(cancel_futures=True)
