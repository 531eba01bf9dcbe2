"""Find a dataset's source on disk, downloading it if need be, and tell when its bytes change."""

import hashlib
import logging
import os
import time
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from qsift.config.dataset import DatasetConfig, Download
from qsift.errors import QsiftError, did_you_mean
from qsift.files import PROJECT_ROOT, atomic_path, cache_dir

#: A file's stamp is trusted only once it is this old: coarse clocks give two quick writes the same one.
_SETTLED_SECONDS = 2.0
_MEMO_BYTES = 1 << 24


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """What changes whenever a file is written or replaced."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _memo(status: os.stat_result, algorithm: str) -> Path | None:
    name = "-".join(map(str, (algorithm, *stamp(status))))
    return cache_dir("hashes") / name if status.st_size > _MEMO_BYTES else None


def remember_hash(status: os.stat_result, algorithm: str, value: str) -> None:
    if memo := _memo(status, algorithm):
        with atomic_path(memo) as scratch:
            scratch.write_text(value)


def file_hash(path: Path, algorithm: str) -> str:
    """Hash a file. A large one is hashed again only when its stamp has changed, as git and DVC do it."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        memo = _memo(status, algorithm)
        if memo and memo.exists() and (known := memo.read_text()):
            return known
        settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
        found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
    if settled:
        remember_hash(status, algorithm, found)
    return found


def files_in(source: Path) -> list[Path]:
    return sorted(path for path in source.rglob("*") if path.is_file()) if source.is_dir() else [source]


def source_hash(source: Path) -> str:
    """Hash a file's bytes, or the names and bytes of a folder's files."""
    if not source.is_dir():
        return file_hash(source, "sha256")
    entries = [(path.relative_to(source).as_posix(), file_hash(path, "sha256")) for path in files_in(source)]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


def _why_it_failed(error: OSError | ValueError) -> str:
    if not isinstance(error, OSError):
        return "its SHA-256 is not the expected one"
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP status {response.status_code}"
    return error.strerror or "the connection failed"


def download(remote: Download) -> Path:
    """Return the file from the cache, fetching it first unless it is there and whole."""
    folder = cache_dir("downloads") / remote.sha256[:16]
    target = folder / (Path(urlsplit(remote.url).path).name or "data")
    with FileLock(folder.with_suffix(".lock")):
        if target.exists() and file_hash(target, "sha256") == remote.sha256:
            return target
        import pooch

        for leftover in folder.glob("*"):  # of a download that was killed
            leftover.unlink()
        pooch.get_logger().setLevel(logging.WARNING)
        fetch = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 18)
        try:
            pooch.retrieve(remote.url, f"sha256:{remote.sha256}", target.name, folder, downloader=fetch)
        except (OSError, ValueError) as error:
            raise QsiftError(
                f"cannot download {remote.url} ({_why_it_failed(error)}). Try again, or set dataset.path to your copy."
            ) from None
    return target


def find_source(config: DatasetConfig) -> Path:
    if config.path is None and config.sample is None and config.download is not None:
        return download(config.download)
    path = config.path.expanduser() if config.path else PROJECT_ROOT / "data" / "raw" / str(config.sample)
    if not path.exists():
        hint = did_you_mean(path.name, [near.name for near in path.parent.glob("*")]) or " Check the path."
        raise QsiftError(f"dataset.path: there is no file {path.absolute()}.{hint}")
    if not (path.is_file() or path.is_dir()):
        raise QsiftError(f"dataset.path: {path} is neither a file nor a folder. Save the data as a file.")
    return path
