"""New rows against a model's training rows: each column, the score and the alert rate."""

from threading import Lock

import numpy as np
import pandas as pd

from qsift.curves import Floats
from qsift.data.names import quote
from qsift.data.tables.encode import TableEncoder
from qsift.data.tables.schema import TypedRows
from qsift.models.model import Model
from qsift.models.reference import GAPS, UNSEEN, Profile

#: The population stability index from which credit scoring calls a shift significant.
STABILITY_LIMIT = 0.2
#: Gaps and unseen categories have drifted once their share has risen by this much, and by this factor.
_RISE, _RISE_FACTOR = 0.05, 1.5
#: The alert rate has drifted once it is this many times the expected one, or as many times less.
_ALERT_FACTOR = 2
#: No change counts unless it is this many standard errors, or as unlikely, so that a short file raises no alarm.
_TELLING = 4
#: After the first rows of a file, every so many-th is counted. It is prime, so as not to follow a cycle in the rows.
_ALL_ROWS_UP_TO, _THEN_EVERY = 100_000, 61
_LISTED = 6
SCORE = "(score)"


def sample_step(start: int) -> int:
    """Return the step between the rows that are looked at, in a chunk that starts at this row."""
    return 1 if start < _ALL_ROWS_UP_TO else _THEN_EVERY


class DriftWatch:
    """Counts a file's rows into the bins of a model's reference. Chunks may come from several threads."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, Lock()
        self._profiles = [*model.reference.columns, model.reference.score] if model.reference else []
        self._counts = [np.zeros(len(profile.shares)) for profile in self._profiles]
        self._looked_at = np.zeros(len(self._profiles), int)
        self.rows = self.flagged = 0

    def add_columns(self, start: int, rows: TypedRows) -> None:
        encoder = self._model.encoder
        assert isinstance(encoder, TableEncoder)
        for place in range(len(self._profiles) - 1):
            self._add(place, start, rows.categories.get(place, rows.numbers[:, place]), encoder.categories_of(place))

    def add_scores(self, start: int, scores: Floats) -> None:
        """Count the scores of a chunk's usable rows."""
        if self._profiles:
            self._add(-1, start, scores, None)
        with self._lock:
            self.rows += len(scores)
            self.flagged += int(np.count_nonzero(scores > self._model.threshold))

    def _add(self, place: int, start: int, values: np.ndarray, known: np.ndarray | None) -> None:
        step = sample_step(start)
        counts = self._profiles[place].count(values[::step], known)
        with self._lock:
            self._counts[place] += step * counts
            self._looked_at[place] += counts.sum()

    def table(self) -> pd.DataFrame:
        """Return a row for each column and for the score; none if the model has no reference."""
        names = [*self._model.columns, SCORE] if self._profiles and self.rows else []
        rows = [
            {"column": name} | compare(profile, counts / counts.sum(), looked_at)
            for name, profile, counts, looked_at in zip(
                names, self._profiles, self._counts, self._looked_at, strict=False
            )
        ]
        headings = ["column", "drifted", "psi", "unseen", "expected_unseen", "gaps", "expected_gaps", "finding"]
        return pd.DataFrame(rows, columns=headings).astype({"drifted": bool})

    def drifted_columns(self) -> list[str]:
        columns = self.table().iloc[:-1]
        return columns["column"][columns["drifted"]].tolist()

    def alert_rates(self) -> tuple[float, float | None]:
        """Return the share of the scored rows that is flagged, and that of the validation rows if it is known."""
        points = self._model.operating_points
        expected = float(points.alert_rate[points.place_of(self._model.threshold)]) if points else None
        return self.flagged / max(self.rows, 1), expected

    def summary(self) -> dict[str, str]:
        """Say in words what has drifted. A model without a reference has nothing to say."""
        table, (rate, expected), points = self.table(), self.alert_rates(), self._model.operating_points
        if table.empty or points is None or expected is None:
            return {}
        drifted = table[table["drifted"]]
        lines = [
            f"{'The score' if name == SCORE else quote(name)}: {finding}"
            for name, finding in zip(drifted["column"], drifted["finding"], strict=True)
        ]
        if len(lines) > _LISTED:
            lines[_LISTED:] = [f"and {len(lines) - _LISTED:,} more; `qsift evaluate` lists all in drift.csv"]
        rates = f"{rate:.2%} of the rows are flagged, and {expected:.2%} were expected"
        is_far = not expected / _ALERT_FACTOR <= rate <= expected * _ALERT_FACTOR
        if is_far and _differ(rate, self.rows, expected, points.rows):
            lines.append(f"The alert rate: {rates}")
        if lines:
            return {"Drift": "\n".join(["WARNING: these rows are unlike those that the model learnt from.", *lines])}
        return {"Drift": f"none found in {self.rows:,} rows; {rates}"}


def stability_index(found: Floats, rows: int, expected: Floats, expected_rows: int) -> float:
    """Return the population stability index of two sets of shares. An empty bin counts as half a row."""
    floor = 0.5 / min(rows, expected_rows)
    found, expected = np.maximum(found, floor), np.maximum(expected, floor)
    return float((found - expected) @ np.log(found / expected))


def compare(profile: Profile, shares: Floats, rows: int) -> dict[str, object]:
    """Set the shares of so many new rows against a profile, and return a row of `DriftWatch.table`."""
    # Training rows understate how many categories are new, so the index counts those among the rare ones.
    found, expected = (np.r_[each[:-3], each[-3:-1].sum(), each[GAPS]] for each in (shares, profile.shares))
    index = stability_index(found, rows, expected, profile.rows)
    # By chance, the index is a multiple of a chi-square. This is Laurent and Massart's bound on its tail.
    freedom, tail = len(found) - 1, _TELLING**2 / 2
    by_chance = (freedom + 2 * np.sqrt(freedom * tail) + 2 * tail) * (1 / rows + 1 / profile.rows)
    findings = [f"its distribution has shifted (PSI {index:.2f})"] if index > max(STABILITY_LIMIT, by_chance) else []
    rises = {"have an unseen category": (shares[UNSEEN], profile.unseen), "have a gap": (shares[GAPS], expected[GAPS])}
    for what, (now, before) in rises.items():
        if now > max(before + _RISE, before * _RISE_FACTOR) and _differ(now, rows, before, profile.rows):
            findings.append(f"{now:.0%} of the rows {what}, against {before:.0%}")
    figures = {"psi": index, "gaps": shares[GAPS], "expected_gaps": expected[GAPS]}
    if profile.kind == "category":
        figures |= {"unseen": shares[UNSEEN], "expected_unseen": profile.unseen}
    return {"drifted": bool(findings), "finding": "; ".join(findings), **figures}


def _differ(share: float, rows: int, other: float, other_rows: int) -> bool:
    """Whether two shares differ by more than chance, on Fisher's arcsine scale, which suits small shares too."""
    distance = 2 * abs(np.arcsin(np.sqrt(min(share, 1))) - np.arcsin(np.sqrt(min(other, 1))))
    return bool(distance > _TELLING * np.sqrt(1 / rows + 1 / other_rows))
