"""How the solvers are compiled, and where the machine code is kept."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

# Compiled functions allocate nothing, so they need no reference counting; that shortens compilation too.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_entries: list[Any] = []


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled functions call."""
    return numba.jit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL."""
    _entries.append(numba.jit(nogil=True, **_OPTIONS)(function))
    return _entries[-1]


@cache
def source_digest() -> str:
    """Identify this package's source. Numba itself notices changes to an entry's own file only."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:16]


@cache
def keep_machine_code() -> None:
    """Keep compiled entries in the user's cache, so that only the first run pays for compilation."""
    from qsift.files import cache_dir

    try:
        folder = cache_dir("numba") / source_digest()
    except OSError:  # A read-only home costs time, not the result.
        return
    settings: Any = numba.config
    users_choice = settings.CACHE_DIR
    settings.CACHE_DIR = users_choice or str(folder)
    try:
        for function in _entries:
            function.enable_caching()
    finally:
        settings.CACHE_DIR = users_choice
