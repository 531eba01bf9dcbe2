"""The tables, plots and summary of a sweep."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qsift.data.output import write_chunks
from qsift.evaluation import plots
from qsift.evaluation.figures import OTHERS, QUANTUM, new_figure, plain, save, short
from qsift.evaluation.leaderboard import Setting, Standings, SweepJob, across_seeds, label, leaderboard
from qsift.evaluation.sweep_verdict import NAMES, verdict

#: As many as stay legible in the terminal, and in the UI's artifact pane.
_MOST_LINES, _MOST_CURVES, _MOST_KEYS, _MOST_BASELINES, _MOST_FEATURES = 10, 8, 4, 4, 20
#: Values that span this factor get a logarithmic axis.
_WIDE_SPAN = 10
_MOST_TICKS = 8
_TEST_SCORE = "test_average_precision"
_HEADINGS = {
    "val_average_precision": "val AP",
    "val_roc_auc": "val AUC",
    "val_loss": "val loss",
    "test_average_precision": "test AP",
    "test_roc_auc": "test AUC",
}


def report_sweep(standings: Standings, folder: Path) -> dict[str, str]:
    """Write the tables and plots, and return the rows of the summary."""
    write_chunks(folder / "leaderboard.csv", [leaderboard(standings)])
    if not standings.settings:
        return {}
    write_chunks(folder / "seeds.csv", [across_seeds(standings)])
    _draw(standings, folder)
    summary = {"Leaderboard": _shown(standings)}
    if standings.winner and len(standings.settings) > 1:
        summary["Winner"] = label(standings.winner.choices)
    summary["Verdict"] = verdict(standings)
    if standings.winner and standings.winner.values(_TEST_SCORE).notna().all():
        auc, precision = (_spread(standings.winner.values(metric)) for metric in ("test_roc_auc", _TEST_SCORE))
        seeds = len(standings.winner.jobs)
        summary["Test"] = f"ROC AUC {auc}, average precision {precision}"
        summary["Test"] += f" (mean ± standard deviation over {seeds} seeds)" if seeds > 1 else ""
    return summary


def _shown(standings: Standings) -> str:
    metrics = [standings.merit] if standings.merit else []
    metrics += [metric for metric in (_TEST_SCORE, "test_roc_auc") if metric in standings.jobs[0].metrics]
    rows = [
        setting.choices
        | {"seeds": len(setting.jobs)}
        | {_HEADINGS[metric]: _spread(setting.values(metric)) for metric in metrics}
        for setting in standings.settings[:_MOST_LINES]
    ]
    table = pd.DataFrame(rows, index=range(1, len(rows) + 1)).to_string(index=standings.merit is not None)
    hidden = len(standings.settings) - len(rows)
    return f"{table}\nand {hidden} more in seeds.csv" if hidden else table


def _spread(values: pd.Series) -> str:
    return f"{values.mean():.4f} ± {values.std():.4f}" if len(values) > 1 else f"{values.mean():.4f}"


def _draw(standings: Standings, folder: Path) -> None:
    metrics = [metric for metric in (standings.merit, _TEST_SCORE) if metric and metric in standings.jobs[0].metrics]
    if metrics and len(standings.settings) > 1:
        save(settings_figure(standings, metrics), folder / "settings.png")
    if any(job.features for job in standings.jobs):
        save(features_figure(standings.jobs), folder / "features.png")

    # One seed of each setting, so that the curves are of the same rows. A sweep of seeds alone shows them all.
    jobs = [setting.jobs[0] for setting in standings.settings] if len(standings.settings) > 1 else standings.jobs
    named = {_short_label(job): job for job in jobs[:_MOST_CURVES]}
    order = ", best on validation first" if standings.merit and len(standings.settings) > 1 else ""
    if rocs := {name: job.roc for name, job in named.items() if job.roc is not None}:
        save(plots.roc_figure(rocs, f"ROC on test rows{order}"), folder / "roc.png")
    if lines := {name: job.history for name, job in named.items() if job.history is not None}:
        save(plots.lines_figure(lines, f"Progress of the jobs{order}"), folder / "curves.png")


def _short_label(job: SweepJob) -> str:
    return " ".join(f"{key.split('.', 1)[-1]}={value}" for key, value in job.choices.items())


def settings_figure(standings: Standings, metrics: Sequence[str]) -> Figure:
    """Draw each swept key against each of the metrics, with a point for each setting."""
    keys = list(standings.settings[0].choices)[:_MOST_KEYS]
    figure = new_figure(9.6, 4.8)
    if len(keys) == 1:
        panels = figure.subplots(1, len(metrics), squeeze=False).T
    else:
        panels = figure.subplots(len(metrics), len(keys), squeeze=False, sharex="col", sharey="row")
    for row, metric in zip(panels, metrics, strict=True):
        name = NAMES.get(metric, "test average precision").capitalize()
        row[0].set_ylabel(name if len(keys) == 1 else name.replace(" ", "\n", 1))
        for axes, key in zip(row, keys, strict=True):
            _draw_settings(axes, standings, key, metric)
            if metric == _TEST_SCORE and standings.same_task:
                _draw_baselines(axes, standings.settings[0])
            axes.grid(alpha=0.25)
            if len(keys) > 1:
                axes.label_outer()
    handles, names = panels[-1, 0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, names, loc="outside lower center", ncols=3, fontsize="small", frameon=False)
    several = len(standings.settings[0].jobs) > 1
    figure.suptitle("Mean and standard deviation over seeds" if several else "One seed; test bars are 95% intervals")
    return figure


def _draw_settings(axes: Axes, standings: Standings, key: str, metric: str) -> None:
    values = pd.Series([setting.choices[key] for setting in standings.settings])
    positions = pd.to_numeric(values, errors="coerce")
    if positions.isna().any():
        positions, names = pd.factorize(values, sort=True)
        axes.set_xticks(range(len(names)), [short(name) for name in names], rotation=20, ha="right")
        axes.set_xlim(-0.5, len(names) - 0.5)
    else:
        _scale_numbers(axes, dict(zip(positions, values, strict=True)))
    axes.set_xlabel(plain(key))
    for position, setting in zip(positions, standings.settings, strict=True):
        won = setting is standings.winner
        axes.errorbar(
            position,
            setting.values(metric).mean(),
            _error_bar(setting, metric),
            fmt="D" if won else "o",
            color=QUANTUM if won else "#777777",
            capsize=3,
            zorder=3 if won else 2,
            label="Best on validation" if won else None,
        )


def _scale_numbers(axes: Axes, names: Mapping[float, str]) -> None:
    """Choose the scale, and put the ticks at the swept values if there is room for their names."""
    numbers = np.sort(list(names))
    logarithmic = 0 < _WIDE_SPAN * numbers[0] <= numbers[-1]
    axes.set_xscale("log" if logarithmic else "linear")
    gaps = np.diff(np.log(numbers) if logarithmic else numbers)
    if np.all(gaps * _MOST_TICKS >= gaps.sum()):
        axes.set_xticks(list(names), list(names.values()))
        axes.minorticks_off()


def _error_bar(setting: Setting, metric: str) -> np.ndarray:
    """Return how far a bar reaches down and up. NaN draws none."""
    values = setting.values(metric)
    if len(values) > 1:
        return np.full((2, 1), values.std())
    return np.abs([setting.values(f"{metric}_{end}") - values for end in ("low", "high")])


def _draw_baselines(axes: Axes, setting: Setting) -> None:
    prefix, suffix = "baseline_", "_average_precision"
    keys = [key for key in setting.jobs[0].metrics if key.startswith(prefix) and key.endswith(suffix)]
    means = pd.Series({key: setting.values(key).mean() for key in keys}, dtype=float)
    for (key, mean), colour in zip(means.nlargest(_MOST_BASELINES).items(), OTHERS, strict=False):
        name = key.removeprefix(prefix).removesuffix(suffix).replace("_", " ")
        axes.axhline(mean, color=colour, linestyle="--", linewidth=1.2, label=f"Baseline: {name}")


def features_figure(jobs: Sequence[SweepJob]) -> Figure:
    """Draw how many of the jobs selected each feature."""
    counts = Counter(name for job in jobs for name in job.features)
    names, times = zip(*counts.most_common(_MOST_FEATURES), strict=True)
    figure = new_figure(7.2, 1.2 + 0.18 * len(names))
    axes = figure.subplots()
    axes.barh(range(len(names)), times, color=QUANTUM)
    axes.set_yticks(range(len(names)), [short(name) for name in names])
    axes.set(xlabel=f"Jobs that selected it, of {len(jobs)}", xlim=(0, len(jobs)), ylim=(len(names) - 0.4, -0.6))
    axes.locator_params(axis="x", integer=True)
    hidden = f" (the first {len(names)} of {len(counts)})" if len(counts) > len(names) else ""
    return plots.finish(figure, f"How often each feature was selected{hidden}")
