"""The figures that a run reports beside its curves."""

from qsift.curves import Flags, kpis_at


def decision_metrics(labels: Flags, flagged: Flags, prevalence: float) -> dict[str, float]:
    """Return the metrics of yes-or-no decisions."""
    recall, false_positive_rate = flagged[labels].mean(), flagged[~labels].mean()
    kpis = kpis_at(recall, false_positive_rate, prevalence) | {"false_positive_rate": false_positive_rate}
    return {key: float(kpis[key]) for key in ("balanced_accuracy", "precision", "recall", "false_positive_rate")}
