"""Comparing the jobs of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from qsift.curves import Curve
from qsift.data.output import write_chunks
from qsift.evaluation import plots

#: What ranks jobs, in order, and whether less is better. Test metrics never do.
RANKING = {"val_average_precision": False, "val_roc_auc": False, "val_loss": True}
SHOWN = ("test_average_precision", "test_roc_auc", "fit_seconds")
_MOST_CURVES = 18


@dataclass(frozen=True)
class SweepJob:
    """One job of a sweep. ``choices`` are the overrides that differ between the jobs."""

    choices: dict[str, str]
    run_id: str | None = None
    error: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    history: pd.Series | None = None
    roc: Curve | None = None

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.choices.items())


def leaderboard(entries: Sequence[SweepJob]) -> pd.DataFrame:
    """Return a row for each job, best on validation first and failed jobs last, indexed by job number."""
    table = pd.DataFrame([entry.choices for entry in entries])
    scores = pd.DataFrame([entry.metrics for entry in entries], columns=[*RANKING, *SHOWN], dtype=float)
    table = table.join(scores.dropna(axis="columns", how="all")).assign(
        run_id=[entry.run_id for entry in entries],
        status=["FAILED" if entry.error else "FINISHED" for entry in entries],
        error=[entry.error for entry in entries],
    )
    table = _best_first(table.sort_values("status", ascending=False, kind="stable"))
    table.insert(0, "rank", range(1, len(table) + 1))
    return table


def across_seeds(table: pd.DataFrame, swept: Sequence[str]) -> pd.DataFrame:
    """Return each setting's mean and standard deviation over its seeds, best on validation first."""
    finished = table[table["status"] == "FINISHED"].assign(settings="all")
    groups = finished.groupby([key for key in swept if key != "seed"] or ["settings"], sort=False)
    summary = groups[[key for key in (*RANKING, *SHOWN) if key in table]].agg(["mean", "std"])
    summary.columns = [f"{key}_{statistic}" for key, statistic in summary.columns]
    summary.insert(0, "seeds", groups.size())
    return _best_first(summary.reset_index(), "_mean")


def write_comparison(entries: Sequence[SweepJob], table: pd.DataFrame, seeds: pd.DataFrame, folder: Path) -> None:
    """Write both tables, and the best jobs' curves laid over each other."""
    write_chunks(folder / "leaderboard.csv", [table])
    write_chunks(folder / "seeds.csv", [seeds])
    best = [entries[number] for number in table.index[:_MOST_CURVES]]
    if rocs := {entry.label: entry.roc for entry in best if entry.roc is not None}:
        plots.roc_figure(rocs, "ROC on test rows, best on validation first").savefig(folder / "roc.png")
    if lines := {entry.label: entry.history for entry in best if entry.history is not None}:
        plots.lines_figure(lines, "Progress of each job, best on validation first").savefig(folder / "curves.png")


def _best_first(table: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
    order = {key + suffix: ascending for key, ascending in RANKING.items() if key + suffix in table}
    return table.sort_values(list(order), ascending=list(order.values()), kind="stable") if order else table
