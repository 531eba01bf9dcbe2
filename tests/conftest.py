import os

import pytest
from hypothesis import settings

settings.register_profile("qsift", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("qsift")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests away from the user's cache and tracking store."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("MLFLOW_", "QISKIT_IBM_"))]:
            patch.delenv(name)
        patch.setenv("QSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("DVC_NO_ANALYTICS", "1")
        yield
