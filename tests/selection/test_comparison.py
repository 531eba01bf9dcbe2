import io

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, OneClassSVM

from qsift.evaluation import selection_plots
from qsift.evaluation.autoencoder_baselines import _log_kernel_sums
from qsift.evaluation.selection_baselines import _decision_values, baseline_scores


@pytest.fixture(scope="module")
def compare(select, planted):
    X, y = planted
    fit = {"X_val": X[350:450], "y_val": y[350:450], "may_be_missing": list(X)}
    selector = select(X[:350], y[:350], fit, max_features=3, exclude=["a"])
    return lambda test: baseline_scores(
        selector, X[:350], y[:350], X[350:450], y[350:450], test, prevalence=None, seed=0
    )


def test_every_baseline_learns_the_signal_and_none_learns_from_test_rows(compare, planted):
    X, y = planted
    baselines = compare(X[450:])
    assert len(baselines) == 8
    for name, (scores, features) in baselines.items():
        assert roc_auc_score(y[450:], scores) > 0.8, name
        assert features == (tuple("beg") if "features" in name else tuple("bcdefgh")), name
    wild = X[450:].copy()
    wild.iloc[10:] = np.where(np.arange(8) % 2, 1e300, np.nan)
    for name, baseline in compare(wild).items():
        np.testing.assert_allclose(baseline.scores[:10], baselines[name].scores[:10], atol=1e-7, err_msg=name)


def test_the_rbf_baselines_score_as_libsvm_does(planted):
    X, y = planted[0].to_numpy(), planted[1]
    two, one = SVC(gamma=0.3).fit(X[:400], y[:400]), OneClassSVM(gamma=0.3).fit(X[:400])
    np.testing.assert_allclose(_decision_values(two, X), two.decision_function(X), atol=1e-8)
    logs = _log_kernel_sums(np.vstack([X, X[0] + 100, X[0] + 101]), one.support_vectors_, one.dual_coef_[0], 0.3)
    np.testing.assert_allclose(logs[:-2], np.log(one.score_samples(X)), atol=1e-9)
    assert -np.inf < logs[-1] < logs[-2]


@pytest.mark.parametrize(
    "arguments", [{"beam_width": 2}, {"include": [1], "max_features": 1}, {"feature_map": "pauli", "start_size": 1}]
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
    figures.append(selection_plots.circuit_figure(selector.scorer_, [names[column] for column in selector.selected_]))
    for figure in figures:
        figure.savefig(io.BytesIO(), format="raw", dpi=30)
