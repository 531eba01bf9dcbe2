"""Which code and which libraries made a run."""

import hashlib
import json
import platform
import re
import shutil
import subprocess
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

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


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of Python, qsift and its installed dependencies."""
    names = {re.split(r"[^\w.-]", requirement)[0] for requirement in metadata.requires("qsift") or ()}
    installed = {name: found.version for name in sorted(names) for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), "qsift": __version__} | installed


def code_digest(circuit_name: str) -> str:
    """Return a hash of qsift's source and, for a circuit named ``module:function``, of that module's."""
    module, own_circuit, _ = circuit_name.partition(":")
    found = find_spec(module) if own_circuit else None
    theirs = Path(found.origin).read_bytes() if found and found.origin else b""
    return hashlib.sha256(_own_source_hash() + theirs).hexdigest()


@cache
def _own_source_hash() -> bytes:
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=PROJECT_ROOT, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else ""
