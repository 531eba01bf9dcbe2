"""The only code that imports Hydra: overrides in, plain settings out."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qsift.cli.arguments import Request
from qsift.errors import QsiftError, did_you_mean
from qsift.files import PROJECT_ROOT

Result = TypeVar("Result")

_SECRET_KEY = re.compile(r"token|api_?key|password|secret|credential", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z0-9_-]{44}|[0-9a-f]{128}")  # IBM's keys
_NO_SECRETS = (
    "Credentials are never settings, since settings are logged. Save an IBM Quantum account, "
    "or set QISKIT_IBM_TOKEN in the environment."
)
_FILES = ("dataset.path", "input", "output")
#: The settings whose values are names or paths, however much they look like numbers.
_HOLDS_NAMES = re.compile(
    r"dataset\.(name|path|label|positive|negative|normal|anomalous|drop|keep|split\.\w+_column)"
    r"|(dataset\.)?read\.(sheet|missing|text)|selection\.(in|ex)clude|tracking\.\w+"
    r"|model|input|output|keep|register|alias|start_from|columns_from"
)
_BARE_ITEM = re.compile(r"[^\[\],]+")
_QUIET = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null"]


@dataclass(frozen=True)
class Composed:
    """One job's resolved settings, and the overrides that gave them."""

    settings: dict[str, Any]
    overrides: dict[str, str]


class Composer:
    """Composes the jobs that a request asks for."""

    def __init__(self, request: Request) -> None:
        self._folder, self._name = PROJECT_ROOT / "conf", request.command
        self._typed = [_as_hydra_reads_it(text) for text in request.overrides]
        self._hidden = []
        if request.config:
            if not request.config.is_file() or request.config.suffix != ".yaml":
                raise QsiftError(f'--config: no .yaml file "{request.config}". Download it from a run\'s artifacts.')
            self._folder, self._name = request.config.resolve().parent, request.config.name
            # Repeating a run must not also repeat what it did to the registry or to a folder.
            self._hidden = ["++register=null", "++alias=null", "++promote=always", "++output=null"]
        if request.config_dir:
            if not request.config_dir.is_dir():
                raise QsiftError(f'--config-dir: no folder "{request.config_dir}"')
            self._hidden.append(f"hydra.searchpath=[{_quoted(f'file://{request.config_dir.resolve()}')}]")

        swept = [text for text in self._typed if OverridesParser.create().parse_override(text).is_sweep_override()]
        self.sweep = request.sweep or bool(swept)
        if swept and not (request.command in ("train", "select") and (request.sweep or request.may_sweep)):
            key, _, value = swept[0].partition("=")
            raise QsiftError(f"{key}: {value} is several values. For a list write [{value}]; to sweep, add -m.")

    def jobs(self) -> list[Composed]:
        """Return every job, without running any."""
        if self.sweep:
            in_this_process = [text for text in self._typed if not re.match(r"\+*hydra[./]launcher", text)]
            return self._multirun([*in_this_process, "hydra/launcher=basic"], lambda job: job)
        with self._hydra():
            return [_resolved(compose(self._name, self._hidden + self._typed), self._typed, self._hidden)]

    def launch(self, task: Callable[[Composed], Result]) -> list[Result]:
        """Run ``task`` on each job of the sweep, through Hydra's launcher."""
        return self._multirun(self._typed, task)

    def _multirun(self, overrides: Sequence[str], task: Callable[[Composed], Result]) -> list[Result]:
        hidden = self._hidden

        def run(config: DictConfig) -> Result:
            return task(_resolved(config, HydraConfig.get().overrides.task, hidden))

        with self._hydra(), tempfile.TemporaryDirectory() as scratch:
            hydra = GlobalHydra.instance().hydra
            assert hydra is not None
            everything = [*hidden, *overrides, *_QUIET, f"hydra.sweep.dir={_quoted(scratch)}"]
            batches = hydra.multirun(self._name, run, everything, with_log_configuration=False)
        return [job.return_value for batch in batches for job in batch]

    @contextmanager
    def _hydra(self) -> Iterator[None]:
        with initialize_config_dir(str(self._folder), version_base="1.3"):
            try:
                yield
            except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
                raise QsiftError(_explained(error)) from error


def _resolved(config: DictConfig, overrides: Sequence[str], hidden: Sequence[str]) -> Composed:
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise QsiftError(f"{missing[0]}: no value was given. Add {' '.join(f'{key}=...' for key in missing)}")
    settings = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    _refuse_the_token(str(settings))
    pairs = (text.partition("=") for text in overrides if text not in hidden and not text.startswith("hydra"))
    return Composed(settings, {key.lstrip("+"): value for key, _, value in pairs})


def _as_hydra_reads_it(text: str) -> str:
    """Check one override, and quote what Hydra's grammar would refuse or split, such as ``Größe (cm)``."""
    key, equals, value = text.partition("=")
    if _SECRET_KEY.search(key) or _SECRET_VALUE.fullmatch(value if equals and key.startswith("backend") else key):
        raise QsiftError(_NO_SECRETS)
    _refuse_the_token(text)
    if not re.fullmatch(r"[+~]*[\w./@-]+", key, re.ASCII) or not (equals or key.startswith("~")):
        raise QsiftError(f'"{key}" is not an override. Write key=value, with no spaces around the =.')
    if key in _FILES and value and Path(value).exists():
        return f"{key}={_quoted(value)}"
    if _HOLDS_NAMES.fullmatch(key.lstrip("+")) and not re.search(r"""['"()]""", value):
        text = f"{key}={_BARE_ITEM.sub(_number_as_typed, value)}"
    try:
        parsed = OverridesParser.create().parse_override(text)
    except HydraException:
        if value.startswith("[") and value.endswith("]"):
            items = re.findall(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""", value[1:-1])
            return f"{key}=[{','.join(_quoted(''.join(item).strip()) for item in items)}]"
        return f"{key}={_quoted(value)}"
    return text if parsed.value() != "" else f"{key}=null"


def _number_as_typed(item: re.Match[str]) -> str:
    """Quote a name such as ``1.10`` or ``007``, which as a number would be spelt otherwise."""
    word = item[0].strip()
    try:
        float(word)
    except ValueError:
        return item[0]
    return word if re.fullmatch(r"0|-?[1-9]\d*", word) else _quoted(word)


def _refuse_the_token(text: str) -> None:
    if (token := os.environ.get("QISKIT_IBM_TOKEN")) and token in text:
        raise QsiftError(_NO_SECRETS)


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def _explained(error: Exception) -> str:
    """Put Hydra's many-line errors in one line. Values are left out, since a mistyped one may be a secret."""
    message = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return f'{group}: no choice "{choice}". Choose from {", ".join(error.options)}.'
    if found := re.match(r"Could not override '(.+?)'", message):
        key, known = found[1], []
        cause = error.__cause__
        if isinstance(cause, OmegaConfBaseException) and isinstance(cause.parent_node, DictConfig):
            section = str(cause.full_key).rpartition(".")[0]
            known = [f"{section}.{name!s}".lstrip(".") for name in cause.parent_node]
        group, _, name = key.partition(".")
        files = sorted((PROJECT_ROOT / "conf" / group).glob("*.yaml"))
        if owners := [path.stem for path in files if name in OmegaConf.load(path)]:
            return f"{key}: this {group} has no such setting. It comes with {group}={' or '.join(owners)}."
        return f"{key}: no such setting.{did_you_mean(key, known)} --show lists the settings."
    return " ".join(message.split("\n\n")[0].split())
