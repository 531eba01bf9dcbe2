"""Running batches of candidates, or whole jobs, on Dask's distributed scheduler."""

import os
import queue
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any, TypeVar

import dask
import numpy as np
from distributed import Client, Future, LocalCluster
from distributed.client import ClosedClientError

from qsift import __version__
from qsift.errors import QsiftError
from qsift.kernels.solvers.compiled import source_digest
from qsift.selection.evaluators import Evaluator

Item = TypeVar("Item")
Result = TypeVar("Result")

#: How often the workers are counted during a search, and while there are none yet.
_POLL_SECONDS, _FIRST_POLL_SECONDS = 1.0, 0.1
#: Tasks in flight for each worker thread, so that none waits for the scheduler between two.
_TASKS_A_THREAD = 3
#: Dask's fixed trim threshold makes glibc map every large array afresh, which costs a worker an eighth of its time.
_WORKER_SETTINGS = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


@contextmanager
def open_cluster(address: str | None = None, workers: int | None = None, timeout: float = 30) -> Iterator["Cluster"]:
    """Join the scheduler at ``address``, or start one-core workers that listen on loopback alone."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_WORKER_SETTINGS))
        target = address or stack.enter_context(_local_cluster(workers or dask.system.CPU_COUNT))
        try:
            client = stack.enter_context(Client(target, timeout=timeout, set_as_default=False))
        except (OSError, ValueError) as error:
            raise QsiftError(
                f"compute.address: no Dask scheduler answered at {address} within {timeout:g} s. "
                "Start one with `dask scheduler`, or check the address."
            ) from error
        yield Cluster(client, timeout)


class Cluster:
    """An ``Executor`` over a Dask client. Dask reruns whatever a lost worker held."""

    batch_seconds = 0.25

    def __init__(self, client: Client, timeout: float = 30) -> None:
        self._client, self._timeout = client, timeout
        self._checked: set[str] = set()
        self._sent: tuple[Evaluator, Future] | None = None
        self._last_worker = time.monotonic()
        self.workers = 0
        while not self._look_at_workers():
            time.sleep(_FIRST_POLL_SECONDS)

    def map(self, evaluator: Evaluator, batches: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield ``(tag, evaluator(sets))`` as batches finish, with a few batches in flight for each thread."""
        if self._sent is None or self._sent[0] is not evaluator:
            # A task, unlike scattered data, can be remade when every worker that held it is lost.
            self._sent = evaluator, self._client.submit(_held, [evaluator], pure=False)
        shared = self._sent[1]
        tasks = ((tag, (_evaluate, shared, sets, _build())) for tag, sets in batches)
        for tag, result in self._completed(tasks):
            if isinstance(result, BaseException):
                raise result
            yield tag, result

    def run_each(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | BaseException]:
        """Return ``task(item)`` for each item, or the error that it ended with."""
        results = dict(self._completed((number, (task, item)) for number, item in enumerate(items)))
        return [results[number] for number in range(len(items))]

    def _completed(self, tasks: Iterator[tuple[int, tuple[Any, ...]]]) -> Iterator[tuple[int, Any]]:
        """Run tagged calls, and yield each tag with the call's result or error."""
        running: dict[Future, int] = {}
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        looked = time.monotonic()
        try:
            while True:
                while len(running) < _TASKS_A_THREAD * max(self.workers, 1) and (task := next(tasks, None)):
                    future = self._client.submit(*task[1], pure=False)
                    running[future] = task[0]
                    future.add_done_callback(finished.put)
                if not running:
                    return
                if time.monotonic() - looked > _POLL_SECONDS:
                    self._look_at_workers()
                    looked = time.monotonic()
                try:
                    future = finished.get(timeout=_POLL_SECONDS)
                    result = future.exception(self._timeout) or future.result(self._timeout)
                except queue.Empty:
                    continue
                except TimeoutError:  # its worker died holding the result, and Dask is making it again
                    finished.put(future)
                    continue
                if future.cancelled():
                    raise _scheduler_lost()
                yield running.pop(future), result
        except (OSError, CancelledError, ClosedClientError) as error:
            raise _scheduler_lost() from error
        finally:
            running.clear()  # Dask drops the tasks that no future refers to

    def _look_at_workers(self) -> bool:
        """Count the workers' threads and check the new workers' code. Too long without any is an error."""
        if self._client.status != "running":
            raise _scheduler_lost()
        threads = self._client.nthreads(callback_timeout=self._timeout)
        self.workers = sum(threads.values())
        if new := threads.keys() - self._checked:
            # By name, since a worker without qsift could not unpickle one of its functions.
            found = self._client.run(version, "qsift", workers=list(new), on_error="return")
            for worker, theirs in found.items():
                if theirs != __version__ and not isinstance(theirs, OSError):
                    has = f"qsift {theirs}" if isinstance(theirs, str) else "no qsift"
                    raise QsiftError(
                        f"compute.address: the worker {worker} has {has}. Install qsift {__version__} there."
                    )
            self._checked |= new
        if threads:
            self._last_worker = time.monotonic()
        elif time.monotonic() - self._last_worker > self._timeout:
            raise QsiftError(
                f"compute.address: the cluster has had no workers for {self._timeout:g} s. "
                "Start some with `dask worker ADDRESS`, and run the same command again."
            )
        return bool(threads)


def _local_cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        memory_limit=None,
        silence_logs=0 if os.environ.get("QSIFT_DEBUG") else 100,
    )


def _scheduler_lost() -> QsiftError:
    return QsiftError("compute.address: the scheduler went away. Start it, and run the same command to resume.")


def _build() -> str:
    return f"{__version__} (solver {source_digest()})"


def _held(box: list[Evaluator]) -> Evaluator:
    return box[0]


def _evaluate(evaluator: Evaluator, sets: np.ndarray, driver: str) -> np.ndarray:
    if _build() != driver:
        raise QsiftError(f"compute.address: a worker has qsift {_build()}, not {driver}. Install the same code there.")
    return evaluator(sets)
