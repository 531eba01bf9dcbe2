"""MLflow's UI over the store that qsift writes to."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from qsift.errors import QsiftError


def serve(uri: str, port: int) -> NoReturn:
    """Replace this process with an MLflow server that listens on loopback alone."""
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        raise QsiftError(f"ui: there is no store at {uri}. Run a job here first, or set MLFLOW_TRACKING_URI.")
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # workers that only traces need
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    quiet = ["--uvicorn-opts", "--log-level warning"]
    print(f"Open http://127.0.0.1:{port} in a browser. Ctrl-C stops the server.", flush=True)
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options, *quiet])
