"""What each further job of a sweep costs beyond its fit, with baselines off.

    python benchmarks/sweep_overhead.py train dataset=creditcard

The arguments are a job and its overrides. It is swept over seeds in a fresh store, and the first job, which loads
the libraries and compiles, is left out.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
from mlflow import MlflowClient

JOBS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = f"sqlite:///{folder}/mlflow.db"
        command = [sys.executable, "-m", "qsift", *sys.argv[1:], "-m", f"seed=range({JOBS})", "baselines=false"]
        subprocess.run(command, cwd=folder, env=os.environ | {"MLFLOW_TRACKING_URI": store}, check=True)
        _, *jobs = MlflowClient(store).search_runs(["0"], order_by=["start_time ASC"])
    seconds = np.diff([job.info.end_time for job in jobs]) / 1000
    fits = np.array([job.data.metrics["fit_seconds"] for job in jobs])
    print(f"fit_seconds of each job: {fits.round(2)}")
    print(f"seconds beyond the fit, from the second job on: {(seconds - fits[1:]).round(2)}")


if __name__ == "__main__":
    main()
