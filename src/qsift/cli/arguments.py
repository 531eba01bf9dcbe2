"""What the user typed. This module stays light, so that help answers at once."""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from qsift import __version__
from qsift.errors import QsiftError

_COMMANDS = {
    "train": (
        "fit a quantum autoencoder that flags anomalies",
        "qsift train",
        "qsift train dataset.normal=3 dataset.anomalous=rest circuit.layers=12",
        "qsift train dataset=creditcard register=cards alias=champion",
        "qsift train experiment=qibo_tutorial",
        "qsift train -m circuit.layers=6,12,24 seed=0,1,2",
    ),
    "select": (
        "select features with a quantum-kernel SVM (QFIS)",
        "qsift select",
        "qsift select dataset=table dataset.path=claims.csv dataset.label=Fraud",
        "qsift select selection.max_features=5 selection.kpi=roc_auc",
        "qsift select backend=aer backend.device=fake_guadalupe",
        "qsift select compute=dask",
        "qsift select compute=gpu",
    ),
    "predict": (
        "score a file with a trained model",
        "qsift predict model=models:/cards@champion input=payments.csv output=scores.csv",
        "qsift predict model=models:/cards/1 input=payments.parquet output=scores.parquet keep=[Time]",
    ),
    "evaluate": (
        "judge trained models on a new file, and look for drift",
        "qsift evaluate model=models:/cards@champion input=july.csv",
        "qsift evaluate model=[models:/cards/2,models:/cards/1] input=july.csv",
        "qsift evaluate model=models:/cards/1 input=july.csv decision.alert_rate=0.01 register=cards alias=champion",
    ),
    "prepare": (
        "build a dataset's processed form",
        "qsift prepare dataset=mnist",
        "qsift prepare dataset=creditcard_full",
    ),
    "ui": ("open MLflow's UI over this folder's runs", "qsift ui", "qsift ui --port 5001"),
}


@dataclass(frozen=True)
class Request:
    """A command and its options."""

    command: str
    overrides: list[str] = field(default_factory=list)
    sweep: bool = False
    #: Whether several values for a key start a sweep without ``-m``, which ``mlflow run`` cannot pass.
    may_sweep: bool = False
    config: Path | None = None
    config_dir: Path | None = None
    show: bool = False
    port: int = 5000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise QsiftError(f"{message}. See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> Request:
    """Read a command line, where ``--key value``, as ``mlflow run -P`` writes it, means ``key=value``."""
    from_mlflow = any(word.startswith("--overrides=") for word in words)
    words = [
        part
        for word in words or ["--help"]
        for part in (shlex.split(word.partition("=")[2]) if word.startswith("--overrides=") else [word])
    ]
    known, rest = _parser().parse_known_args(words)
    overrides, remaining = [], iter(rest)
    for word in remaining:
        paired = word.startswith("--") and "=" not in word
        overrides.append(f"{word[2:]}={next(remaining, '')}" if paired else word.removeprefix("--"))
    if known.command == "ui" and overrides:
        raise QsiftError("ui: takes only --port. The store is MLFLOW_TRACKING_URI, else mlflow.db in this folder.")
    return Request(overrides=overrides, may_sweep=from_mlflow, **vars(known))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="qsift",
        description="Quantum anomaly detection and feature selection, as tracked experiments.",
        epilog=_examples([examples[0] for _, *examples in _COMMANDS.values()]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"qsift {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, *examples) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=purpose,
            description=purpose[0].upper() + purpose[1:] + ".",
            usage="%(prog)s [options]" + ("" if name == "ui" else " [key=value ...]"),
            epilog=_examples(examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name == "ui":
            command.add_argument("--port", type=int, default=5000, help="port on 127.0.0.1 (default: 5000)")
            continue
        command.add_argument("--show", action="store_true", help="print every setting and stop")
        command.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own config groups")
        if name in ("train", "select"):
            command.add_argument("--config", type=Path, metavar="FILE", help="start from a run's config.yaml")
            command.add_argument(
                "-m",
                "--multirun",
                dest="sweep",
                action="store_true",
                help="sweep over comma-separated values",
            )
    return parser


def _examples(lines: Sequence[str]) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in lines)
