"""A second process, in which work that holds the GIL, such as importing and drawing, can use another core."""

import gc
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

import cloudpickle

from qsift.cli.process import prepare_process
from qsift.cli.terminal import hush_libraries
from qsift.errors import QsiftError, one_line


class _SecondProcess(Executor):
    """Runs calls one at a time, in order. Functions, arguments, results and errors are pickled."""

    def __init__(self, pipe: Connection, thread: Executor) -> None:
        self._pipe, self._thread = pipe, thread

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        called = function.name if isinstance(function, _Method) else function
        return self._thread.submit(self._exchange, (called, arguments, named))

    def _exchange(self, call: tuple[Any, ...]) -> Any:
        try:
            self._pipe.send_bytes(cloudpickle.dumps(call))  # A figure may hold a lambda.
            result, error = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise OSError("the process that logs the run has died, perhaps for lack of memory") from None
        if error is not None:
            raise error
        return result


@dataclass(frozen=True)
class _Method:
    """A method of the object in the second process. Calling it waits for the result; submitting it does not."""

    process: _SecondProcess
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return self.process.submit(self, *arguments).result()


class _Proxy:
    def __init__(self, process: _SecondProcess) -> None:
        self._process = process

    def __getattr__(self, name: str) -> _Method:
        return _Method(self._process, name)


@contextmanager
def second_process(opener: str) -> Iterator[tuple[Executor, Any]]:
    """Yield at once a new process, and a proxy of what the context manager ``module:function`` yields there.

    When this block ends, or this process dies, that context manager is interrupted.
    """
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(opener, theirs))
    process.start()
    theirs.close()
    thread = ThreadPoolExecutor(1)
    try:
        executor = _SecondProcess(ours, thread)
        yield executor, _Proxy(executor)
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        thread.shutdown(cancel_futures=True)
        ours.close()
        process.join()


def _serve(opener: str, pipe: Connection) -> None:
    prepare_process()
    hush_libraries()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the first one decides.
    with suppress(KeyboardInterrupt), resolve_name(opener)() as served:
        with suppress(EOFError, ConnectionError):
            while True:
                pipe.send(_answer(served, *pipe.recv()))
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # It would cut short the ending of a run.
        raise KeyboardInterrupt
    gc.freeze()  # Nothing is worth collecting on the way out.


def _answer(served: Any, called: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, Any]:
    """Return a call's result and its error."""
    function = getattr(served, called) if isinstance(called, str) else called
    try:
        return function(*arguments, **named), None
    except QsiftError as error:
        return None, error
    except Exception as error:  # Not every library's errors can be pickled.
        message = one_line(error)
        return None, QsiftError(message, private=[message.partition(": ")[2]])
