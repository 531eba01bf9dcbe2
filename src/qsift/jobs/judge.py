"""The step that both jobs end in: completing a fitted model, and judging it on validation and test rows."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from qsift.backends.interface import Backend, EncodedRows
from qsift.config.jobs import RunConfig, SelectConfig
from qsift.curves import Curve, Floats, has_both_classes
from qsift.data.dataset import Dataset
from qsift.data.split import Split
from qsift.evaluation.comparison import Comparison, Method
from qsift.evaluation.decisions import report_probability, report_value
from qsift.evaluation.outcome import Outcome
from qsift.jobs.decision import dataset_amounts, describe_decision
from qsift.jobs.equip import equipped
from qsift.jobs.ship import shipped
from qsift.jobs.source import file_positions
from qsift.models.storage import MODEL_FOLDER, write_model


@dataclass(frozen=True)
class Evidence:
    """What a fit leaves to be judged: its scores of the validation rows, and each method's of the test rows."""

    dataset: Dataset
    split: Split
    validation_scores: Floats
    methods: Mapping[str, Method]
    encoded: EncodedRows


def judge(outcome: Outcome, evidence: Evidence, backend: Backend, config: RunConfig, folder: Path) -> None:
    """Complete ``outcome``'s model and write it, add the validation and test metrics, and write their artifacts."""
    dataset, split, scores, methods = evidence.dataset, evidence.split, evidence.validation_scores, evidence.methods
    if isinstance(config, SelectConfig) and config.ship != "quantum":
        outcome.model, scores, methods = shipped(config, outcome.model, methods, dataset, split)
        outcome.summary["Shipped"] = f"{next(iter(methods))}. The model and the figures below are that method's."
    if not len(split.validation):
        scores = outcome.model.scorer.scores(evidence.encoded.calibration)
    amounts = dataset_amounts(config.decision, config.dataset, dataset)
    outcome.model, outcome.split = equipped(outcome.model, scores, config, dataset, split, amounts), split
    write_model(outcome.model, folder / MODEL_FOLDER)
    outcome.summary = {"Split": split.describe()} | outcome.summary | describe_decision(outcome.model, config.decision)
    _report_validation(outcome, dataset, split, scores, config.seed)

    labels = None if dataset.labels is None else dataset.labels[split.test]
    rows, groups = file_positions(dataset)[split.test], split.groups[split.test]
    comparison = Comparison(rows, labels, groups, dataset.prevalence, methods, config.seed)
    backend.report_test(outcome, comparison, evidence.encoded, folder)
    outcome.cleanups.append(backend.forget)
    # On a device, test_* are of its scores, which have neither the model's threshold nor its probabilities.
    if labels is not None and has_both_classes(labels) and config.backend.name == "exact":
        own = next(iter(methods.values())).scores
        of_positives = None if amounts is None else amounts.to_numpy()[split.test][labels]
        report_value(outcome, own, labels, dataset.prevalence, of_positives, config.decision.cost)
        report_probability(outcome, own, labels, dataset.prevalence, folder)


def _report_validation(outcome: Outcome, dataset: Dataset, split: Split, scores: Floats, seed: int) -> None:
    if dataset.labels is None or not has_both_classes(labels := dataset.labels[split.validation]):
        return
    curve = Curve.of(labels, scores, dataset.prevalence)
    outcome.metrics |= {"val_roc_auc": curve.roc_auc, "val_average_precision": curve.average_precision}
    # Runs can be ranked against each other only if they have this digest in common.
    identity = f"{dataset.digest} {curve.prevalence}".encode() + split.validation.tobytes() + labels.tobytes()
    outcome.tags["validation_digest"] = hashlib.sha256(identity).hexdigest()[:32]
    own = {"exact": Method(scores)}
    validated = Comparison(split.validation, labels, split.groups[split.validation], dataset.prevalence, own, seed)
    outcome.validation = lambda: validated
