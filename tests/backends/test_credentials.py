import logging
import os
import traceback
import warnings

import pytest
import yaml

from qsift.backends.ibm.account import Account
from qsift.errors import QsiftError


def test_no_account_is_said_at_once_and_nothing_is_simulated(qsift, quick):
    result = qsift(f"{quick['select']} backend=ibm", check=False)
    assert result.status == 1 and len(result.err.splitlines()) == 1
    assert "there is no account" in result.err and "QISKIT_IBM_TOKEN" in result.err


def test_a_saved_account_is_used_and_its_token_hidden(ibm, accounts, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    accounts({"work": {"channel": "ibm_quantum_platform", "token": "saved-secret", "url": f"{ibm.url}/experimental"}})
    assert Account("work", print).scrub("a saved-secret") == "a [hidden]"
    assert os.environ["USAGE_DATA_OPT_OUT"] == "True"
    with pytest.raises(QsiftError, match="no account of that name"):
        Account("home", print)
    accounts('{"work": {"token": "saved-secret"')
    with pytest.raises(QsiftError, match="cannot be read") as failure:
        Account("work", print)
    assert "saved-secret" not in str(failure.value)


def test_a_paid_instance_is_used_only_when_asked_for(attempt, ibm, accounts, monkeypatch):
    def chosen(**settings):
        with attempt(**settings):
            return attempt.said[-1]

    assert chosen() == 'Using ibm_manila through the instance "mine" (open plan, free).'
    with pytest.raises(QsiftError, match=r'no device "ibm_quito".*set QISKIT_IBM_INSTANCE to "company"'):
        chosen(device="ibm_quito")
    with pytest.raises(QsiftError, match=r'no device "ibm_manilla"\. Did you mean "ibm_manila"'):
        chosen(device="ibm_manilla")
    ibm.instances[1].seconds_left = 0
    assert '"mine"' in chosen(device="ibm_manila")
    del ibm.instances[1]
    with pytest.raises(QsiftError, match="no free instance"):
        chosen()

    on_the_paid_one = 'Using ibm_quito through the instance "company" (pay-as-you-go plan, PAID).'
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", ibm.instances[0].crn)
    assert chosen() == on_the_paid_one
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    saved = {"channel": "ibm_quantum_platform", "token": "saved-secret", "url": f"{ibm.url}/experimental"}
    for asked in ({"instance": "company"}, {"plans_preference": ["Pay-As-You-Go"]}):
        accounts({"default-ibm-quantum-platform": saved | asked})
        assert chosen() == on_the_paid_one


def test_the_clients_errors_logs_and_warnings_are_scrubbed(ibm, caplog):
    said = []
    account, issued = Account(None, said.append), "Bearer eyJhbGciOi.eyJpYW1faWQi.c2lnbmF0dXJl"
    with (
        pytest.raises(QsiftError, match=r"testing: OSError: .*\[hidden\]") as failure,
        account.guarded("testing", "Retry."),
    ):
        logging.getLogger("some.library").warning("sent %s with %s", ibm.token, issued)
        warnings.warn(f"refused {ibm.token}", stacklevel=1)
        raise OSError(f"{'x' * 370} {ibm.token} {issued}") from ValueError(ibm.token)
    everything = "".join([*traceback.format_exception(failure.value), caplog.text, *said])
    assert "sent [hidden] with [hidden]" in everything and said == ["WARNING from IBM Quantum: refused [hidden]"]
    assert ibm.token[:12] not in everything and "eyJ" not in everything


@pytest.mark.parametrize(
    "words",
    [
        "backend.token={token}",
        "+backend.token={token}",
        "backend.device={token}",
        "backend.account={token}",
        "backend.shots=[{token}]",
        "backend.name={token}",
        "backend.device=${{oc.env:QISKIT_IBM_TOKEN}}",
        "tracking.run_name=${{oc.env:QISKIT_IBM_TOKEN}}",
        "tracking.run_name={token}",
        "{token}",
        "--show backend.account={token}",
    ],
)
def test_a_token_in_an_override_is_refused_without_an_echo(cli, ibm, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(f"select backend=ibm {words.format(token=ibm.token)}", check=False)
    assert result.status == 1 and "QISKIT_IBM_TOKEN" in result.err
    assert ibm.token not in result.out + result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("key", ["token", "device", "name"])
def test_a_saved_token_pasted_into_a_config_file_is_refused_without_an_echo(cli, tmp_path, key):
    settings, token = yaml.safe_load(cli("select backend=ibm --show").out), "Pasted_" + "aB3" * 12 + "x"
    settings["backend"][key] = token
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    result = cli(f"select --config {tmp_path / 'config.yaml'} --show", check=False)
    assert result.status == 1 and "QISKIT_IBM_TOKEN" in result.err and token not in result.out + result.err
