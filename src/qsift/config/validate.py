"""Turning plain settings into a typed configuration, or into one clear line."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from qsift.config.base import Section
from qsift.errors import QsiftError

Config = TypeVar("Config", bound=Section)


def validate(kind: type[Config], settings: Mapping[str, Any]) -> Config:
    """Return ``settings`` as a ``kind``, or raise a ``QsiftError`` that names the first fault."""
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = error.errors()
    key = _key(faults[0]["loc"], settings)
    same = [fault for fault in faults if _key(fault["loc"], settings) == key]  # one for each type it may have
    fault = same[0]
    if fault["type"] == "extra_forbidden":
        raise QsiftError(f"{key}: no such setting. --show lists the settings.")
    if fault["type"] == "missing":
        raise QsiftError(
            f"{f'{key}.' if key else ''}{fault['loc'][-1]}: this command needs the setting, but it is not there."
        )
    rule = fault["msg"].removeprefix("Value error, ")
    if isinstance(fault["input"], Mapping):  # a rule about several settings, which it names itself
        raise QsiftError(rule if rule.startswith(key) else f"{key}: {rule}")
    if fault["type"] != "value_error":
        rule = "it should " + ", or ".join(
            dict.fromkeys(each["msg"].partition("should ")[2] or each["msg"] for each in same)
        )
    found = "null" if fault["input"] is None else repr(fault["input"])
    raise QsiftError(f"{key}: {found} will not do; {rule}")


def _key(location: tuple[int | str, ...], settings: Any) -> str:
    """Follow pydantic's path through the settings, skipping the names of union members."""
    parts = []
    for part in location:
        if isinstance(settings, Mapping) and part in settings:
            parts.append(str(part))
            settings = settings[part]
    return ".".join(parts)
