"""The step that both jobs end in: judging a fitted model on validation and test rows."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from qsift.backends.interface import Backend, EncodedRows
from qsift.config.jobs import RunConfig
from qsift.curves import Curve, Floats, has_both_classes
from qsift.data.dataset import Dataset
from qsift.data.split import Split
from qsift.evaluation.comparison import Comparison, Method
from qsift.evaluation.outcome import Outcome


@dataclass(frozen=True)
class Evidence:
    """What a fit leaves to be judged: its scores of the validation rows, and each method's of the test rows."""

    dataset: Dataset
    split: Split
    validation_scores: Floats
    methods: Mapping[str, Method]
    encoded: EncodedRows


def judge(outcome: Outcome, evidence: Evidence, backend: Backend, config: RunConfig | int, folder: Path) -> None:
    """Add the validation and test metrics to ``outcome``, and write their artifacts."""
    seed = config if isinstance(config, int) else config.seed
    dataset, split = evidence.dataset, evidence.split
    outcome.summary = {"Split": split.describe()} | outcome.summary
    if dataset.labels is not None and has_both_classes(labels := dataset.labels[split.validation]):
        curve = Curve.of(labels, evidence.validation_scores, dataset.prevalence)
        outcome.metrics |= {"val_roc_auc": curve.roc_auc, "val_average_precision": curve.average_precision}
        # Runs can be ranked against each other only if they have this digest in common.
        identity = f"{dataset.digest} {curve.prevalence}".encode() + split.validation.tobytes() + labels.tobytes()
        outcome.tags["validation_digest"] = hashlib.sha256(identity).hexdigest()[:32]
        own = {"exact": Method(evidence.validation_scores)}
        validated = Comparison(split.validation, labels, split.groups[split.validation], dataset.prevalence, own, seed)
        outcome.validation = lambda: validated
    test_labels = None if dataset.labels is None else dataset.labels[split.test]
    comparison = Comparison(
        split.test, test_labels, split.groups[split.test], dataset.prevalence, evidence.methods, seed
    )
    backend.report_test(outcome, comparison, evidence.encoded, folder)
    outcome.cleanups.append(backend.forget)
