"""The ``qsift`` command."""

import gc
import os
import sys
from collections.abc import Sequence

from qsift.cli.arguments import Request, parse
from qsift.cli.process import prepare_process
from qsift.errors import QsiftError, one_line


def program() -> int:
    """Run the process's own command line."""
    prepare_process()
    status = main(sys.argv[1:], second_process=not os.environ.get("QSIFT_DEBUG"))
    gc.freeze()  # Nothing is worth collecting on the way out.
    return status


def main(words: Sequence[str], *, second_process: bool = False) -> int:
    """Run one command and return its exit status. A ``second_process`` logs and draws while a job works."""
    try:
        _dispatch(parse(words), second_process)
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


def _dispatch(request: Request, second_process: bool) -> None:
    from qsift.cli import commands
    from qsift.cli.cache import cache_limit, trim_cache
    from qsift.cli.terminal import hush_libraries

    hush_libraries()
    limit = cache_limit()
    commands.run(request, second_process)
    trim_cache(limit)
