"""Results by day, week, month or a longer period."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from qsift.curves import Curve, Floats, has_both_classes
from qsift.evaluation.figures import OTHERS, QUANTUM, new_figure, plain
from qsift.evaluation.metrics import decision_metrics

#: The shortest of these periods that gives no more than `_MOST_PERIODS` is used.
_LENGTHS, _MOST_PERIODS = ("D", "W", "M", "Q", "Y"), 18
#: A column of numbers, whose unit is unknown, is cut into this many equal stretches.
_STRETCHES = 10
_DRAWN = {"alert_rate": "Alert rate", "recall": "Recall", "precision": "Precision", "roc_auc": "ROC AUC"}


def periods_of(times: Floats, *, are_days: bool) -> pd.Categorical:
    """Return each row's period, named after its start. ``times`` are days since 1970 or plain numbers, or NaN."""
    codes, distinct = pd.factorize(np.floor(times) if are_days else np.where(np.isfinite(times), times, np.nan))
    if are_days:
        days = pd.DatetimeIndex(distinct.astype("datetime64[D]"))
        length = next((each for each in _LENGTHS if days.to_period(each).nunique() <= _MOST_PERIODS), _LENGTHS[-1])
        places, starts = pd.factorize(days.to_period(length), sort=True)
        names = [str(period).replace("/", " to ") for period in starts]
    else:
        edges = np.unique(np.linspace(distinct.min(), distinct.max(), _STRETCHES + 1)[:-1])
        places, names = np.searchsorted(edges, distinct, "right") - 1, [f"from {edge:.15g}" for edge in edges]
    return pd.Categorical.from_codes(np.append(places, -1)[codes], names)


def period_table(
    periods: pd.Categorical, sides: np.ndarray, weights: Floats, models: Mapping[str, tuple[Floats, float]]
) -> pd.DataFrame:
    """Return a row for each period and model. A model is given as its scores and its threshold.

    ``sides`` is 1 for a positive row, 0 for a normal one and -1 without a label. A row stands for ``weights`` rows.
    """
    table = []
    for code, period in enumerate(periods.categories):
        rows = np.flatnonzero(periods.codes == code)
        if not len(rows):
            continue
        labelled = rows[sides[rows] >= 0]
        labels = sides[labelled] == 1
        for name, (scores, threshold) in models.items():
            figures = {"period": period, "model": name, "rows": round(weights[rows].sum())}
            figures["alert_rate"] = np.average(scores[rows] > threshold, weights=weights[rows])
            if (sides >= 0).any():
                figures["positives"] = round(weights[labelled] @ labels)
            if has_both_classes(labels):
                curve = Curve.of(labels, scores[labelled], np.average(labels, weights=weights[labelled]))
                decisions = decision_metrics(labels, scores[labelled] > threshold, curve.prevalence)
                figures |= {key: decisions[key] for key in ("recall", "precision")}
                figures |= {"roc_auc": curve.roc_auc, "average_precision": curve.average_precision}
            table.append(figures)
    return pd.DataFrame(table)


def periods_figure(table: pd.DataFrame) -> Figure:
    """Draw each model's main figures over the periods of `period_table`."""
    drawn = {key: title for key, title in _DRAWN.items() if key in table}
    figure = new_figure(8.4, 2 + 1.3 * len(drawn))
    panels = np.atleast_1d(figure.subplots(len(drawn), sharex=True))
    colours = [QUANTUM, *OTHERS]
    for axes, (key, title) in zip(panels, drawn.items(), strict=True):
        for number, (name, rows) in enumerate(table.groupby("model", sort=False)):
            axes.plot(rows[key].to_numpy(), "o-", color=colours[number % len(colours)], label=plain(name))
        axes.set_ylabel(title)
        axes.set_ylim((min(0.5, table[key].min()), 1.02) if key == "roc_auc" else (0, 1.15 * table[key].max() or 1))
        axes.grid(alpha=0.25)
    names = table["period"].unique()
    panels[-1].set_xticks(range(len(names)), [name.partition(" to ")[0] for name in names], rotation=30, ha="right")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle("Results by period")
    return figure
