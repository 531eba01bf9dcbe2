"""The user's IBM Quantum account, and keeping its token out of everything that is shown or stored."""

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qsift.backends.chips import Chip
from qsift.errors import QsiftError, did_you_mean, one_line

#: An authorization header, or the short-lived key that IBM gives in exchange for the token.
_ISSUED = re.compile(r"(?i:\b(?:bearer|apikey)[ =:]+)[\w.~+/=-]{16,}|\beyJ[\w-]+\.[\w-]+\.[\w-]*")


class Account:
    """The account in the environment or, failing that, the saved one. Finding it uses no network."""

    def __init__(self, name: str | None) -> None:
        os.environ["USAGE_DATA_OPT_OUT"] = "True"  # IBM's client compares with exactly this spelling
        from qiskit_ibm_runtime import QiskitRuntimeService
        from qiskit_ibm_runtime.accounts import AccountManager, AccountNotFoundError

        try:
            saved = AccountManager.get(name=name)
        except AccountNotFoundError:
            missing = (
                "backend.account: no account of that name is saved" if name else "backend=ibm: there is no account"
            )
            raise QsiftError(
                f"{missing}. Save one with QiskitRuntimeService.save_account, or set QISKIT_IBM_TOKEN. "
                "backend=aer simulates a device, and backend.device=fake_fez rehearses this command on a fake one."
            ) from None
        except Exception as error:  # Its message may quote the file, and so the token.
            raise QsiftError(
                f"backend=ibm: the IBM Quantum account cannot be read ({type(error).__name__}). Save it again with "
                "QiskitRuntimeService.save_account, or check the QISKIT_IBM_* variables."
            ) from None
        self._secrets = [
            str(secret).strip() for secret in (saved.token, getattr(saved.proxies, "password_ntlm", 0)) if secret
        ]
        with self.guarded("logging in", "Check the token, the instance and the network."):
            self.service: Any = QiskitRuntimeService(name=name)

    def chip(self, name: str | None) -> Chip:
        """Return the named device, or the least busy one."""
        from qiskit.providers.exceptions import QiskitBackendNotFoundError

        with self.guarded("finding a device", "Try again, or name another backend.device."):
            try:
                chip = Chip(self.service.backend(name) if name else self.service.least_busy())
            except QiskitBackendNotFoundError:
                known = [backend.name for backend in self.service.backends()]
                wanted = f'no device "{name}".{did_you_mean(name, known)}' if name else "no device that is online."
                raise QsiftError(
                    f"backend.device: the account has {wanted} It has: {', '.join(known) or 'none'}."
                ) from None
            _ = chip.calibrated, chip.backend.target  # Both are fetched on first use.
        return chip

    def scrub(self, text: str) -> str:
        """Return text without the token, or anything issued for it."""
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return _ISSUED.sub("[hidden]", text)

    @contextmanager
    def guarded(self, doing: str, remedy: str) -> Iterator[None]:
        """Turn whatever IBM's client raises into one line, and scrub that, its log records and its warnings."""

        def scrubbed(*arguments: Any, **keywords: Any) -> logging.LogRecord:
            record = make_record(*arguments, **keywords)
            record.msg, record.args, record.exc_info = self.scrub(record.getMessage()), (), None
            return record

        make_record = logging.getLogRecordFactory()
        logging.setLogRecordFactory(scrubbed)
        try:
            with warnings.catch_warnings(record=True) as caught:
                yield
        except QsiftError:
            raise
        except Exception as error:
            reason = one_line(QsiftError(self.scrub(f"{type(error).__name__}: {error}")[:400]))
            raise QsiftError(f"IBM Quantum, {doing}: {reason.rstrip('.')}. {remedy}") from None
        finally:
            logging.setLogRecordFactory(make_record)
            for warning in caught:
                warnings.warn(self.scrub(str(warning.message)), warning.category, stacklevel=3)
