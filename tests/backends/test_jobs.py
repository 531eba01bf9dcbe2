import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

SMALL = "backend.shots=64 backend.bases=2 backend.rows=6 selection.max_features=2"


def latest(store):
    run = store.search_runs(["0"], max_results=1)[0]
    return run.data, Path(store.download_artifacts(run.info.run_id, ""))


@pytest.fixture(scope="module")
def trained(cli, quick, module_store):
    noisy = "backend=aer backend.device=fake_manila backend.rows=60 circuit.layers=4 detector.false_positive_rate=0.05"
    result = cli(f"{quick['train']} {noisy} register=noisy")
    return result, *latest(module_store)


def test_train_reports_the_devices_scores_beside_the_exact_ones(trained):
    result, data, artifacts = trained
    metrics, table = data.metrics, pd.read_csv(artifacts / "device_comparison.csv", index_col=0)
    scores = pd.read_csv(artifacts / "device_scores.csv")
    assert list(table.index) == ["exact", "noisy", "mitigated"] and (artifacts / "device_comparison.png").exists()
    assert (data.tags["device.name"], data.tags["device.calibrated"][:4]) == ("fake_manila", "2024")
    assert metrics["device_depth"] > metrics["device_two_qubit_gates"] / 2 > 5
    assert metrics["test_roc_auc"] == metrics["mitigated_test_roc_auc"] > 0.85
    assert 0 == table["error"]["exact"] < table["error"]["mitigated"] < table["error"]["noisy"]
    assert "mitigated scores of 60 of 180 test rows" in result.out

    # Noise raises normal rows' scores, and the device's threshold follows them. Its flags are what is reported.
    normal = scores[~scores["anomalous"]]
    assert normal["mitigated"].mean() > normal["exact"].mean() and metrics["device_threshold"] > metrics["threshold"]
    flagged = (scores["mitigated"] > metrics["device_threshold"]).groupby(scores["anomalous"]).mean()
    assert [metrics["test_false_positive_rate"], metrics["test_recall"]] == pytest.approx(flagged.tolist())
    assert metrics["test_recall"] > metrics["test_false_positive_rate"] + 0.3
    # A third of the sample is anomalous, and an eighth of the test rows.
    share, recall, false_alarms = (
        scores["anomalous"].sum() / 180,
        metrics["test_recall"],
        metrics["test_false_positive_rate"],
    )
    assert metrics["test_flagged_rate"] == pytest.approx(share * recall + (1 - share) * false_alarms)
    assert metrics["test_precision"] == pytest.approx(share * recall / metrics["test_flagged_rate"], abs=0.01)


def test_predict_is_seeded_and_says_how_its_flags_differ(trained, cli, claims):
    def predict(words):
        result = cli(f"predict model=models:/noisy/1 input={claims} output=out.csv {words}")
        return result.out, pd.read_csv("out.csv")

    (_, exact), (said, ideal) = predict(""), predict("backend=aer backend.shots=1000000")
    assert list(ideal) == ["claim_id", "score", "is_anomaly", "exact_score", "exact_is_anomaly", "problem"]
    assert ideal["score"].to_numpy() == pytest.approx(exact["score"], abs=5e-3)
    assert (ideal["is_anomaly"] != exact["is_anomaly"]).sum() <= 3 and "WARNING" not in said
    (said, noisy), (_, again) = (predict("backend=aer backend.device=fake_manila backend.shots=4") for _ in range(2))
    assert noisy.equals(again) and noisy["exact_is_anomaly"].equals(exact["is_anomaly"])
    assert noisy["is_anomaly"].sum() <= exact["is_anomaly"].sum()
    assert f"miss {(exact['is_anomaly'] & ~noisy['is_anomaly']).sum()} of" in said and "WARNING" in said


def test_predict_on_ibm_checks_the_whole_file_against_the_budget(trained, cli, claims, ibm):
    line = "predict model=models:/noisy/1 output=ibm.csv backend=ibm backend.shots=64"
    refused = cli(f"{line} input={claims} backend.budget=10", check=False)
    assert "backend.budget: " in refused.err and not ibm.jobs and not Path("ibm.csv").exists()
    pd.read_csv(claims)[:3].to_csv("few.csv", index=False)
    result = cli(f"{line} input=few.csv")
    assert len(pd.read_csv("ibm.csv")) == 3 and len(ibm.jobs) == 1
    assert result.err.index("open plan") < result.err.index("1 job, about") < result.err.index(ibm.jobs[0].id)


def test_a_device_that_is_too_small_is_said_before_training(qsift):
    result = qsift("train backend=aer backend.device=fake_manila", check=False)
    assert "needs 6 connected qubits, and fake_manila has 5" in result.err and "Training" not in result.err


def test_select_searches_under_noise_within_the_devices_size(qsift, store, quick):
    result = qsift(f"{quick['select']} backend=aer backend.device=fake_armonk")
    data, _ = latest(store)
    assert "takes 1 features at most" in result.err and "Searching on simulated fake_armonk" in result.err
    assert data.tags["selected_features"].startswith("amount") and data.metrics["test_roc_auc"] > 0.9


@pytest.mark.parametrize("words", ["backend.budget=5", "backend.search=device", "backend.rows=180"])
def test_a_budget_that_cannot_be_met_is_said_before_the_search(qsift, quick, ibm, words):
    result = qsift(f"{quick['select']} backend=ibm {words}", check=False)
    assert "qsift: backend.budget: " in result.err and "circuits" in result.err and "Searching  " not in result.err
    assert not ibm.jobs


def test_a_failed_run_on_ibm_is_finished_by_the_same_command_and_leaks_nothing(qsift, store, quick, ibm, tmp_path):
    line = f"{quick['select']} backend=ibm {SMALL} 'selection.include=[amount]' 'selection.exclude=[noise,channel]'"
    line += " backend.search=device backend.search_train_rows=4 backend.search_validation_rows=4"
    ibm.fates = [None, None, None, "error"]
    failed = qsift(line, check=False)
    assert "1 of 2 jobs on ibm_manila failed" in failed.err and "refused apikey [hidden]" in failed.err
    assert latest(store)[0].tags["device.job.4"] == ibm.jobs[3].id
    ledgers = Path(os.environ["QSIFT_STATE"]) / "ledgers"
    kept = b"".join(path.read_bytes() for path in ledgers.glob("*.json"))

    finished = qsift(line)
    data, artifacts = latest(store)
    assert len(ibm.jobs) == 5 and not any(group.accepting for group in ibm.groups)
    assert list(pd.read_csv(artifacts / "device_jobs.csv")["status"]) == ["done"] * 3 + ["failed", "done"]
    assert {data.tags[f"device.job.{number}"] for number in range(1, 6)} == {job.id for job in ibm.jobs}
    assert data.metrics["device_used_seconds"] == pytest.approx(ibm.billed())
    assert kept and not list(ledgers.glob("*.json"))
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert ibm.token.encode() not in kept + written + (failed.err + finished.out + finished.err).encode()


def test_a_fake_device_rehearses_without_an_account_and_fits_its_rows_to_the_budget(qsift, quick):
    line = f"{quick['select']} backend=ibm backend.device=fake_fez {SMALL} backend.rows=auto backend.budget=12"
    assert "fake_fez in Runtime's local mode" in qsift(line).out
    metrics = latest(MlflowClient())[0].metrics
    assert 20 < metrics["device_test_rows"] < 180 and 7 < metrics["device_estimated_seconds"] <= 12 / 1.2


def test_exact_jobs_load_no_device_code():
    code = (
        "import sys, qsift.jobs.select, qsift.jobs.predict, qsift.jobs.train, qsift.backends.exact; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not [name for name in loaded if name.startswith(("qsift.backends.device", "qiskit_"))]
