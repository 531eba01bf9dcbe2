import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from qsift.evaluation import selection_plots
from qsift.evaluation.circuit_plot import circuit_figure
from qsift.evaluation.selection_baselines import baseline_scores


def comparer(select, X, y, train, validation, **arguments):
    held_out = {"X_val": X[train:validation], "y_val": y[train:validation], "may_be_missing": list(X)}
    selector = select(X[:train], y[:train], held_out, max_features=3, **arguments)
    rows = {"X": X[:train], "y": y[:train], **held_out}
    return lambda test: baseline_scores(selector, rows, test, selector.score_rows(test), seed=0)


def test_every_baseline_learns_the_signal_and_none_learns_from_test_rows(select, planted):
    X, y = planted
    compare = comparer(select, X, y, 350, 450, exclude=["a"])
    baselines = compare(X[450:])
    assert len(baselines) == 11
    for name, method in baselines.items():
        assert roc_auc_score(y[450:], method.scores) > (0.55 if name == "Logistic regression" else 0.8), name
        assert method.features == (tuple("beg") if "features" in name or "search" in name else tuple("bcdefgh")), name
        assert method.classical == (not name.startswith(("Quantum", "QFIS"))), name
    wild = X[450:].copy()
    wild.iloc[10:] = np.where(np.arange(8) % 2, 1e300, np.nan)
    for name, method in compare(wild).items():
        np.testing.assert_allclose(method.scores[:10], baselines[name].scores[:10], atol=1e-7, err_msg=name)


def test_no_rival_collapses_on_a_rare_class_that_overlaps_the_other(select):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(5000, 3)), columns=list("abc")), rng.random(5000) < 0.04
    X[y] += 0.7  # The best possible ROC AUC is 0.80.
    for name, method in comparer(select, X, y, 1500, 2000)(X[2000:]).items():
        assert roc_auc_score(y[2000:], method.scores) > (0.7 if "SVM" in name or "kernel" in name else 0.6), name


@pytest.mark.parametrize(
    "arguments",
    [{"beam_width": 2, "resamples": 2}, {"include": [1], "max_features": 1}, {"feature_map": "pauli", "start_size": 1}],
)
def test_plots_show_names_as_typed_beside_their_ids(select, arguments):
    selector = select(**arguments)
    names = [rf"$\nope{{{column}}}$" for column in range(8)]
    first = selector.steps_["features"][0][0]
    figures = [
        getattr(selection_plots, f"{name}_figure")(selector, range(10, 18), names)
        for name in ("steps", "importance", "pairs")
    ]
    for figure in figures:
        assert any(
            rf"\$\nope{{{first}}}\$ ({10 + first})" in tick.get_text() for tick in figure.axes[0].get_yticklabels()
        )
    drawing = selection_plots.circuit_drawing(selector.scorer_, [names[column] for column in selector.selected_])
    figures.append(circuit_figure(*drawing))
    for figure in figures:
        figure.savefig(io.BytesIO(), format="raw", dpi=30)
