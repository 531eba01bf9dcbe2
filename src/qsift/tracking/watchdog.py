"""Ends a run as KILLED when its process dies with no chance to, as under SIGKILL or out of memory.

The watchdog is a small process that waits on a pipe. Any byte dismisses it; the pipe closing without one
means that its owner is gone.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def watched(uri: str, run_id: str) -> Iterator[None]:
    """Watch over a run for the length of the block."""
    process = subprocess.Popen(
        [sys.executable, "-P", __file__, run_id],
        env=os.environ | {"MLFLOW_TRACKING_URI": uri},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        process.communicate(b".")


if __name__ == "__main__" and not sys.stdin.buffer.read(1):
    from mlflow import MlflowClient

    client = MlflowClient()
    if client.get_run(sys.argv[1]).info.status == "RUNNING":
        client.set_terminated(sys.argv[1], "KILLED")
