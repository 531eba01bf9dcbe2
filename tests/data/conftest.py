import resource
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import TypeAdapter

from qsift.config.dataset import DatasetConfig, ReadOptions
from qsift.data.chunks import TableChunks
from qsift.data.store.cache import load_dataset
from qsift.files import PROJECT_ROOT

_ADAPTER = TypeAdapter(DatasetConfig)


def _settings(name):
    own = yaml.safe_load((PROJECT_ROOT / "conf" / "dataset" / f"{name}.yaml").read_text())
    return _settings(own.pop("defaults")[0]) | own if "defaults" in own else own


@pytest.fixture(scope="session")
def configure():
    """Return a dataset's config from conf/, with overrides."""

    def configure(group, /, **overrides):
        settings = _settings(group)
        for key, value in overrides.items():
            settings[key] = settings[key] | value if key in ("read", "split") else value
        return _ADAPTER.validate_python(settings)

    return configure


@pytest.fixture
def claims():
    """Sixty made-up insurance claims."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "filed": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 60), "D")).as_unit("us"),
            "amount": rng.normal(800, 2000, 60).round(2),
            "age": rng.integers(18, 50, 60),
            "région": rng.choice(["Zürich", "Genève", "St. Gallen"], 60),
            "Fraud": np.where(np.arange(60) % 4 == 1, "yes", "no"),
        }
    )


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or a DataFrame to a file, and return its path."""

    def save(content, name="claims.csv"):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


@pytest.fixture
def load(configure, save):
    """Load content as ``dataset=table`` does."""
    return lambda content, **overrides: load_dataset(
        configure("table", **{"path": save(content), "label": "Fraud"} | overrides)
    )


@pytest.fixture(scope="session")
def stream():
    """Return a file's chunks, as ``qsift predict`` reads them for a model of these columns."""
    return lambda path, columns=(), **options: list(TableChunks(path, ReadOptions(**options), columns))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("QSIFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def full_disk():
    """Within this context, the system refuses to let any file grow beyond a megabyte."""

    @contextmanager
    def full_disk():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return full_disk
