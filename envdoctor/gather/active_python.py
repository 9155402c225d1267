"""Which Python to examine."""

import importlib.util
import os
import shutil
import sys

from ..model.errors import UsageError


def choose(requested: str | os.PathLike[str] | None) -> str:
    """`requested` may be a path, a command or an environment's folder. Links are kept: they make a venv a venv."""
    if requested is not None:
        path = os.path.expanduser(requested)
        found = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
        if not found:
            raise UsageError(f"--python: {path} is not an interpreter, or an environment's folder")
        return os.path.abspath(found)
    if "torch" in sys.modules or ((spec := importlib.util.find_spec("torch")) and spec.origin):
        return sys.executable
    return os.path.abspath(shutil.which("python") or shutil.which("python3") or sys.executable)
