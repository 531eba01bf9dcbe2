"""The rules for the selector's arguments."""

import math

from qsift.rules import number, one_of, whole
from qsift.selection.kpis import KPIS
from qsift.selection.sampling import UNDERSAMPLING

RULES = {
    "scoring": one_of(KPIS),
    "undersampling": one_of(UNDERSAMPLING),
    **dict.fromkeys(["max_features", "start_size", "beam_width", "reps"], whole(1)),
    **dict.fromkeys(["train_rows", "refit_rows", "validation_rows"], whole(2)),
    **dict.fromkeys(["validation_size", "false_positive_rate"], number(below=1)),
    **dict.fromkeys(["bandwidth", "C"], number().or_else("auto")),
    "folds": whole(1).or_else("auto"),
    "tolerance": number(above=-math.inf),
    "prevalence": number(below=1).or_else(None),
}
