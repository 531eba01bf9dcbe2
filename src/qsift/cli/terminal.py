"""What the user sees: notices and progress on stderr, the closing summary on stdout."""

import logging
import os
import sys
import textwrap
from collections.abc import Mapping

from tqdm import tqdm

from qsift.files import cache_root

_BAR = "{desc} {percentage:3.0f}%|{bar:24}| {n:,}/{total:,} [{elapsed}<{remaining}]"
_COUNT = "{desc} {n:,} [{elapsed}]"


class Terminal:
    """A ``Monitor`` that only shows."""

    def __init__(self, bars: bool = True) -> None:
        self._bars = bars
        self._bar: tqdm | None = None
        self._label = ""

    def say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)

    def progress(self, label: str, done: int, total: int | None) -> None:
        if self._bar is None or label != self._label or done < self._bar.n:
            self.close()
            self._label = label
            self._bar = tqdm(
                desc=label,
                total=total,
                initial=done,
                disable=not self._bars,
                mininterval=0.1 if sys.stderr.isatty() else 10,  # a log file keeps every redraw
                bar_format=_BAR if total else _COUNT,
            )
        self._bar.total = total
        self._bar.update(done - self._bar.n)
        if done == total:
            self._bar.close()

    def measure(self, metrics: Mapping[str, float], step: int) -> None:
        """Histories are for the tracking store."""

    def tag(self, key: str, value: str) -> None:
        self.say(f"{key}: {value}")

    def close(self) -> None:
        """Finish the progress bar's line."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def print_summary(rows: Mapping[str, str]) -> None:
    """Print headings and their text in two columns."""
    width = max(map(len, rows)) + 2
    print()
    for heading, text in rows.items():
        print(f"{heading:{width}}" + textwrap.indent(text, " " * width)[width:], flush=True)


def hush_libraries() -> None:
    """Keep libraries' routine notices off the terminal, their files in the cache and their retries short."""
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
    # TensorFlow's import writes a settings file there if it can.
    os.environ.setdefault("KERAS_HOME", str(cache_root() / "keras"))
    if not os.environ.get("QSIFT_DEBUG"):
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)  # each retry; the last is an error anyway
