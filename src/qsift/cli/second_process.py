"""An object that lives in a second process, so that importing its libraries and running them uses another core."""

import gc
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from qsift.cli.process import prepare_process
from qsift.errors import QsiftError, one_line


class _Proxy:
    """Has the methods of the object at the pipe's other end. Arguments, results and errors are pickled."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._one_at_a_time = threading.Lock()

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._one_at_a_time:
            try:
                self._pipe.send((method, arguments))
                result, error = self._pipe.recv()
            except (EOFError, ConnectionError):
                raise OSError("the process that logs the run has died, perhaps for lack of memory") from None
        if error is not None:
            raise error
        return result


@contextmanager
def in_second_process(opener: str) -> Iterator[Any]:
    """Yield at once a proxy of what the context manager ``module:function`` yields in a new process.

    If this block is interrupted, or this process dies, that context manager is interrupted too.
    """
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(opener, theirs))
    process.start()
    theirs.close()
    try:
        yield _Proxy(ours)
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        ours.close()
        process.join()


def _serve(opener: str, pipe: Connection) -> None:
    prepare_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the first one decides.
    with suppress(KeyboardInterrupt), resolve_name(opener)() as served:
        while True:
            try:
                method, arguments = pipe.recv()
                pipe.send(_answer(served, method, arguments))
            except (EOFError, ConnectionError):
                signal.signal(signal.SIGTERM, signal.SIG_IGN)  # It would cut short the ending of the run.
                raise KeyboardInterrupt from None
    gc.freeze()


def _answer(served: Any, method: str, arguments: tuple[Any, ...]) -> tuple[Any, Exception | None]:
    try:
        return getattr(served, method)(*arguments), None
    except QsiftError as error:
        return None, error
    except Exception as error:  # Not every library's errors can be pickled.
        return None, QsiftError(one_line(error), private=[one_line(error).partition(": ")[2]])
