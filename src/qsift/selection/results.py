"""What a search recorded, read piece by piece so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from qsift.config.selection import KPIS
from qsift.files import atomic_path
from qsift.selection.candidates import Candidates
from qsift.selection.journal import KpiRecords

#: KPIs that agree to this many decimals are tied.
_TIE_DIGITS = 9


@dataclass(frozen=True, eq=False)
class Stage:
    """The candidates of one size. ``rescored`` overrides the records for the leaders, by candidate number."""

    candidates: Candidates
    records: KpiRecords
    rescored: dict[int, np.ndarray] = field(default_factory=dict)

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield candidate numbers and their KPIs."""
        for start, recorded, _ in self.records.chunks():
            kpis = recorded.astype(float)
            for number, row in self.rescored.items():
                if start <= number < start + len(kpis):
                    kpis[number - start] = row
            yield np.arange(start, start + len(kpis)), kpis

    def leaders(self, kpi: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers and KPIs of the best converged candidates, best first."""
        numbers, kpis = np.empty(0, int), np.empty((0, len(KPIS)))
        column = KPIS.index(kpi)
        for more, rows in self.chunks():
            if len(numbers) == count:  # Of millions of candidates, few are worth sorting.
                contends = rows[:, column] >= kpis[-1, column] - 10.0**-_TIE_DIGITS
                more, rows = more[contends], rows[contends]
            numbers, kpis = best_first(np.concatenate([numbers, more]), np.vstack([kpis, rows]), kpi)
            numbers, kpis = numbers[:count], kpis[:count]
        return numbers, kpis

    def unconverged(self) -> int:
        return sum(int(np.isnan(kpis[:, 0]).sum()) for _, kpis in self.chunks())

    def importances(self, kpi: str, features: int) -> np.ndarray:
        """Return the mean KPI of the sets with each feature, less that of the sets without it, else 0."""
        sums, counts, total, scored = np.zeros(features), np.zeros(features), 0.0, 0
        for sets, values in self._converged(kpi):
            sums += np.bincount(sets.ravel(), np.repeat(values, sets.shape[1]), features)
            counts += np.bincount(sets.ravel(), minlength=features)
            total, scored = total + values.sum(), scored + len(values)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where((counts > 0) & (counts < scored), sums / counts - (total - sums) / (scored - counts), 0)

    def pair_scores(self, kpi: str, features: np.ndarray) -> np.ndarray:
        """Return, for each two of these features, the best KPI of a set that holds both, or NaN."""
        best = np.full((len(features) + 1,) * 2, np.nan)
        for sets, values in self._converged(kpi):
            places = pd.Index(features).get_indexer(sets.ravel()).reshape(sets.shape)
            for j, k in zip(*np.triu_indices(sets.shape[1], 1), strict=True):
                np.fmax.at(best, (places[:, j], places[:, k]), values)  # Other features land in row -1.
        return np.fmax(best, best.T)[:-1, :-1]

    def _converged(self, kpi: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for numbers, kpis in self.chunks():
            values = kpis[:, KPIS.index(kpi)]
            yield self.candidates[numbers[~np.isnan(values)]], values[~np.isnan(values)]


def best_first(numbers: np.ndarray, kpis: np.ndarray, kpi: str) -> tuple[np.ndarray, np.ndarray]:
    """Sort converged candidates by the KPI. Ties go to the higher ROC AUC, then to the earlier columns."""
    keys = -np.round(kpis[:, [KPIS.index("roc_auc"), KPIS.index(kpi)]], _TIE_DIGITS)
    order = np.lexsort((numbers, *keys.T))
    order = order[~np.isnan(keys[order, 1])]
    return numbers[order], kpis[order]


def _columns(stage: Stage, numbers: np.ndarray, kpis: np.ndarray, size: int) -> dict[str, np.ndarray]:
    return {
        "size": np.full(len(numbers), size),
        **dict(zip(KPIS, kpis.T, strict=True)),
        "converged": ~np.isnan(kpis[:, 0]),
        "rescored": np.isin(numbers, list(stage.rescored)),
    }


def candidate_frame(stages: Sequence[Stage], names: Sequence[str]) -> pd.DataFrame:
    """Return every candidate, by size and then in lexicographic order."""
    parts, labels = [], np.array(names, object)
    for stage in stages:
        for numbers, kpis in stage.chunks():
            sets = stage.candidates[numbers]
            first = {"features": list(map(tuple, sets.tolist())), "names": list(map(tuple, labels[sets]))}
            parts.append(pd.DataFrame(first | _columns(stage, numbers, kpis, sets.shape[1])))
    return pd.concat(parts, ignore_index=True)


def write_parquet(stages: Sequence[Stage], path: Path, ids: Sequence[int], names: Sequence[str]) -> None:
    """Write every candidate, with the list columns ``ids`` and ``names``."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def tables() -> Iterator[pa.Table]:
        for stage in stages:
            for numbers, kpis in stage.chunks():
                sets = stage.candidates[numbers]
                offsets = np.arange(0, sets.size + 1, sets.shape[1], dtype=np.int32)
                lists = {
                    name: pa.ListArray.from_arrays(offsets, pa.array(values).take(sets.ravel()))
                    for name, values in (("ids", list(ids)), ("names", [str(name) for name in names]))
                }
                yield pa.table(lists | _columns(stage, numbers, kpis, sets.shape[1]))

    pieces = tables()
    first = next(pieces)
    with atomic_path(path) as scratch, pq.ParquetWriter(scratch, first.schema) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)
