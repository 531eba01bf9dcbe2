"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class QsiftError(ValueError):
    """Bad input. The message is one line: the setting or column, the value, the rule and the remedy."""


def did_you_mean(found: str, known: Iterable[str]) -> str:
    """Return ``' Did you mean "x"?'`` for the closest known name, or an empty string."""
    names = {name.casefold(): name for name in known}
    closest = get_close_matches(found.casefold(), names, n=1, cutoff=0.5)
    return f' Did you mean "{names[closest[0]]}"?' if closest else ""


def one_line(error: BaseException) -> str:
    """Return any error's message on one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, QsiftError) else f"{type(error).__name__}: {text[:400]}"
