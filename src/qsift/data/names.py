"""How the names of columns, labels and categories are compared."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from hashlib import blake2b

from qsift.errors import QsiftError, did_you_mean

#: A message shows this many characters of a value, and this many values of a list.
_LONGEST_SHOWN, _MOST_LISTED = 60, 6
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:[.,]0*)?")


def fold(text: object) -> str:
    """Return what is left of a name once letter case, stray spaces and Unicode forms are set aside."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).replace("\ufeff", "").strip("\0").casefold().split())


def fold_name(name: object) -> str:
    """Fold a column's name. Some readers keep the single quotes around one, and others do not."""
    return fold(name).strip("'")


def value_key(value: object) -> str:
    """Fold a label or category. ``7``, ``7.0`` and ``"007"`` are one value: other readers mix them up."""
    key = fold(value)
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] + whole[2] if whole else key


def digest(key: str) -> int:
    """Return a signed 64-bit hash. Saved models hold these in place of users' text, so it never changes."""
    return int.from_bytes(blake2b(key.encode(errors="replace"), digest_size=8).digest(), signed=True)


def quote(value: object) -> str:
    """Show a user's value on one short line."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    return f'"{text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - len("...")] + "..."}"'


def listing(values: Iterable[object], most: int = _MOST_LISTED) -> str:
    """Show the first few of a user's values."""
    shown = [quote(value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def unique_names(header: Iterable[object]) -> list[str]:
    """Trim the names, call a blank one ``column3`` by its position, and a repeat ``x.1`` as pandas does."""
    trimmed = [unicodedata.normalize("NFC", " ".join(str(name).strip("\ufeff").split())) for name in header]
    names = [name or f"column{position}" for position, name in enumerate(trimmed)]
    taken, seen = set(names), set()
    for position, name in enumerate(names):
        if name in seen:
            names[position] = next(new for n in range(1, len(names) + 1) if (new := f"{name}.{n}") not in taken)
            taken.add(names[position])
        seen.add(name)
    return names


def locate(wanted: Sequence[str], columns: Sequence[str], setting: str, where: str) -> list[int]:
    """Return each wanted column's position: the exact name, else the one name that folds alike."""
    exact = {name: position for position, name in enumerate(columns)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    spare: dict[str, list[int]] = {}
    for name in exact.keys() - set(wanted):
        spare.setdefault(fold_name(name), []).append(exact[name])
    matches = [[exact[name]] if name in exact else spare.pop(fold_name(name), []) for name in wanted]
    absent = [name for name, found in zip(wanted, matches, strict=True) if len(found) != 1]
    if absent:
        hint = did_you_mean(absent[0], [name for name in columns if name not in wanted])
        known = f" It has {listing(columns)}" + (
            f", up to {quote(columns[-1])}." if len(columns) > _MOST_LISTED else "."
        )
        # What passes for a file's names may be its first row.
        raise QsiftError(f"{setting}: no column {listing(absent)} in {where}.{hint or known}", private=[hint, known])
    return [found[0] for found in matches]
