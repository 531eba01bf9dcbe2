"""The error that users are meant to read, and the wording of messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class QsiftError(ValueError):
    """Bad input. The message is one line: the setting or column, the value, the rule and the remedy.

    ``private`` lists the parts of the message that quote the user's data. The terminal shows them; a run does not.
    """

    def __init__(self, message: str, private: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.private = tuple(private)


def did_you_mean(found: str, known: Iterable[str]) -> str:
    """Return ``' Did you mean "x"?'`` for the closest known name, or an empty string."""
    names = {name.casefold(): name for name in known}
    closest = get_close_matches(found.casefold(), names, n=1, cutoff=0.5)
    return f' Did you mean "{names[closest[0]]}"?' if closest else ""


def counted(count: int, noun: str) -> str:
    """Return ``1 row`` or ``1,200 rows``."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def one_line(error: BaseException) -> str:
    """Return any error's message on one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, QsiftError) else f"{type(error).__name__}: {text[:400]}"


def for_the_record(error: BaseException) -> str:
    """Return what a run may store of an error. Another library's message may quote any value, so it is left out."""
    if isinstance(error, QsiftError):
        text = str(error)
        for part in sorted(filter(None, error.private), key=len, reverse=True):
            text = text.replace(part, "[value]")
        return " ".join(text.split())
    reason = error.strerror if isinstance(error, OSError) else None
    return f"{type(error).__name__}: {reason or 'the terminal has the message'}"
