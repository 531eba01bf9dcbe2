"""Which code and which libraries made a run."""

import json
import platform
import re
import shutil
import subprocess
from importlib import metadata

from qsift import __version__
from qsift.files import PROJECT_ROOT


def code_tags() -> dict[str, str]:
    """Return qsift's version and, for a checkout or an install from git, its commit."""
    tags = {"qsift.version": __version__}
    if (PROJECT_ROOT / ".git").exists() and shutil.which("git"):
        changed = _git("status", "--porcelain", "--untracked-files=no")
        tags |= {
            "mlflow.source.git.commit": _git("rev-parse", "HEAD"),
            "qsift.uncommitted": str(bool(changed)),
        }
    else:
        origin = json.loads(metadata.distribution("qsift").read_text("direct_url.json") or "{}")
        tags["mlflow.source.git.commit"] = origin.get("vcs_info", {}).get("commit_id", "")
    return {key: value for key, value in tags.items() if value}


def library_versions() -> dict[str, str]:
    """Return the versions of Python, qsift and its installed dependencies."""
    names = {re.split(r"[^\w.-]", requirement)[0] for requirement in metadata.requires("qsift") or ()}
    installed = {name: found.version for name in sorted(names) for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), "qsift": __version__} | installed


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=PROJECT_ROOT, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else ""
