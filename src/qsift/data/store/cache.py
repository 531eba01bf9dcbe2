"""Give jobs their dataset: DVC's output while it is fresh, else a build in the user's cache."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from qsift.config.dataset import DatasetConfig
from qsift.data.dataset import Dataset
from qsift.data.store.processed import FORMAT, key_of, read_processed, write_processed
from qsift.data.store.sources import file_hash, files_in, find_source, remember_hash, source_hash, stamp
from qsift.errors import QsiftError
from qsift.files import PROJECT_ROOT, cache_dir

#: Settings that do not shape the processed file. The source counts by its bytes, not by its place.
_ELSEWHERE = {"name": True, "path": True, "sample": True, "download": True}
_SPLIT_ONLY = {"method", "validation", "test", "seed", "train_rows", "validation_from", "test_from", "gap"}
#: Hashing a file above this size takes long enough that its limits are checked first.
_LARGE_BYTES = 1 << 29


def input_paths(config: DatasetConfig, source: Path) -> list[Path]:
    """Return the source, and the file of classes if images have one."""
    separate = config.kind == "images" and config.label and config.label.lower().endswith(".npy")
    return [source, Path(str(config.label)).expanduser()] if separate else [source]


def _source_hashes(config: DatasetConfig, source: Path) -> list[str]:
    if config.kind == "table" and source.stat().st_size > _LARGE_BYTES:
        from qsift.data.tables.read import open_within_limits

        open_within_limits(source, config.read, "dataset.read.")
    return [source_hash(path) for path in input_paths(config, source)]


def _key(config: DatasetConfig, sources: list[str]) -> str:
    """Hash everything that the processed bytes depend on."""
    settings = config.model_dump(mode="json", exclude={**_ELSEWHERE, "split": _SPLIT_ONLY})
    return hashlib.sha256(json.dumps([FORMAT, settings, sources], sort_keys=True).encode()).hexdigest()


def _stamps(config: DatasetConfig, source: Path) -> list[tuple[int, ...]]:
    return [stamp(file.stat()) for path in input_paths(config, source) for file in files_in(path)]


def _build(config: DatasetConfig, source: Path) -> Dataset:
    if config.kind == "table":
        from qsift.data.tables.build import build_table

        dataset = build_table(config, source)
    else:
        from qsift.data.images.build import build_images

        dataset = build_images(config, source)
    summary = {
        "rows": len(dataset.features),
        "features": dataset.features.shape[1],
        "positive": dataset.positive,
        "positive_rows": None if dataset.labels is None else int(dataset.labels.sum()),
        "prevalence": None if dataset.labels is None else dataset.prevalence or float(dataset.labels.mean()),
        "notes": list(dataset.notes),
    }
    return replace(dataset, report=summary | dataset.report)


def _open(path: Path, key: str) -> Dataset | None:
    """Read a processed file if it was built for ``key``, with the md5 of the very bytes that were read."""
    if key_of(path) != key:
        return None
    before = stamp(path.stat())
    digest = file_hash(path, "md5")
    with pa.OSFile(str(path)) as file:
        content = file.read_buffer()
    if stamp(path.stat()) != before:
        return None
    try:
        return replace(read_processed(content), path=path.absolute(), digest=digest)
    except (OSError, pa.ArrowException):
        return None


def _from_dvc(name: str, key: str) -> Dataset | None:
    """Use ``data/processed/NAME.arrow`` if it is for this key, and is what ``dvc.lock`` recorded."""
    for root in dict.fromkeys([Path.cwd(), PROJECT_ROOT]):
        lock = root / "dvc.lock"
        dataset = _open(root / "data" / "processed" / f"{name}.arrow", key) if lock.is_file() else None
        if dataset and f"md5: {dataset.digest}".encode() in lock.read_bytes():
            return dataset
    return None


def _from_cache(config: DatasetConfig, source: Path, key: str, stamps: list[tuple[int, ...]]) -> Dataset:
    """Each file is named by its md5, so a damaged one shows. Other code never shares a folder with this."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    folder = cache_dir("datasets") / hashlib.sha256(key.encode() + code).hexdigest()[:32]
    with FileLock(folder.with_suffix(".lock")):
        for path in folder.glob("*.arrow"):
            if (dataset := _open(path, key)) and dataset.digest == path.stem:
                return dataset
        shutil.rmtree(folder, ignore_errors=True)  # with whatever a killed build left
        write_processed(_build(config, source), key, folder / "new.arrow")
        pa.default_memory_pool().release_unused()
        dataset = _open(folder / "new.arrow", key)
        if dataset is None or _stamps(config, source) != stamps:
            shutil.rmtree(folder)
            raise QsiftError(f"dataset.path: {source} changed while it was read. Run again once it is complete.")
        path = dataset.path.rename(folder / f"{dataset.digest}.arrow")
        remember_hash(path.stat(), "md5", dataset.digest)
        return replace(dataset, path=path)


def load_dataset(config: DatasetConfig) -> Dataset:
    """Return the dataset for these settings and the source's present bytes. DVC's outputs are only read."""
    try:
        source = find_source(config)
        stamps = _stamps(config, source)
        hashes = _source_hashes(config, source)
        key = _key(config, hashes)
        dataset = _from_dvc(config.name, key) or _from_cache(config, source, key, stamps)
    except OSError as error:
        place = error.filename or "the cache"
        raise QsiftError(
            f"dataset: cannot use {place} ({error.strerror or error}). Check the path, its permissions and "
            "the free space; QSIFT_CACHE moves the cache."
        ) from None
    remote = config.download.url if config.download and not (config.path or config.sample) else None
    return replace(dataset, name=config.name, source=remote or str(source.absolute()), source_hash=hashes[0])
