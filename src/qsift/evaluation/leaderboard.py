"""Ranking the settings of a sweep by their mean validation score over seeds. Test rows play no part."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from qsift.config.seeds import SEEDS
from qsift.curves import Curve

#: What ranks settings, in order, each with the sign that makes more of it better.
RANKING = {"val_average_precision": 1, "val_roc_auc": 1, "val_loss": -1}
SHOWN = ("test_average_precision", "test_roc_auc", "fit_seconds")
#: The settings that say which rows are to be told apart. A better score on other rows may only be an easier task.
_TASK = (
    "dataset.path",
    "dataset.sample",
    "dataset.download",
    "dataset.label",
    "dataset.positive",
    "dataset.negative",
    "dataset.normal",
    "dataset.anomalous",
    "dataset.prevalence",
    "dataset.split.method",
    "dataset.split.validation",
    "dataset.split.test",
    "dataset.split.time_column",
    "dataset.split.group_column",
)
#: The settings that leave the loss its meaning. Fewer trash qubits, say, lower it without detecting any better.
_SAME_LOSS = (*SEEDS, "circuit.name", "circuit.layers", "optimizer.", "decision.", "compute.", "tracking.", "baselines")


@dataclass(frozen=True)
class Validation:
    """A job's validation rows. ``load`` gives their ``row``, ``label``, ``group`` and ``score``."""

    #: Equal for jobs with the same rows, labels and prevalence.
    digest: str
    prevalence: float
    load: Callable[[], pd.DataFrame]


@dataclass(frozen=True)
class SweepJob:
    """One job of a sweep. ``choices`` are the overrides that differ between the jobs."""

    choices: dict[str, str]
    run_id: str | None = None
    error: str | None = None
    #: The ``val_`` metrics are those of the job's backend, and absent if it measured none.
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    validation: Validation | None = None
    history: pd.Series | None = None
    roc: Curve | None = None
    features: Sequence[str] = ()

    @property
    def seed(self) -> tuple[str, ...]:
        return tuple(self.choices[key] for key in SEEDS if key in self.choices)


@dataclass(frozen=True)
class Setting:
    """The finished jobs that differ in their seed alone."""

    choices: dict[str, str]
    jobs: list[SweepJob]

    def values(self, metric: str) -> pd.Series:
        """Return a metric for each seed."""
        return pd.Series([job.metrics.get(metric) for job in self.jobs], dtype=float)


@dataclass(frozen=True)
class Standings:
    """The settings, best first by the metric ``merit``. Without one they are as typed, and ``reason`` says why."""

    settings: list[Setting]
    failed: list[SweepJob]
    merit: str | None = None
    reason: str = ""
    same_task: bool = True

    @property
    def jobs(self) -> list[SweepJob]:
        """The finished jobs. A setting's seeds stay in their order, so that the luckiest is not put first."""
        return [job for setting in self.settings for job in setting.jobs]

    @property
    def winner(self) -> Setting | None:
        """The best setting, or the only one."""
        return self.settings[0] if self.merit or len(self.settings) == 1 else None


def label(choices: Mapping[str, str]) -> str:
    """Return choices as they would be typed."""
    return " ".join(f"{key}={value}" for key, value in choices.items())


def without_seeds(choices: Mapping[str, str]) -> dict[str, str]:
    """Return the choices that make a job's setting."""
    return {key: value for key, value in choices.items() if key not in SEEDS}


def rank(jobs: Sequence[SweepJob], varied: Collection[str]) -> Standings:
    """Rank the settings of ``jobs``, whose resolved configurations differ in the dotted keys ``varied``."""
    finished, failed = [job for job in jobs if not job.error], [job for job in jobs if job.error]
    by_label: dict[str, Setting] = {}
    for job in finished:
        choices = without_seeds(job.choices)
        by_label.setdefault(label(choices), Setting(choices, [])).jobs.append(job)
    settings = list(by_label.values())
    if not settings:
        return Standings([], failed, reason="no job finished")

    task_keys = sorted(key for key in varied if key.startswith(_TASK))
    if task_keys and not _share_validation_rows(finished):
        reason = f"{task_keys[0]} changes the rows that are judged, so a higher score may only mean an easier task"
        return Standings(settings, failed, reason=reason, same_task=False)
    merits = [metric for metric in RANKING if all(metric in job.metrics for job in finished)]
    if not merits:
        reason = "not every job has validation scores from its backend, and test rows never choose"
        return Standings(settings, failed, reason=reason)
    loss_keys = sorted(key for key in varied if not key.startswith(_SAME_LOSS))
    if merits == ["val_loss"] and loss_keys:
        reason = f"without labelled anomalies there is only the loss, and {loss_keys[0]} changes what that measures"
        return Standings(settings, failed, reason=reason)

    def standing(setting: Setting) -> list[float]:
        # A setting that failed on a seed may have missed the hard split, so it comes after those that did not.
        return [len(setting.jobs), *(RANKING[metric] * setting.values(metric).mean() for metric in merits)]

    return Standings(sorted(settings, key=standing, reverse=True), failed, merits[0])


def leaderboard(standings: Standings) -> pd.DataFrame:
    """Return a row for each job, with the rank of its setting. Failed jobs come last."""
    jobs = standings.jobs + standings.failed
    ranks = [place for place, setting in enumerate(standings.settings, 1) for _ in setting.jobs if standings.merit]
    scores = pd.DataFrame([job.metrics for job in jobs], columns=[*RANKING, *SHOWN], dtype=float)
    table = pd.DataFrame([job.choices for job in jobs]).join(scores.dropna(axis="columns", how="all"))
    table.insert(0, "rank", pd.Series(ranks, dtype="Int64"))
    return table.assign(
        run_id=[job.run_id for job in jobs],
        status=["FAILED" if job.error else "FINISHED" for job in jobs],
        error=[job.error for job in jobs],
    )


def across_seeds(standings: Standings) -> pd.DataFrame:
    """Return a row for each setting, with each metric's mean and standard deviation over its seeds."""
    rows = []
    for place, setting in enumerate(standings.settings, 1):
        row = {"rank": place if standings.merit else None, **setting.choices, "seeds": len(setting.jobs)}
        for metric in (*RANKING, *SHOWN):
            if (values := setting.values(metric)).notna().any():
                row |= {f"{metric}_mean": values.mean(), f"{metric}_std": values.std()}
        rows.append(row)
    return pd.DataFrame(rows)


def _share_validation_rows(jobs: Sequence[SweepJob]) -> bool:
    """Say whether, seed by seed, all jobs were validated on the same labelled rows."""
    digests = {(job.seed, job.validation and job.validation.digest) for job in jobs}
    return all(job.validation for job in jobs) and len(digests) == len({job.seed for job in jobs})
