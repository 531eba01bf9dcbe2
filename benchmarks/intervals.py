"""How often the 95% intervals hold the true areas, and their true difference, in simulated test sets.

python benchmarks/intervals.py

Each cell is the share of test sets whose interval holds the truth, and the interval's mean width.
"""

import argparse

import numpy as np

from qsift.curves import Curve
from qsift.evaluation.intervals import Bootstrap, difference

#: Groups of positives, groups of negatives, the prevalence (None is the rows' own), and the mean rows in a group.
SAMPLES = [(8, 200, None, 1), (100, 3000, None, 1), (100, 3000, 0.0017, 1), (30, 300, 0.005, 1), (20, 200, None, 5)]
#: The gap between the classes, each method's own noise, and how many negatives of a test set fool the second alone.
METHODS = {
    "weak": (1, (0, 0.7), 0),
    "strong": (3, (0, 0.7), 0),
    "alike": (3, (0.15, 0.15), 0),
    "one is fooled": (3.5, (0.3, 0.3), 0.5),
}
#: The truth is measured on this many groups of each class.
POPULATION = 400_000


def draw(positives: int, negatives: int, methods: tuple, fooling: float, rng: np.random.Generator) -> tuple:
    gap, noise, _ = methods
    labels = np.arange(positives + negatives) < positives
    scores = gap * labels + rng.normal(size=len(labels)) + rng.normal(0, noise, (len(labels), 2)).T
    scores[1] += 2 * gap * (~labels & (rng.random(len(labels)) < fooling))
    return labels, scores


def measure(sample: tuple, methods: tuple, trials: int) -> list[str]:
    positives, negatives, prevalence, group_rows = sample
    rng, fooling = np.random.default_rng(0), methods[2] / negatives
    labels, scores = draw(POPULATION, POPULATION, methods, fooling, rng)
    curves = [Curve.of(labels, each, prevalence or positives / (positives + negatives)) for each in scores]
    first, second = (np.array([curve.roc_auc, curve.average_precision]) for curve in curves)
    truth, intervals = np.r_[second, first - second], []
    for trial in range(trials):
        labels, scores = draw(positives, negatives, methods, fooling, rng)
        groups = np.repeat(np.arange(len(labels)), rng.geometric(1 / group_rows, len(labels)))
        labels, bootstrap = labels[groups], Bootstrap(labels[groups], groups, trial)
        ours, theirs = (bootstrap.resample(each, Curve.of(labels, each, prevalence)) for each in scores[:, groups])
        intervals.append(np.vstack([theirs.interval, difference(ours, theirs)]))
    low, high = np.transpose(intervals)
    covered = (low <= truth[:, None]) & (truth[:, None] <= high)
    return [f"{share:.0%}, {width:.2f}" for share, width in zip(covered.mean(1), (high - low).mean(1), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    print("| Methods | Positives | Negatives | Prevalence | Group rows | AUC | AP | AUC lead | AP lead |")
    print("|---" * 9 + "|")
    for name, methods in METHODS.items():
        for sample in SAMPLES:
            cells = [name, *(str(value or "own") for value in sample), *measure(sample, methods, trials)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
