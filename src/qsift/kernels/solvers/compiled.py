"""How the solvers are compiled, and where the machine code is kept."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding

# Compiled functions allocate nothing, so they need no reference counting; that shortens compilation too.
_jit = partial(cast(Any, numba.jit), error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
_uncached: list[Any] = []
_lock = threading.Lock()


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled functions call."""
    return _jit(no_cpython_wrapper=True)(function)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL."""
    compiled = _jit(nogil=True)(function)
    _uncached.append(compiled)
    return compiled


@cache
def source_digest() -> str:
    """Identify this package's source. Numba itself notices changes to an entry's own file only."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:16]


@cache
def _processor_digest() -> str:
    """Identify the kind of processor. Two kinds that compile into one folder at once can load each other's code."""
    kind = binding.get_process_triple() + binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()
    return hashlib.sha256(kind.encode()).hexdigest()[:16]


def keep_machine_code() -> None:
    """Keep compiled entries in the user's cache, so that only the first run pays for compilation."""
    from qsift.files import cache_dir

    settings: Any = numba.config
    with _lock:
        users_choice = settings.CACHE_DIR
        while _uncached:
            function = _uncached.pop()
            with suppress(OSError, RuntimeError):  # A read-only home costs time, not the result.
                settings.CACHE_DIR = str(
                    Path(users_choice or cache_dir("numba")) / f"{source_digest()}-{_processor_digest()}"
                )
                function.enable_caching()
            settings.CACHE_DIR = users_choice
