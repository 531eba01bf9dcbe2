"""A user's own function, named in a setting as ``module:function``. A stored model never needs one."""

import inspect
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from qsift.errors import QsiftError, did_you_mean


def names_a_function(name: object) -> bool:
    """Whether this has the form ``module:function``."""
    return isinstance(name, str) and re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name) is not None


def load(name: str, setting: str) -> Any:
    """Return what ``module:name`` stands for. The module is installed, on PYTHONPATH or in the working directory."""
    if not names_a_function(name):
        raise QsiftError(f'{setting}: "{name}" is not of the form module:function. For f in my.py, write my:f.')
    module_name, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that no file of the user's hides a library
    invalidate_caches()
    try:
        module = import_module(module_name)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        if missing:
            raise QsiftError(
                f"{setting}: {error}. Put its file in {Path.cwd()} or on PYTHONPATH, and leave out the .py."
            ) from error
        raise _failure(f"{setting}: importing {module_name} failed", error) from error
    try:
        return pkgutil.resolve_name(name)
    except AttributeError as error:
        where = getattr(module, "__file__", None) or module_name
        raise QsiftError(f'{setting}: {where} has no "{attribute}".{did_you_mean(attribute, dir(module))}') from error


def call(function: Callable[..., Any], setting: str, **arguments: Any) -> Any:
    """Call a user's function with these arguments, by position, and show what it raises as it is."""
    name = getattr(function, "__name__", "the function")
    try:
        inspect.signature(function).bind(*arguments.values())
    except TypeError as error:
        raise QsiftError(
            f"{setting}: {name} must be a function that takes ({', '.join(arguments)}), and is not: {error}."
        ) from error
    try:
        return function(*arguments.values())
    except QsiftError:
        raise
    except Exception as error:
        raise _failure(f"{setting}: {name}({', '.join(map(repr, arguments.values()))}) failed", error) from error


def _failure(what: str, error: Exception) -> QsiftError:
    """Return an error that quotes the user's own, with the first line of their code on its way."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename != __file__ and "importlib" not in frame.filename]
    place = f" ({own[0].filename}, line {own[0].lineno})" if own else ""
    return QsiftError(f"{what} with {type(error).__name__}: {error}{place}", private=[str(error)])
