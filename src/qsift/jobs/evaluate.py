"""The ``evaluate`` job: judge stored models on a new file, with or without labels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.config.jobs import EvaluateConfig
from qsift.curves import has_both_classes
from qsift.data.names import listing, quote
from qsift.data.output import write_chunks
from qsift.data.split import TRAIN, VALIDATION
from qsift.evaluation.comparison import AREAS, Comparison, Method, standing
from qsift.evaluation.decisions import report_probability, report_value
from qsift.evaluation.figures import save
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.periods import period_table, periods_figure, periods_of
from qsift.evaluation.report import report_test
from qsift.jobs.decision import describe_decision, with_decision
from qsift.jobs.labelling import NORMAL, POSITIVE, UNLABELLED
from qsift.jobs.scan import Scan
from qsift.jobs.stream import reading_as
from qsift.models.model import Model
from qsift.monitor import Monitor

_FLATTERED = "The figures flatter it. Evaluate it on newer rows."


def evaluate(
    config: EvaluateConfig, models: Mapping[str, Model], source_hash: str, monitor: Monitor, folder: Path
) -> Outcome:
    """Judge the first of the named models, with the others beside it, and write the job's files into ``folder``."""
    models = {name: with_decision(model, config.decision) for name, model in models.items()}
    own, model = next(iter(models.items()))
    scan = Scan(config, {name: reading_as(each, config.read) for name, each in models.items()})
    scan.run(monitor)

    outcome = Outcome(model, {"rows": int(scan.counts.sum())})
    outcome.summary = {"Evaluated": "\n".join(models), "Data": _describe_data(config, scan, model)}
    if scan.tally.unusable:
        outcome.summary["Not scored"] = f"{scan.tally.unusable:,} of the rows, which are left out; predict names them"
    if overlaps := [line for name, each in models.items() if (line := _overlap(name, each, scan, source_hash))]:
        outcome.summary["Overlap"] = "\n".join(overlaps)
    outcome.summary |= describe_decision(model, config.decision)
    _report_results(outcome, config, models, scan, folder)
    if scan.time:
        _report_periods(outcome, models, scan, folder)
    _report_drift(outcome, own, scan, folder)
    return outcome


def _describe_data(config: EvaluateConfig, scan: Scan, model: Model) -> str:
    counts, line = scan.counts, f"{config.input.name}: {scan.counts.sum():,} rows"
    if counts[UNLABELLED] == counts.sum():
        lacking = model.target.label and not scan.label
        line += f", no labels (no column {quote(model.target.label)}; " if lacking else ", no labels ("
        line += "label= names their column)"
    else:
        line += f", {counts[POSITIVE]:,} positive" + (f" by {quote(scan.label)}" if scan.label else "")
        line += f", {counts[UNLABELLED]:,} without a label" if counts[UNLABELLED] else ""
    lines = [line, *scan.source.notes]
    if len(scan.sample) < counts.sum():
        positives = np.count_nonzero(scan.sample["side"] == POSITIVE)
        lines.append(f"Metrics come from {len(scan.sample):,} random rows, {positives:,} of them positive, reweighted.")
    return "\n".join(lines)


def _overlap(name: str, model: Model, scan: Scan, source_hash: str) -> str | None:
    """Say so if the file holds rows that the model was trained on, or if there is no telling."""
    if model.origin and model.origin.source_hash == source_hash:
        fitted, chosen = (np.count_nonzero(model.origin.parts == part) for part in (TRAIN, VALIDATION))
        return (
            f"WARNING: {name} was trained on this very file: on {fitted:,} of its rows, and validated on {chosen:,}. "
            + _FLATTERED
        )
    if (prints := model.fingerprints) is None:
        return f"Unknown: {name} holds no fingerprints of its training rows."
    if absent := prints.absent_columns(scan.names):
        return f"Unknown: the training rows of {name} cannot be recognised without {listing(absent)}."
    checked, weighted = scan.matches[name]
    if not prints.share_learnt(*checked):
        return None
    share = (weighted[0] / weighted[1] - prints.chance) / (1 - prints.chance)
    return f"WARNING: {name} was trained on about {max(share, 0.001):.1%} of these rows. {_FLATTERED}"


def _report_results(
    outcome: Outcome, config: EvaluateConfig, models: Mapping[str, Model], scan: Scan, folder: Path
) -> None:
    rows, labels, prevalence = scan.sample, None, config.prevalence
    if labelled := scan.counts[NORMAL] + scan.counts[POSITIVE]:
        rows = rows[rows["side"] != UNLABELLED]
        labels, prevalence = (rows["side"] == POSITIVE).to_numpy(), prevalence or scan.counts[POSITIVE] / labelled
    methods = {
        name: Method(rows[str(number)].to_numpy(), model.columns, classical=False)
        for number, (name, model) in enumerate(models.items())
    }
    groups = rows.get("group", rows["row"]).to_numpy()
    comparison = Comparison(rows["row"].to_numpy(), labels, groups, prevalence, methods, config.seed)
    report_test(outcome, comparison, folder)
    if labels is None or not has_both_classes(labels):
        return

    scores, cost = next(iter(methods.values())).scores, config.decision.cost
    amounts = rows["amount"].to_numpy()[labels] if scan.amount else None
    cost = cost.model_copy(update={"amount": scan.amount and scan.amount.name})
    report_value(outcome, scores, labels, prevalence, amounts, cost)
    report_probability(outcome, scores, labels, prevalence, folder)
    if others := outcome.summary.pop("Baselines", None):
        outcome.summary["Other models"] = others
    outcome.summary["Verdict"] = _verdict(outcome, comparison)


def _verdict(outcome: Outcome, comparison: Comparison) -> str:
    """Set the first model against chance, against its own validation rows, and against each other model."""
    table = comparison.table
    lines = [comparison.verdict().removesuffix(" No classical method was compared.")]
    if (points := outcome.model.operating_points) and points.prevalence:
        expected = points.recall[points.place_of(outcome.model.threshold)]
        lines.append(f"Recall is {outcome.metrics['test_recall']:.3f}, and was {expected:.3f} on its validation rows.")
    if "roc_auc_low" in table:
        for name, rival in table.iloc[1:].iterrows():
            for area, title in AREAS.items():
                word, figures = standing(rival, area)
                lines.append(f"{word} {name} in {title}: {figures}.")
    return "\n".join(lines)


def _report_periods(outcome: Outcome, models: Mapping[str, Model], scan: Scan, folder: Path) -> None:
    assert scan.time is not None
    rows = scan.sample
    if not np.isfinite(times := rows["time"].to_numpy()).any():
        return
    periods = periods_of(times, are_days=scan.time.kind == "date")
    scored = {name: (rows[str(number)].to_numpy(), models[name].threshold) for number, name in enumerate(models)}
    table = period_table(periods, rows["side"].to_numpy(), rows["weight"].to_numpy(), scored)
    write_chunks(folder / "periods.csv", [table if len(models) > 1 else table.drop(columns="model")])
    save(periods_figure(table), folder / "periods.png")
    if scan.time.kind == "date":
        first, last = np.floor([np.nanmin(times), np.nanmax(times)]).astype("datetime64[D]")
        outcome.summary["Data"] += f"\n{quote(scan.time.name)} runs from {first} to {last}."


def _report_drift(outcome: Outcome, own: str, scan: Scan, folder: Path) -> None:
    tables = {name: drift.table() for name, drift in scan.drift.items()}
    table = pd.concat(tables, names=["model"]).reset_index(0).sort_values("drifted", ascending=False, kind="stable")
    if len(table):
        write_chunks(folder / "drift.csv", [table if len(tables) > 1 else table.drop(columns="model")])
    rate, expected = scan.drift[own].alert_rates()
    outcome.metrics["alert_rate"] = rate
    if expected is not None:
        drifted = scan.drift[own].drifted_columns()
        outcome.metrics |= {"expected_alert_rate": expected, "drifted_columns": len(drifted)}
        outcome.tags["drifted_columns"] = ", ".join(drifted)
    unknown = "unknown: this model is from an earlier release, and holds no reference."
    said = {name: drift.summary().get("Drift", unknown) for name, drift in scan.drift.items()}
    outcome.summary["Drift"] = "\n".join(f"{name}: {text}" if len(said) > 1 else text for name, text in said.items())
