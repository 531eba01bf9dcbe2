"""A finished job's files: in its run, and in the folder that ``output=`` names, where DVC finds them."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from qsift.data.output import refuse_overwriting, writing
from qsift.errors import QsiftError
from qsift.evaluation.outcome import Outcome
from qsift.evaluation.page import write_page
from qsift.models.storage import MODEL_FOLDER

if TYPE_CHECKING:
    from qsift.tracking.runs import Run

#: What is copied there, of the files that the job has written.
RESULTS = (
    "metrics.json",
    "baselines.csv",
    "roc.csv",
    "precision_recall.csv",
    "losses.csv",
    "steps.csv",
    "drift.csv",
    "periods.csv",
    "device_comparison.csv",
    "device_scores.csv",
    "device_jobs.csv",
)


def check_output(output: Path, inputs: Sequence[Path]) -> None:
    """Raise if the results could not be written, or if one would replace an input."""
    for name in RESULTS:
        refuse_overwriting(output / name, inputs)
        if (output / name).is_dir():
            raise QsiftError(f"output: {output / name} is a folder, where a file has to go. Name another place.")
    nearest = next(place for place in (output, *output.absolute().parents) if place.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise QsiftError(f"output: cannot write in {nearest} ({error.strerror}). Name another folder.") from None


def publish(run: "Run", outcome: Outcome, summary: Mapping[str, str], folder: Path) -> None:
    """Add ``metrics.json`` and the page to a job's files, and log them with its tags and its summary."""
    repeatable = {key: value for key, value in outcome.metrics.items() if key != "fit_seconds"}
    (folder / "metrics.json").write_text(json.dumps(repeatable, indent=2) + "\n")
    write_page(folder, run.name, summary)
    run.tag(outcome.tags)
    run.describe(summary)
    run.log_files(folder, but=MODEL_FOLDER)


def copy_results(folder: Path, output: Path) -> None:
    for name in RESULTS:
        if (folder / name).exists():
            with writing(output / name) as scratch:
                shutil.copyfile(folder / name, scratch)
