"""Hydra's many-line errors, as one line with a remedy."""

import re

from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from qsift.cli.groups import all_settings, choices_with, comes_with
from qsift.errors import did_you_mean


def no_such_choice(missing: str, options: list[str]) -> str:
    """Explain a ``group/choice`` that has no file."""
    group, _, choice = missing.partition("/")
    if group == "dataset" and ("/" in choice or "." in choice):
        return f'dataset: "{choice}" looks like a file. Write dataset=table dataset.path={choice}, or dataset=images.'
    return f'{group}: no choice "{choice}". Choose from {", ".join(options)}.'


def explained(error: Exception, groups: list[str]) -> str:
    """Explain an error of a job that has these config groups. Values are left out, since one may be a secret."""
    message = str(error)
    found = re.match(r"Could not override '(.+?)'", message)
    if not found:
        return " ".join(message.split("\n\n")[0].split())
    key = found[1]
    group, _, name = key.partition(".")
    if owners := choices_with(group, name):
        if group not in groups:
            return f"{key}: this command has no {group} settings. They belong to another command."
        return comes_with(key, owners)
    meant = [setting for group in groups for setting in all_settings(group) if setting.endswith(f".{key}")]
    hint = f' Did you mean "{meant[0]}"?' if meant else did_you_mean(key, _siblings(error))
    return f"{key}: no such setting.{hint} --show lists the settings."


def _siblings(error: Exception) -> list[str]:
    """Return the keys beside the one that could not be overridden."""
    cause = error.__cause__
    if not (isinstance(cause, OmegaConfBaseException) and isinstance(cause.parent_node, DictConfig)):
        return []
    section = str(cause.full_key).rpartition(".")[0]
    return [f"{section}.{name!s}".lstrip(".") for name in cause.parent_node]
