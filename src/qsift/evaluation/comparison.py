"""The job's own method beside its rivals on the same rows: areas, paired differences and a verdict."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from qsift.curves import Curve, Flags, Floats
from qsift.data.tables.encode import TableEncoder
from qsift.evaluation.intervals import CHANCE_AUC, FEWEST, Bootstrap, Resampled, difference

AREAS = {"roc_auc": "ROC AUC", "average_precision": "average precision"}


@dataclass(frozen=True)
class Method:
    """One method's scores of the test rows, and the features it used (none means all)."""

    scores: Floats
    features: Sequence[str] = ()
    #: False for a variant of the job's own method, which the verdict does not count as a rival.
    classical: bool = True
    #: For XGBoost, which a run may ship: the encoder of its columns, and the fitted classifier.
    fitted: tuple[TableEncoder, Any] | None = None


@dataclass(frozen=True)
class Comparison:
    """The test rows' positions, labels and groups, and each method's scores of them. The first is the job's own."""

    rows: np.ndarray
    labels: Flags | None
    groups: np.ndarray
    #: None is the share of positives among these rows.
    prevalence: float | None
    methods: Mapping[str, Method]
    seed: int

    @cached_property
    def curves(self) -> dict[str, Curve]:
        assert self.labels is not None
        return {name: Curve.of(self.labels, method.scores, self.prevalence) for name, method in self.methods.items()}

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        assert self.labels is not None
        return Bootstrap(self.labels, self.groups, self.seed)

    @cached_property
    def _resampled(self) -> list[Resampled]:
        return [self._bootstrap.resample(self.methods[name].scores, curve) for name, curve in self.curves.items()]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each method: its areas, and the first method's ``_lead`` over it in each.

        Given enough rows of each class, each of those has an interval from ``_low`` to ``_high``.
        """
        table = pd.DataFrame({area: [getattr(curve, area) for curve in self.curves.values()] for area in AREAS})
        table = table.join((table.iloc[0] - table).add_suffix("_lead"))
        if self._bootstrap.has_enough_rows:
            resampled = self._resampled
            for place, area in enumerate(AREAS):
                table[[f"{area}_low", f"{area}_high"]] = [each.interval[place] for each in resampled]
                leads = [np.zeros(2), *(difference(resampled[0], each)[place] for each in resampled[1:])]
                table[[f"{area}_lead_low", f"{area}_lead_high"]] = leads
        table = table[sorted(table, key=lambda column: ("_lead" in column, not column.startswith("roc_auc")))]
        table["features"] = [", ".join(method.features) or "all" for method in self.methods.values()]
        return table.set_axis(pd.Index(self.methods, name="method"))

    def verdict(self) -> str:
        """Say in plain words whether the first method beats chance, and the best classical one in each area."""
        table, own = self.table, self.table.iloc[0]
        if "roc_auc_low" not in own:
            return f"None: the test rows hold fewer than {FEWEST} separate cases of one class, too few to judge by."
        lines = [self._why_chance_is_possible()] if own["roc_auc_low"] <= CHANCE_AUC else []
        rivals = table.loc[[name for name, method in list(self.methods.items())[1:] if method.classical]]
        if rivals.empty:
            return lines[0] if lines else "Better than chance. No classical method was compared."
        for area, title in AREAS.items():
            name = rivals[area].idxmax()
            word, figures = standing(rivals.loc[name], area)
            lines.append(f"{word} the best classical method in {title}: {name}, {figures}.")
        return "\n".join(lines)

    def _why_chance_is_possible(self) -> str:
        """On few cases, the interval of even a perfect ranking reaches down to chance."""
        if self._resampled[0].beats_chance_on_seen_rows:
            return (
                "Too few cases to be sure: it beats chance on the test rows, but they hold only "
                f"{self._bootstrap.cases:,} separate cases of one class."
            )
        return "No better than chance: the interval of its ROC AUC reaches down to 0.5. Do not rely on it."

    def rival_metrics(self) -> dict[str, float]:
        """Return the other methods' areas under names such as ``baseline_xgboost_roc_auc``."""
        keys = {
            name: "_".join(re.findall(r"[a-z0-9]+", name.lower().replace("'s", ""))) for name in list(self.methods)[1:]
        }
        return {
            f"baseline_{key}_{area}": float(self.table.loc[name, area]) for name, key in keys.items() for area in AREAS
        }


def standing(rival: pd.Series, area: str) -> tuple[str, str]:
    """Given another method's row of `Comparison.table`, say how the first stands to it, and by what lead."""
    lead, low, high = (rival[f"{area}_lead{end}"] for end in ("", "_low", "_high"))
    word = "Ahead of" if low > 0 else "Behind" if high < 0 else "No clear difference from"
    return word, f"{lead:+.3f} ({low:+.3f} to {high:+.3f})"
