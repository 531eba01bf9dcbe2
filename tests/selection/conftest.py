import numpy as np
import pandas as pd
import pytest

from qsift import QuantumFeatureSelector


@pytest.fixture(scope="session")
def planted():
    """Eight columns, of which b and e decide the label together, though neither says anything alone, and g helps."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 8)), columns=list("abcdefgh"))
    return X, (X["b"] * X["e"] + 0.4 * X["g"] + rng.normal(0, 0.1, 600) > 0.3).to_numpy()


@pytest.fixture(scope="session")
def select(planted):
    """Fit a quick selector, on the planted table unless given another."""

    def fit(X=planted[0], y=planted[1], fit=None, **arguments):
        defaults = {"max_features": 4, "bandwidth": 1.0, "C": 3.0, "folds": 1, "train_rows": 200, "random_state": 0}
        defaults["resamples"] = 0
        return QuantumFeatureSelector(**defaults | arguments).fit(X, y, **fit or {})

    return fit
