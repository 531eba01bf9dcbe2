"""Which settings belong to which choice of a config group, as ``lr`` does to ``optimizer=adam``."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, open_dict

from qsift.config.flat import flatten
from qsift.errors import QsiftError
from qsift.files import PROJECT_ROOT


def is_group(key: str) -> bool:
    """Say whether a key's value is a choice among files."""
    return (PROJECT_ROOT / "conf" / key).is_dir()


def groups_of(command: str) -> list[str]:
    """Return the groups that a command's settings are composed of."""
    defaults = _read(PROJECT_ROOT / "conf" / f"{command}.yaml").get("defaults", [])
    return [group for entry in defaults if isinstance(entry, dict) for group in entry if group != "experiment"]


def all_settings(group: str) -> list[str]:
    """Return the dotted keys that any of a group's choices has."""
    files = sorted((PROJECT_ROOT / "conf" / group).glob("*.yaml"))
    return [key for path in files for key in flatten(_read(path), f"{group}.")]


def choices_with(group: str, key: str) -> list[str]:
    """Return the choices of a group that have this setting."""
    files = sorted((PROJECT_ROOT / "conf" / group).glob("*.yaml"))
    return [path.stem for path in files if key in _read(path)]


def comes_with(key: str, choices: Sequence[str]) -> str:
    """Return the error message for a dotted key that only other choices have."""
    group = key.partition(".")[0]
    return f"{key}: this {group} has no such setting. It comes with {group}={' or '.join(choices)}."


def drop_foreign_settings(group: str, section: DictConfig, without_preset: DictConfig, typed: Collection[str]) -> None:
    """Drop what a preset has set for another choice than the user's, such as a learning rate beside L-BFGS."""
    for key in map(str, set(section) - set(without_preset)):
        if not (owners := choices_with(group, key)):
            continue  # it is misspelt, which the check of the settings will say
        if f"{group}.{key}" in typed:
            raise QsiftError(comes_with(f"{group}.{key}", owners))
        with open_dict(section):
            del section[key]


def _read(path: Path) -> dict[str, Any]:
    return yaml.safe_load(path.read_text(encoding="utf-8"))
