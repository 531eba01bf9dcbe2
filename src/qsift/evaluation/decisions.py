"""What a model's decisions catch and cost on labelled rows, and whether its probabilities come true."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import betaincinv

from qsift.config.decision import CostConfig
from qsift.curves import Flags, Floats
from qsift.data.names import quote
from qsift.evaluation.figures import QUANTUM, new_figure, save
from qsift.evaluation.outcome import Outcome
from qsift.models.probability import class_weights

#: Each point of the reliability plot stands for an equal part of the expected positives, and about this many or more.
_MOST_POINTS, _POSITIVES_A_POINT = 10, 10


def report_value(
    outcome: Outcome, scores: Floats, labels: Flags, prevalence: float | None, amounts: Floats | None, cost: CostConfig
) -> None:
    """Add the share of the positives' amount that is caught, and the cost. ``amounts`` are of the positives alone."""
    flagged, weights, lines = scores > outcome.model.threshold, class_weights(labels, prevalence), []
    caught = flagged[labels]
    if amounts is not None and amounts.sum() > 0:
        share = outcome.metrics["test_value_caught"] = float(amounts[caught].sum() / amounts.sum())
        lines.append(f"catches {share:.1%} of the positive rows' {quote(cost.amount)}")
    if cost.alert is not None:
        losses = weights[labels] * (cost.miss + (0 if amounts is None else amounts)) / len(labels)
        spent = cost.alert * np.average(flagged, weights=weights) + losses[~caught].sum()
        outcome.metrics["test_cost_per_row"] = float(spent)
        lines.append(f"alerts and misses cost {spent:,.4g} a row, against {losses.sum():,.4g} with no alerts at all")
    if lines:
        outcome.summary["Value"] = "\n".join(lines)


def report_probability(outcome: Outcome, scores: Floats, labels: Flags, prevalence: float | None, folder: Path) -> None:
    """Compare the model's probabilities, if it gives any, with the labels."""
    if outcome.model.calibration is None:
        return
    probabilities, weights = outcome.model.calibration.probabilities(scores), class_weights(labels, prevalence)
    mean, rate, brier_score = (
        float(np.average(values, weights=weights)) for values in (probabilities, labels, (probabilities - labels) ** 2)
    )
    outcome.metrics |= {"test_mean_probability": mean, "test_positive_rate": rate, "test_brier_score": brier_score}
    outcome.summary["Probability"] = f"{mean:.2%} on average, and {rate:.2%} of the rows are positive"
    save(reliability_figure(probabilities, labels, weights), folder / "reliability.png")


def reliability_figure(probabilities: Floats, labels: Flags, weights: Floats) -> Figure:
    """Draw the share of positives against the mean probability, for bins of rows, with Jeffreys' intervals."""
    order = np.argsort(probabilities)
    ordered, count = probabilities[order], int(np.clip(labels.sum() // _POSITIVES_A_POINT, 2, _MOST_POINTS))
    expected = np.cumsum(ordered * weights[order])
    edges = np.unique(ordered[np.searchsorted(expected, expected[-1] * np.arange(1, count) / count)])
    bins = np.searchsorted(edges, probabilities, "right")
    rows, positives = np.bincount(bins), np.bincount(bins, labels)
    filled = rows > 0
    given = np.bincount(bins, probabilities * weights)[filled] / np.bincount(bins, weights)[filled]
    rows, positives = rows[filled], positives[filled]
    ends = betaincinv(positives + 0.5, rows - positives + 0.5, [[0.025], [0.975]])
    shares = np.vstack([positives / rows, ends])
    odds_factor = weights[labels][0] / weights[~labels][0]
    found, low, high = shares * odds_factor / (shares * odds_factor + 1 - shares)

    figure = new_figure(5.6, 5)
    axes = figure.subplots()
    least = max(min(given.min(), low.min(), 0.1) / 1.5, 1e-6)
    axes.plot([least, 1], [least, 1], ":", color="#999999", label="A perfect match")
    axes.vlines(given, low, high, color=QUANTUM, alpha=0.5, label="95% interval")
    axes.plot(given, np.maximum(found, least), "o", color=QUANTUM, label="Rows of similar probability")
    axes.set(xscale="log", yscale="log", xlim=(least, 1.1), ylim=(least, 1.1), title="Reliability of the probability")
    axes.set(xlabel="Mean probability", ylabel="Share of the rows that are positive")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, fontsize="small")
    return figure
