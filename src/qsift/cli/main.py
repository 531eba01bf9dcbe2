"""The ``qsift`` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from qsift.cli.arguments import Request, parse
from qsift.errors import QsiftError, one_line


def program() -> int:
    """Run the process's own command line, sparing it the collector's sweeps over the libraries' many objects."""
    gc.set_threshold(20_000, 1000)
    status = main(sys.argv[1:])
    gc.freeze()
    return status


def main(words: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        _dispatch(parse(words))
    except KeyboardInterrupt:
        print("qsift: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("QSIFT_DEBUG"):
            raise
        expected = isinstance(error, QsiftError | OSError)
        print(
            f"qsift: {one_line(error)}" + ("" if expected else " (QSIFT_DEBUG=1 shows where)"),
            file=sys.stderr,
        )
        return 1
    return 0


def _interrupt(number: int, frame: FrameType | None) -> None:
    # On Ctrl-C, `mlflow run` sends SIGTERM too, which must not cut short the ending of the run.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


def _dispatch(request: Request) -> None:
    from qsift.cli import commands
    from qsift.cli.cache import cache_limit, trim_cache
    from qsift.cli.terminal import hush_libraries

    hush_libraries()
    limit = cache_limit()
    commands.run(request)
    trim_cache(limit)
