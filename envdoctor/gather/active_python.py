"""Which Python to examine."""

import importlib.util
import os
import sys
from pathlib import Path

from ..model.errors import ResourceError, UsageError
from ..platforms import layout


def choose(requested: str | os.PathLike[str] | None) -> str:
    """`requested` may be a path, a command or an environment's folder. Links are kept: they make a venv a venv."""
    require_current_folder()  # the examined interpreter looks there first for a module
    if requested is not None:
        path = os.path.expanduser(requested)
        interpreter = layout.interpreter_in(path) if os.path.isdir(path) else path
        if os.path.islink(interpreter) and not os.path.exists(interpreter):
            raise UsageError(
                f"--python: {interpreter} leads to {os.path.realpath(interpreter)}, which is not there. "
                "Load or install that Python, or make the environment again"
            )
        if not (found := which(interpreter)):
            raise UsageError(f"--python: {path} is not an interpreter or an environment's folder. Name one")
        return os.path.abspath(found)
    if _has_own_torch():
        return sys.executable
    return os.path.abspath(which("python") or which("python3") or sys.executable)


def require_current_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise ResourceError("the current folder has been deleted; change to one that exists") from None


def which(command: str) -> str | None:
    """What the user's shell would run."""
    found = layout.which(command, search_path())
    return None if found and _only_opens_the_store(found) else found


def _only_opens_the_store(python: str) -> bool:
    """Windows has such a python.exe on PATH, until a Python is installed from the Microsoft Store."""
    folder = Path(python).parent
    return folder.parts[-2:] == ("Microsoft", "WindowsApps") and not any(folder.glob("PythonSoftwareFoundation*"))


def search_path() -> str:
    """PATH as the user has it. `uvx` adds envdoctor's own environment in front."""
    folders = os.get_exec_path()
    if _is_isolated():
        own = os.path.realpath(os.path.dirname(sys.executable))
        folders = [folder for folder in folders if os.path.realpath(folder) != own]
    return os.pathsep.join(folders)


def _is_isolated() -> bool:
    """Whether pipx or uv made this environment for envdoctor alone, so that no job runs in it."""
    prefix = Path(sys.prefix).resolve()
    if (prefix / "pipx_metadata.json").exists() or (prefix / "uv-receipt.toml").exists():
        return True
    # What `uvx` makes has no receipt. It lies in uv's cache, as CACHE/archive-v0/NAME.
    return prefix.parent.name.startswith("archive-v") and (prefix.parent.parent / "CACHEDIR.TAG").exists()


def _has_own_torch() -> bool:
    if "torch" in sys.modules:
        return True
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        return False
    # A torch on PYTHONPATH, as `module load` puts it there, is meant for the user's interpreter.
    return not _is_isolated() or Path(spec.origin).is_relative_to(sys.prefix)
