"""The projected kernel on simulated and on IBM's devices."""

import numpy as np
import pytest

from qsift import QuantumFeatureSelector
from qsift.backends.aer.simulator import Simulator
from qsift.backends.ibm.search import fit_cost, projected_fit_cost
from qsift.kernels.export import bloch_program
from qsift.kernels.maps.build import build_map

MAP = build_map("zz", 3, 1, "linear", ())
ANGLES = np.pi + np.random.default_rng(0).uniform(-0.6, 0.6, (2, 3))


def test_many_shots_give_the_exact_scores(classifier, manila):
    scorer, rows = classifier(3, kernel="projected", prototypes=True, loss="least_squares")
    program = scorer.device_program(1)
    ideal = Simulator(None, 10**9).read(program, program.inputs(rows)).scores["noisy"]
    assert ideal == pytest.approx(scorer.scores(rows), abs=2e-3)
    noisy = Simulator(manila, 10**9).read(program, program.inputs(rows)).scores
    assert 0 < np.abs(noisy["mitigated"] - ideal).mean() < np.abs(noisy["noisy"] - ideal).mean()


def test_the_estimator_measures_bloch_vectors_in_three_circuits_a_row_and_only_once(attempt, ibm, manila):
    ibm.noisy, program = True, bloch_program(MAP)
    expected = Simulator(manila, 10**9, 2, False).read(program, ANGLES).scores["noisy"]
    for _ in range(2):
        with attempt(shots=4096) as device:
            found = device.read(program, ANGLES, compare=False, remedy="").scores["noisy"]
            saving = fit_cost(device, MAP, 60, 60).seconds / projected_fit_cost(device, MAP, 60, 60).seconds
        assert found == pytest.approx(expected, abs=0.09)
    assert [job.shots for job in ibm.jobs] == [2 * 3 * 4096] and saving > 10


def test_a_noisy_search_finds_a_planted_pair_whatever_its_threads(manila):
    X = np.random.default_rng(0).normal(size=(240, 4))
    arguments = {"kernel": "projected", "start_size": 2, "max_features": 2, "resamples": 0, "folds": 1, "C": 3}
    selector = QuantumFeatureSelector(**arguments, evaluator=Simulator(manila, 1024).search(True), random_state=0)
    one, two = (selector.set_params(n_jobs=jobs).fit(X, X[:, 1] * X[:, 3] > 0).candidates_ for jobs in (1, 2))
    assert selector.selected_.tolist() == [1, 3] and one["roc_auc"].equals(two["roc_auc"])
