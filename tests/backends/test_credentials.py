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
    accounts({"work": {"channel": "ibm_quantum_platform", "token": "saved-secret", "url": "https://localhost"}})
    assert Account("work").scrub("a saved-secret") == "a [hidden]"
    assert os.environ["USAGE_DATA_OPT_OUT"] == "True"
    with pytest.raises(QsiftError, match="no account of that name"):
        Account("home")
    accounts('{"work": {"token": "saved-secret"')
    with pytest.raises(QsiftError, match="cannot be read") as failure:
        Account("work")
    assert "saved-secret" not in str(failure.value)


def test_an_unknown_device_gets_a_suggestion(ibm):
    with pytest.raises(QsiftError, match=r'no device "ibm_manila"\. Did you mean "fake_manila"'):
        Account(None).chip("ibm_manila")


def test_the_clients_errors_logs_and_warnings_are_scrubbed(ibm, caplog):
    account, issued = Account(None), "Bearer eyJhbGciOi.eyJpYW1faWQi.c2lnbmF0dXJl"
    with (
        pytest.warns(UserWarning) as shown,
        pytest.raises(QsiftError, match=r"testing: OSError: .*\[hidden\]") as failure,
        account.guarded("testing", "Retry."),
    ):
        logging.getLogger("some.library").warning("sent %s with %s", ibm.token, issued)
        warnings.warn(f"refused {ibm.token}", stacklevel=1)
        raise OSError(f"{'x' * 370} {ibm.token} {issued}") from ValueError(ibm.token)
    everything = "".join([*traceback.format_exception(failure.value), caplog.text, str(shown[0].message)])
    assert "sent [hidden] with [hidden]" in everything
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
