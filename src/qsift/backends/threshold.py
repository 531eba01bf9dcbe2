"""A threshold for a device's scores.

Noise shifts and shrinks scores, so the exact model's threshold would flag everything or nothing. Rows whose exact
score is the threshold are therefore run along with the others: their mean is where the boundary lies on the device.
"""

import numpy as np

from qsift.circuits.programs import DeviceProgram
from qsift.streams import Stream

#: These place a boundary row to within a billionth of the distance between its two rows.
_BISECTIONS = 30


def boundary_inputs(program: DeviceProgram, inputs: np.ndarray, threshold: float, count: int, seed: int) -> np.ndarray:
    """Return inputs whose exact score is the threshold, each between a row below it and a row above.

    The model's landmarks stand in for a side that has no rows. If no input at all lies on that side, the model's
    decisions are all the same, and nothing is returned.
    """
    rng = Stream.BOUNDARY_ROWS.of(seed)
    above, landmarks_above = program.exact(inputs) > threshold, program.exact(program.landmarks) > threshold
    ends = []
    for side in (False, True):
        pool = inputs[above == side] if (above == side).any() else program.landmarks[landmarks_above == side]
        if not len(pool):
            return inputs[:0]
        ends.append(pool[rng.integers(len(pool), size=count)])
    low, high = ends
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        over = program.exact(middle)[:, None] > threshold
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    return low


def device_threshold(boundary: np.ndarray, scores: np.ndarray, exact_flags: int) -> float:
    """Return the mean of the boundary rows' scores, raised until no more than ``exact_flags`` of ``scores`` exceed it.

    Shot noise also spreads scores, which pushes normal rows over the boundary. ``exact_flags`` is how many of the same
    rows the exact model flags, so noise costs recall and does not flood the user, and without noise nothing moves.
    """
    unflagged = np.sort(scores)[: len(scores) - exact_flags]
    limit = float(unflagged[-1] if len(unflagged) else np.nextafter(scores.min(), -np.inf))
    return max(float(boundary.mean()), limit) if len(boundary) else limit
