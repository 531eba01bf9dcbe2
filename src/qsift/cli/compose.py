"""The only code that imports Hydra: overrides in, plain settings out."""

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qsift.cli.arguments import Request
from qsift.cli.axes import Axis, Choices, Interval, Steps, extremes, grid
from qsift.cli.groups import drop_foreign_settings, groups_of, is_group
from qsift.cli.hydra_errors import explained, no_such_choice
from qsift.config.seeds import SEEDS
from qsift.errors import QsiftError
from qsift.files import PROJECT_ROOT

Task = TypeVar("Task")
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
    r"|label|positive|negative|time_column|decision\.cost\.amount"
)
_BARE_ITEM = re.compile(r"[^\[\],]+")
_QUIET = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null", "hydra.sweeper.params=null"]


@dataclass(frozen=True)
class Composed:
    """One job's resolved settings, and the overrides that gave them."""

    settings: dict[str, Any]
    overrides: dict[str, str]


class Composer:
    """Composes the jobs that a request asks for."""

    def __init__(self, request: Request) -> None:
        self._folder, self._name = PROJECT_ROOT / "conf", request.command
        self._command, self._repeats_a_run = request.command, request.config is not None
        self._typed = [_as_hydra_reads_it(text) for text in request.overrides]
        self._hidden = []
        if request.config:
            if not request.config.is_file() or request.config.suffix != ".yaml":
                raise QsiftError(f'--config: no .yaml file "{request.config}". Download it from a run\'s artifacts.')
            self._folder, self._name = request.config.resolve().parent, request.config.name
            # Repeating a run must not also repeat what it did to the registry or to a folder.
            self._hidden = ["++register=null", "++alias=null", "++promote=always", "++output=null"]
            self._hidden += ["++figures=null", "++sweep.trials=null"]  # so that any run's file takes these
        if request.config_dir:
            if not request.config_dir.is_dir():
                raise QsiftError(f'--config-dir: no folder "{request.config_dir}"')
            self._hidden.append(f"hydra.searchpath=[{_quoted(f'file://{request.config_dir.resolve()}')}]")

        self._own_settings: DictConfig | None = None
        #: The values of each swept key.
        self.axes: dict[str, Axis] = {}
        self._read_axes()
        if self.axes and not (request.command in ("train", "select") and (request.sweep or request.may_sweep)):
            key = next(iter(self.axes))
            value = self.typed[key]
            raise QsiftError(f"{key}: {value} is several values. For a list write [{value}]; to sweep, add -m.")
        self.sweep = request.sweep or bool(self.axes)
        if self.sweep and (params := self._hydra_settings().sweeper.get("params")):  # a sweep written in a file
            self._typed[:0] = [_as_hydra_reads_it(f"{key}={value}") for key, value in params.items()]
            self._read_axes()

    @property
    def typed(self) -> dict[str, str]:
        """Each overridden key's value, as it was typed."""
        return _by_key(self._typed)

    def jobs(self) -> list[Composed]:
        """Return every job, without running any. Tuning chooses its jobs as it goes, so those are its extremes."""
        first = self.job({})
        tunable = [key for key, axis in self.axes.items() if key not in SEEDS and len(axis.values) > 1]
        if first.settings.get("sweep", {}).get("trials") is not None:
            if not tunable:
                raise QsiftError(
                    "sweep.trials: there is no setting to tune. Add -m and one, as in "
                    "'circuit.layers=int(interval(2,64))'. Seeds are averaged over, never tuned."
                )
            return [self.job(choices) for choices in extremes(self.axes)]
        for key, axis in self.axes.items():
            if isinstance(axis, Interval):
                raise QsiftError(f"{key}: an interval has no list of values. Add sweep.trials=20, or use range().")
        return [first, *map(self.job, grid(self.axes)[1:])]

    def job(self, choices: Mapping[str, str]) -> Composed:
        """Return the job with these values of the swept keys. One that is left out takes its first."""
        overrides = self._overrides(choices)
        with self._hydra():
            config = compose(self._name, self._hidden + overrides)
            typed = _by_key(overrides)
            if "experiment" in typed and (groups := [key for key in typed if key in config and is_group(key)]):
                without_preset = compose(self._name, self._hidden + [f"{group}={typed[group]}" for group in groups])
                for group in groups:
                    drop_foreign_settings(group, config[group], without_preset[group], typed)
            settings = _resolved(config)
        if not self._repeats_a_run:
            _check_own_file(settings, typed)
        return Composed(settings, typed)

    def parallel_jobs(self) -> int:
        """Return how many jobs Hydra's launcher runs at once."""
        from joblib import effective_n_jobs

        return int(effective_n_jobs(self._hydra_settings().launcher.get("n_jobs", 1)))

    def launch(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return ``function`` of each task, through Hydra's launcher."""
        if not tasks or self._hydra_settings().launcher["_target_"].endswith(".BasicLauncher"):
            return [function(task) for task in tasks]

        def run(config: DictConfig) -> Result:
            return function(tasks[config.task_number])

        with self._hydra(), tempfile.TemporaryDirectory() as scratch:
            hydra = GlobalHydra.instance().hydra
            assert hydra is not None
            own = [f"+task_number=range({len(tasks)})", f"hydra.sweep.dir={_quoted(scratch)}", *_QUIET]
            batches = hydra.multirun(self._name, run, self._hidden + self._overrides({}) + own, False)
        return [job.return_value for batch in batches for job in batch]

    def _read_axes(self) -> None:
        with self._hydra():
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            last_of_each = {each.get_key_element().lstrip("+"): each for each in parser.parse_overrides(self._typed)}
            self.axes = {key: _axis(each) for key, each in last_of_each.items() if each.is_sweep_override()}

    def _overrides(self, choices: Mapping[str, str]) -> list[str]:
        """Return what was typed, with one value for each key."""
        values = {key: axis.values[0] for key, axis in self.axes.items()} | dict(choices)
        parts = (text.partition("=") for text in self._typed)
        last_of_each = {key: equals + values.get(key.lstrip("+"), value) for key, equals, value in parts}
        return [key + rest for key, rest in last_of_each.items()]

    def _hydra_settings(self) -> DictConfig:
        if self._own_settings is None:
            with self._hydra():
                config = compose(self._name, self._hidden + self._overrides({}), return_hydra_config=True)
            self._own_settings = config.hydra
        return self._own_settings

    @contextmanager
    def _hydra(self) -> Iterator[None]:
        with initialize_config_dir(str(self._folder), version_base="1.3"):
            try:
                yield
            except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
                if isinstance(error, MissingConfigException) and error.options:
                    raise QsiftError(no_such_choice(str(error.missing_cfg_file), list(error.options))) from error
                raise QsiftError(explained(error, groups_of(self._command))) from error


def _resolved(config: DictConfig) -> dict[str, Any]:
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise QsiftError(f"{missing[0]}: no value was given. Add {' '.join(f'{key}=...' for key in missing)}")
    settings = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    _refuse_the_token(str(settings))
    return settings


def _check_own_file(settings: Mapping[str, Any], typed: Mapping[str, str]) -> None:
    """A user's file must not inherit the label, the classes and the prevalence of the default dataset."""
    dataset = settings.get("dataset", {})
    if "dataset.path" in typed and "dataset" not in typed and dataset.get("path") and dataset.get("sample"):
        raise QsiftError(
            f"dataset.path: your file would be read with the settings of the bundled {dataset['name']} data. "
            "Add dataset=table, or dataset=images."
        )


def _by_key(overrides: Sequence[str]) -> dict[str, str]:
    pairs = (text.partition("=") for text in overrides)
    return {key.lstrip("+"): value for key, _, value in pairs if not key.lstrip("+").startswith("hydra")}


def _axis(override: Override) -> Axis:
    sweep, key = override.value(), override.key_or_group
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None and sweep.end is not None
        log = "log" in sweep.tags
        if key in SEEDS:
            raise QsiftError(f"{key}: seeds are averaged over, never tuned. List them, as in {key}=0,1,2.")
        if not (0 if log else -math.inf) < sweep.start < sweep.end < math.inf:
            raise QsiftError(
                f"{key}: interval({sweep.start},{sweep.end}) will not do. Put the lower end first, "
                "and above 0 with tag(log, ...)."
            )
        return Interval(sweep.start, sweep.end, log)
    if not (values := tuple(dict.fromkeys(map(_unescaped_colon, override.sweep_string_iterator())))):
        raise QsiftError(f"{key}: that sweep holds no value. A range leaves out its end: range(2,5) is 2, 3 and 4.")
    return Steps(values) if override.is_range_sweep() else Choices(values)


def _unescaped_colon(value: str) -> str:
    """Hydra escapes the colon of ``module:function``, although it reads one as it is."""
    is_quoted_or_mapping = value.startswith(("'", '"', "{"))
    return value if is_quoted_or_mapping else value.replace(r"\:", ":")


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
