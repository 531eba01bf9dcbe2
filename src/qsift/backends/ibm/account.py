"""The user's IBM Quantum account, and keeping its token out of everything that is shown or stored."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qsift.errors import QsiftError, one_line

#: An authorization header, or the short-lived key that IBM gives in exchange for the token.
_ISSUED = re.compile(r"(?i:\b(?:bearer|apikey)[ =:]+)[\w.~+/=-]{16,}|\beyJ[\w-]+\.[\w-]+\.[\w-]*")
#: The client's errors can quote a whole reply, so they are cut to this many characters.
_LONGEST_REASON = 400


class Account:
    """The account in the environment or, failing that, the saved one. ``say`` shows IBM's warnings."""

    def __init__(self, name: str | None, say: Callable[[str], None]) -> None:
        os.environ["USAGE_DATA_OPT_OUT"] = "True"  # IBM's client compares with exactly this spelling
        from qiskit_ibm_runtime.accounts import AccountManager, AccountNotFoundError

        try:
            saved: Any = AccountManager.get(name=name)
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
        secrets = [saved.token, saved.proxies and saved.proxies.password_ntlm]
        self._secrets = [str(secret).strip() for secret in secrets if secret]
        self._name, self._say = name, say
        self._services: dict[str, Any] = {}
        self._warned: set[str] = set()
        self.saved = saved

    def service(self, instance: str) -> Any:
        """Return IBM's client for one instance, which is given by its name or its CRN (IBM's resource name)."""
        from qiskit_ibm_runtime import QiskitRuntimeService

        if instance not in self._services:
            with self.guarded("logging in", "Check the token, the instance and the network."):
                self._services[instance] = QiskitRuntimeService(name=self._name, instance=instance)
        return self._services[instance]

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
                warnings.simplefilter("always", UserWarning)
                yield
        except QsiftError:
            raise
        except Exception as error:
            reason = one_line(QsiftError(self.scrub(f"{type(error).__name__}: {error}")[:_LONGEST_REASON]))
            raise QsiftError(f"IBM Quantum, {doing}: {reason.rstrip('.')}. {remedy}") from None
        finally:
            logging.setLogRecordFactory(make_record)
            for warning in caught:
                self._show(self.scrub(str(warning.message)), warning.category)

    def _show(self, message: str, category: type[Warning]) -> None:
        if not issubclass(category, UserWarning):  # Deprecations and the like are for developers.
            warnings.warn(message, category, stacklevel=2)
        elif message not in self._warned:
            self._warned.add(message)
            self._say(f"WARNING from IBM Quantum: {message}")
