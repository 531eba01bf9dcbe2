"""Whether the lead of a sweep's best setting over the runner-up is more than noise.

Two things make noise. Splits and fits vary with the seed, which the spread of the paired differences shows. And the
rows are a sample, which a paired bootstrap shows. More seeds average the second away only as far as their validation
rows differ. So the variance of the mean lead over k seeds is s^2 / k, plus the bootstrap's variance times the share
of rows that two seeds have in common.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from qsift.curves import Curve
from qsift.evaluation.intervals import Bootstrap, Resampled, difference
from qsift.evaluation.leaderboard import RANKING, Standings, SweepJob, Validation, label

NAMES = {
    "val_average_precision": "validation average precision",
    "val_roc_auc": "validation ROC AUC",
    "val_loss": "validation loss",
}
_UPPER_QUANTILE = 0.975
#: The bootstrap's variance hardly changes from seed to seed, so this many give it.
_RESAMPLED_SEEDS = 3
_AVERAGE_PRECISION = 1  # its place among a `Resampled`'s areas

Pair = tuple[SweepJob, SweepJob]


def verdict(standings: Standings) -> str:
    """Say in plain words how far the ranking can be trusted."""
    if len(standings.settings) == 1:
        return "There is one setting, so there is nothing to rank."
    if standings.merit is None:
        return f"Unranked: {standings.reason}."
    best, second = standings.settings[:2]
    rivals = {job.seed: job for job in second.jobs}
    pairs = [(job, rivals[job.seed]) for job in best.jobs if job.seed in rivals]
    runner_up, merit = label(second.choices), standings.merit
    if len(second.jobs) < len(best.jobs) or not pairs:
        return f"The runner-up, {runner_up}, failed on some seeds. Run the same command again to complete it."
    lead, margin = lead_with_margin(pairs, merit)
    if lead == 0:
        return f"Tied with {runner_up} in {NAMES[merit]}."
    compared = f"It leads {runner_up} by {lead:.4f} in {NAMES[merit]}"
    if np.isnan(margin):
        return f"{compared}. That may be noise: add seed=0,1,2 to find out."
    low, high = lead - margin, lead + margin
    if merit != "val_loss":  # two areas cannot be further apart
        low, high = max(low, -1), min(high, 1)
    text = f"{compared} (95% interval {low:+.4f} to {high:+.4f}), which is "
    text += "more than noise." if low > 0 else "within the noise."
    if len(pairs) == 1:
        text += "\nOne seed shows the luck of the rows, but not that of the fit: add seed=0,1,2."
    elif len(pairs) == 2 and low <= 0:
        text += "\nTwo seeds say little about their spread: a third narrows the interval greatly."
    return text


def lead_with_margin(pairs: Sequence[Pair], merit: str) -> tuple[float, float]:
    """Return the first jobs' mean lead, and half the width of its 95% interval, or NaN if nothing shows that."""
    leads = RANKING[merit] * np.array([first.metrics[merit] - second.metrics[merit] for first, second in pairs])
    of_rows, seeds = _variance_of_rows(pairs[:_RESAMPLED_SEEDS]), len(pairs)
    if seeds == 1:
        return leads[0], ndtri(_UPPER_QUANTILE) * np.sqrt(of_rows)
    of_seeds = leads.var(ddof=1) / seeds
    variance = of_seeds + np.nan_to_num(of_rows)
    # Satterthwaite's degrees of freedom: only the seeds' part of the variance is estimated from few values.
    freedom = (seeds - 1) * (variance / of_seeds) ** 2 if of_seeds else np.inf
    return leads.mean(), stdtrit(freedom, _UPPER_QUANTILE) * np.sqrt(variance)


def _variance_of_rows(pairs: Sequence[Pair]) -> float:
    """Return the variance that the sample of rows gives the mean lead, or NaN with too few labelled anomalies."""
    variances, row_sets = [], []
    for first, second in pairs:
        if first.validation is None or second.validation is None:
            return np.nan
        ours, theirs = first.validation.load(), second.validation.load()
        bootstrap, resampled = _resample(ours, first.validation)
        _, rival = _resample(theirs, second.validation)
        if not bootstrap.has_enough_rows:
            return np.nan
        if first.validation.digest == second.validation.digest:
            width = np.ptp(difference(resampled, rival)[_AVERAGE_PRECISION])
        else:
            width = np.hypot(*(np.ptp(each.interval[_AVERAGE_PRECISION]) for each in (resampled, rival)))
        variances.append((width / 2 / ndtri(_UPPER_QUANTILE)) ** 2)
        row_sets.append(ours["row"][ours["label"]])
    shared = [one.isin(other).mean() for one, other in pairwise(row_sets)] or [1]
    return float(np.mean(variances) * np.mean(shared))


def _resample(rows: pd.DataFrame, validation: Validation) -> tuple[Bootstrap, Resampled]:
    """The seed is fixed, so that the same rows get the same resamples."""
    labels, scores = rows["label"].to_numpy(), rows["score"].to_numpy()
    bootstrap = Bootstrap(labels, rows["group"].to_numpy(), seed=0)
    return bootstrap, bootstrap.resample(scores, Curve.of(labels, scores, validation.prevalence))
