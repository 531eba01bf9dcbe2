"""Fit the encoding that the settings ask for, or let labelled validation rows choose between a table's two.

Prototypes see several kinds of normal row. One centre does better where anomalies are far out in many columns at
once, and normal rows often in a few, as with card fraud. No circuit is trained for the choice: each encoding is
judged by the scores of its best possible unitary.
"""

from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.local import LocalTableEncoding
from qsift.autoencoder.fitting import DEFAULT_PROTOTYPES, Kind, fit_encoding
from qsift.autoencoder.moments import best_unitary_scores, principal_states
from qsift.curves import Curve

if TYPE_CHECKING:
    from qsift.circuits.programs import TrainingDevice

#: With fewer anomalies than this, which encoding ranks them better is mostly chance.
_MIN_ANOMALIES = 10
#: The gain in average precision for which the default, which is the safer on anomalies of new kinds, is given up.
_MIN_GAIN = 0.02
#: With fewer rows than this, prototypes gain from the rows that were held out.
_FEW_ROWS = 6000


@dataclass(frozen=True, eq=False)
class Candidate:
    """An encoding, and the principal states of the training rows under it."""

    encoding: Encoding
    principal: np.ndarray


def most_prototypes(setting: int | str) -> int:
    return DEFAULT_PROTOTYPES if setting == "auto" else int(setting)


def prototypes_on(device: "TrainingDevice | None", setting: int | str) -> int | str:
    """Return the setting of the prototypes, with ``"auto"`` as none where a noisy device will give the scores.

    Prototypes leave nine tenths or more of a normal row's probability in the constant reference, so scores differ by
    hundredths. Exact arithmetic tells those apart. A device's errors put a floor of random outcomes under every row,
    whose shot noise does not shrink with the score, and only an encoding that uses the whole range stands out of it.
    """
    return 0 if setting == "auto" and device and device.noisy else setting


@dataclass(frozen=True)
class EncodingChooser:
    """The estimator's settings of the encoding. ``columns`` is the images' width, where the rows are images."""

    kind: Kind
    prototypes: int | str
    max_contamination: float
    columns: int | None
    rng: np.random.Generator

    def choose(
        self, train: np.ndarray, validation: np.ndarray, anomalous: np.ndarray, pool: Executor
    ) -> tuple[Candidate, dict[str, float]]:
        """Return what to train on. If labels chose it, also each candidate's average precision, by its description."""
        default = self._candidate(train, self.kind, most_prototypes(self.prototypes))
        is_open = self.prototypes == "auto" and isinstance(default.encoding, LocalTableEncoding)
        if not is_open or anomalous.sum() < _MIN_ANOMALIES:
            return default, {}
        other = self._candidate(train, "table", 0)
        precisions = {}
        for candidate in (default, other):
            scores = best_unitary_scores(validation, candidate.encoding, candidate.principal, pool)
            precisions[candidate.encoding.describe()] = Curve.of(anomalous, scores).average_precision
        of_default, of_other = precisions.values()
        return other if of_other >= of_default + _MIN_GAIN else default, precisions

    def with_held_out(self, encoding: Encoding, train: np.ndarray, held_out: np.ndarray) -> Encoding:
        """Return a small table's encoding with the prototypes of all its rows, and any other encoding as it is.

        Those lie closer to new normal rows, so a threshold that was set before errs on the safe side.
        """
        if not isinstance(encoding, LocalTableEncoding) or len(train) + len(held_out) >= _FEW_ROWS:
            return encoding
        whole = self._fit(np.vstack([train, held_out]), "table", most_prototypes(self.prototypes))
        assert isinstance(whole, LocalTableEncoding)
        return replace(whole, reference=encoding.reference)

    def _candidate(self, train: np.ndarray, kind: Kind, prototypes: int) -> Candidate:
        encoding = self._fit(train, kind, prototypes)
        return Candidate(encoding, principal_states(train, encoding))

    def _fit(self, rows: np.ndarray, kind: Kind, prototypes: int) -> Encoding:
        rng = deepcopy(self.rng)  # a chosen encoding is then the same as one that is asked for
        return fit_encoding(
            rows, kind, rng, columns=self.columns, prototypes=prototypes, max_contamination=self.max_contamination
        )
