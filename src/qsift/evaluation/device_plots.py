"""A device's scores against the exact ones."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from qsift.curves import Curve, Flags, has_both_classes
from qsift.evaluation.figures import OTHERS, QUANTUM, new_figure, plain

_COLOURS = {"exact": "#333333", "noisy": OTHERS[1], "mitigated": QUANTUM}


def device_figure(scores: pd.DataFrame, thresholds: Mapping[str, float], labels: Flags, title: str) -> Figure:
    """Draw the columns ``noisy`` and ``mitigated`` against ``exact``, and the ROC curves if there are labels."""
    ranked = has_both_classes(labels)
    figure = new_figure(9.6 if ranked else 6.4, 4.6)
    rows, *others = figure.subplots(1, 1 + ranked, squeeze=False)[0]
    exact = scores["exact"]
    span = [exact.min(), exact.max()]
    rows.plot(span, span, color=_COLOURS["exact"], linewidth=1, label="Exact")
    rows.axvline(thresholds["exact"], color=_COLOURS["exact"], linestyle="--", linewidth=1, label="Thresholds")
    for name in scores.columns.drop("exact"):
        label = f"{name.capitalize()}: RMS error {np.sqrt(np.mean((scores[name] - exact) ** 2)):.3f}"
        size = float(np.clip(4000 / len(exact), 4, 18))
        rows.scatter(exact, scores[name], size, _COLOURS[name], alpha=0.6, linewidths=0, label=label)
        rows.axhline(thresholds[name], color=_COLOURS[name], linestyle="--", linewidth=1)
    rows.set(xlabel="Exact score", ylabel="Score on the device")
    for roc in others:
        for name in scores:
            curve = Curve.of(labels, scores[name].to_numpy())
            label = f"{name.capitalize()}: AUC {curve.roc_auc:.4f}"
            style = {"color": _COLOURS[name], "linewidth": 3 if name == "noisy" else 1.4}
            roc.plot(np.r_[0, curve.false_positive_rate], np.r_[0, curve.recall], label=label, **style)
        roc.plot([0, 1], [0, 1], ":", color="#999999", linewidth=1)
        roc.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=(-0.01, 1), ylim=(0, 1.02))
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, fontsize="small", frameon=False)
    figure.suptitle(plain(title))
    return figure
