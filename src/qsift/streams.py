"""The independent random streams that one seed gives. Changing a number changes the results of stored runs."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    FOLDS = 0
    TRAINING_ROWS = 2
    VALIDATION_ROWS = 3
    TUNING_SETS = 4
    RESAMPLES = 5
    SHOTS = 6
    BOUNDARY_ROWS = 7
    DEVICE_ROWS = 8

    def of(self, seed: int) -> np.random.Generator:
        """Return this stream of a seed, from its start."""
        return np.random.default_rng([seed, self.value])
