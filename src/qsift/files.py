"""Where qsift's files live, and how they are written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).resolve().parent

#: The folder that holds ``conf/`` and ``data/raw/``: inside an installed wheel, else the checkout.
PROJECT_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def cache_dir(name: str) -> Path:
    """Return a folder of the user's cache, which ``QSIFT_CACHE`` moves."""
    folder = Path(os.environ.get("QSIFT_CACHE") or user_cache_path("qsift")).resolve() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``target`` only when the block has finished."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".qsift-partial-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)
