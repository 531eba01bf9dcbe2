"""Run this checkout's qsift, whichever copy the environment has installed."""

import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    source = str(Path(__file__).resolve().parents[1] / "src")
    sys.path.insert(0, source)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
    runpy.run_module("qsift", run_name="__main__")
