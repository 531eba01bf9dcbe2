"""Making XGBoost, alone or mixed with the quantum classifier, the model of a ``select`` run."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qsift.config.jobs import SelectConfig
from qsift.curves import Floats
from qsift.data.dataset import Dataset
from qsift.data.split import Split
from qsift.data.tables.encode import TableEncoder
from qsift.evaluation.comparison import Method
from qsift.kernels.scorer import KernelScorer
from qsift.models.model import Model
from qsift.models.probability import logistic_line
from qsift.models.trees import MixedScorer, TreeScorer
from qsift.selection.kpis import Criteria

#: The baseline that each choice of ``ship`` takes the place of.
METHODS = {"xgboost": "XGBoost", "mixed": "QFIS + XGBoost, stacked"}


def shipped(
    config: SelectConfig, quantum: Model, methods: Mapping[str, Method], dataset: Dataset, split: Split
) -> tuple[Model, Floats, dict[str, Method]]:
    """Return the chosen model, its scores of the validation rows, and the methods with it as the first.

    Its threshold is set by the KPI, as the quantum classifier's was.
    """
    fitted = methods[METHODS["xgboost"]].fitted
    assert fitted is not None and dataset.labels is not None
    encoder, classifier = fitted
    training, validation, test = (dataset.features.iloc[rows] for rows in (split.train, split.validation, split.test))
    labels = dataset.labels[split.validation]
    trees = TreeScorer.from_xgboost(classifier, encoder.transform(training))
    scorer: TreeScorer | MixedScorer = trees
    if config.ship == "mixed":
        assert isinstance(quantum.encoder, TableEncoder) and isinstance(quantum.scorer, KernelScorer)
        both = [
            quantum.scorer.scores(quantum.encoder.transform(validation)),
            trees.scores(encoder.transform(validation)),
        ]
        (quantum_weight, tree_weight), intercept = logistic_line(np.column_stack(both), labels, dataset.prevalence)
        scorer = MixedScorer(quantum.scorer, trees, len(encoder.names), quantum_weight, tree_weight, intercept)
        encoder = encoder.followed_by(quantum.encoder)

    scores = scorer.scores(encoder.transform(validation))
    prevalence = dataset.prevalence or float(dataset.labels[split.train].mean())
    criteria = Criteria(config.selection.kpi, prevalence, config.selection.false_positive_rate)
    model = Model(dataset.for_raw_rows(encoder), scorer, float(criteria.threshold(scores, labels)), quantum.origin)
    (own, own_method), *others = methods.items()
    name, chosen = METHODS[config.ship], Method(scorer.scores(encoder.transform(test)), encoder.names)
    ordered = {name: chosen, own: replace(own_method, classical=False)}
    return model, scores, ordered | {other: method for other, method in others if other != name}
