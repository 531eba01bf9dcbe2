"""Where qsift's files live, and how they are written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path, user_state_path

_PACKAGE = Path(__file__).resolve().parent

#: The folder that holds ``conf/`` and ``data/raw/``: inside an installed wheel, else the checkout.
PROJECT_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def cache_root() -> Path:
    """Return where the user's cache is, whether or not it exists. It holds only what can be made again."""
    return Path(os.environ.get("QSIFT_CACHE") or user_cache_path("qsift")).resolve()


def cache_dir(name: str) -> Path:
    """Return a folder of the user's cache, which ``QSIFT_CACHE`` moves."""
    return _writable(cache_root() / name, "QSIFT_CACHE")


def state_dir(name: str) -> Path:
    """Return a folder for what cannot be made again, which ``QSIFT_STATE`` moves."""
    root = Path(os.environ.get("QSIFT_STATE") or user_state_path("qsift")).resolve()
    return _writable(root / name, "QSIFT_STATE")


def _writable(folder: Path, variable: str) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        reason = None if os.access(folder, os.W_OK) else "Permission denied"
    except OSError as error:
        reason = error.strerror
    if reason:
        raise OSError(f"cannot write to {folder} ({reason}). Set {variable} to a folder that you can write to.")
    return folder


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``target`` only when the block has finished."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".qsift-partial-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)
