"""The folder that ``output=`` names, in which DVC finds a run's metrics and curves."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from qsift.data.output import refuse_overwriting, writing
from qsift.errors import QsiftError

#: What is copied there, of the files that the job has written.
RESULTS = (
    "metrics.json",
    "baselines.csv",
    "roc.csv",
    "precision_recall.csv",
    "losses.csv",
    "steps.csv",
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


def copy_results(folder: Path, output: Path) -> None:
    for name in RESULTS:
        if (folder / name).exists():
            with writing(output / name) as scratch:
                shutil.copyfile(folder / name, scratch)
