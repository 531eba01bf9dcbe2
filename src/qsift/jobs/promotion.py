"""Whether a new model is better than the one that holds an alias, on rows that neither was fitted on."""

from typing import NamedTuple

import numpy as np

from qsift.config.jobs import RunConfig
from qsift.curves import Flags, has_both_classes
from qsift.data.dataset import Dataset
from qsift.data.split import TRAIN
from qsift.data.tables.problems import first_problem, refuse_if_many
from qsift.errors import QsiftError, for_the_record
from qsift.evaluation.comparison import Comparison, Method
from qsift.evaluation.outcome import Outcome
from qsift.jobs.origin import parts_at
from qsift.jobs.source import file_positions, with_columns
from qsift.models.model import Model

#: Where more new rows than this match by chance, fingerprints do not tell training rows from others.
_MOST_CHANCE = 0.5


class Ruling(NamedTuple):
    is_better: bool
    #: The grounds, in words that hold no value of the data.
    reason: str


def challenge(champion: Model, outcome: Outcome, config: RunConfig, dataset: Dataset) -> Ruling:
    """Score the champion on the validation rows of the run that gave ``outcome``, and compare average precision."""
    assert outcome.split is not None
    rows = outcome.split.validation
    if dataset.labels is None or not has_both_classes(dataset.labels[rows]):
        return Ruling(False, "this run has no labelled validation rows to compare the two on")
    try:
        table = with_columns(champion.columns, config.dataset, dataset).iloc[rows]
        encoded, problems = champion.encode(table)
        if problems:
            refuse_if_many(len(problems), len(rows), first_problem(problems, None))
    except QsiftError as error:
        return Ruling(False, f"it cannot score this run's validation rows ({for_the_record(error).rstrip('.')})")

    learnt = _learnt_rows(champion, outcome, config, dataset)
    fair = np.ones(len(rows), bool) if learnt is None else ~learnt
    fair[list(problems)] = False
    labels = dataset.labels[rows][fair]
    if not has_both_classes(labels):
        return Ruling(
            False,
            f"it learnt from, or cannot score, {np.count_nonzero(~fair):,} of this run's {len(rows):,} validation "
            "rows, and the others lack a class. Split by time, so that the validation rows are the newest",
        )
    own = outcome.model.scorer.scores(outcome.model.encode(dataset.features.iloc[rows[fair]])[0])
    methods = {"new": Method(own), "champion": Method(champion.scorer.scores(encoded[fair]))}
    groups = outcome.split.groups[rows[fair]]
    figures = Comparison(rows[fair], labels, groups, dataset.prevalence, methods, config.seed).table
    (new, old), lead = figures["average_precision"], figures.loc["champion"]

    reason = f"the new version's average precision is {new:.4f} against {old:.4f}"
    if "average_precision_lead_low" in lead:
        reason += " (a lead of {average_precision_lead_low:+.3f} to {average_precision_lead_high:+.3f})".format(**lead)
    reason += f", on {len(labels):,} validation rows with {labels.sum():,} positives"
    if not fair.all():
        reason += (
            f"\n{np.count_nonzero(~fair):,} more were left out, which the holder may have learnt from or cannot score"
        )
    if learnt is None and new <= old:  # Rows that it learnt from flatter the champion, so a win against it stands.
        reason += "\nThe holder's training rows cannot be recognised here. Any among these may flatter it"
    return Ruling(bool(new > old), reason)


def _learnt_rows(champion: Model, outcome: Outcome, config: RunConfig, dataset: Dataset) -> Flags | None:
    """Mark the validation rows that the champion may have been fitted on; None if there is no telling."""
    assert outcome.split is not None and outcome.model.origin is not None
    rows, own, origin, prints = outcome.split.validation, outcome.model.origin, champion.origin, champion.fingerprints
    if origin and (origin.source_hash, origin.layout) == (own.source_hash, own.layout):
        return parts_at(origin, file_positions(dataset)[rows]) == TRAIN
    if prints is None or prints.chance > _MOST_CHANCE:
        return None
    table = with_columns(prints.schema.names, config.dataset, dataset)
    return None if prints.absent_columns(table.columns) else prints.matches(table.iloc[rows])
