"""The only code that imports MLflow: runs, models and the registry."""

import os

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
