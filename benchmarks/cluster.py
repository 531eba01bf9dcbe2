"""Time the 69-feature search on two one-core Dask workers beside two threads, and the scheduler's cost per batch.

python benchmarks/cluster.py phishing.csv.gz
"""

import sys
import time
from operator import itemgetter

import numpy as np
import pandas as pd

from qsift import QuantumFeatureSelector
from qsift.config.selection import KPIS
from qsift.selection.cluster import Cluster, open_cluster


def search(path: str, features: int, **where: object) -> tuple[float, pd.DataFrame]:
    table = pd.read_csv(path).sample(1500, random_state=0)
    labels = table.pop("status") == "phishing"
    table = table.loc[:, table[:1000].nunique() > 1].iloc[:, :features]
    settings = {"max_features": 3, "shortlist": None, "bandwidth": 1.0, "C": 1.0, "folds": 1, "resamples": 0}
    selector = QuantumFeatureSelector(**settings, random_state=0, **where)
    started = time.perf_counter()
    selector.fit(table[:1000], labels[:1000], X_val=table[1000:], y_val=labels[1000:])
    return time.perf_counter() - started, selector.candidates_


def nothing(sets: np.ndarray) -> np.ndarray:
    return np.zeros((len(sets), len(KPIS)))


if __name__ == "__main__":
    search(sys.argv[1], 10, n_jobs=2)
    threads, expected = min((search(sys.argv[1], 69, n_jobs=2) for _ in range(2)), key=itemgetter(0))
    with open_cluster(workers=2) as cluster:
        search(sys.argv[1], 20, executor=cluster)  # the workers load their compiled code
        workers, found = min((search(sys.argv[1], 69, executor=cluster) for _ in range(2)), key=itemgetter(0))
        pd.testing.assert_frame_equal(found, expected, check_exact=True)

        started = time.process_time()  # a local cluster's scheduler runs in the driver's process
        count = sum(1 for _ in cluster.map(nothing, ((tag, np.zeros((500, 3), int)) for tag in range(2000))))
        cost = (time.process_time() - started) / count
    print(f"{len(found):,} candidates: threads {threads:.1f} s, Dask {workers:.1f} s, ratio {workers / threads:.2f}")
    print(f"Scheduler and driver: {cost * 1000:.2f} ms of CPU a batch of {Cluster.batch_seconds} s,")
    print(f"so one core should feed about {Cluster.batch_seconds / cost:.0f} worker threads")
