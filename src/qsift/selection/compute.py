"""From the ``compute`` settings to what runs a search's candidates."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from qsift.config.compute import ComputeConfig, DaskConfig
from qsift.selection.executors import Executor
from qsift.selection.gpu import GpuExecutor, check_loss


@contextmanager
def open_executor(compute: ComputeConfig, loss: str) -> Iterator[Executor | None]:
    """Yield the executor, or None for threads of this process."""
    if compute.gpu:
        check_loss(loss)
    with ExitStack() as stack:
        cluster = None
        if isinstance(compute, DaskConfig):
            from qsift.selection.cluster import open_cluster

            cluster = stack.enter_context(open_cluster(compute.address, compute.workers, compute.timeout))
        yield GpuExecutor(cluster) if compute.gpu else cluster
