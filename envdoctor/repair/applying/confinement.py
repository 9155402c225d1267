"""Keeps installers inside the environment, and lets none of them outlive its run."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from ...gather.install.fix_record import STATE
from ...model.errors import ResourceError
from ...model.units import numbers
from ...platforms import processes
from ..tools import ToolFailed, Tools
from . import layout

#: Every program that is started to change an environment inherits this variable, which holds the prefix.
_MARK = "ENVDOCTOR_CHANGING"
_PATIENCE = 10  # seconds
#: Where two packages have the same file and uv copies, 0.5 was seen to write into the file, and this one not to.
_UV_REPLACES_SINCE = (0, 14)


@contextlib.contextmanager
def confined(prefix: str, tools: Tools) -> Iterator[None]:
    variables: dict[str, str | None] = {_MARK: prefix, "CONDA_REGISTER_ENVS": "false", "PIP_USER": "false"}
    variables |= dict.fromkeys(("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"))
    if layout.is_conda(prefix):
        # Outside a venv, pip uninstalls the old version from wherever it finds it.
        variables |= {"PYTHONNOUSERSITE": "1", "PYTHONPATH": None}
    if _uv_overwrites(prefix, tools):
        variables["UV_LINK_MODE"] = "hardlink"
    earlier, tools.variables = tools.variables, {**tools.variables, **variables}
    try:
        yield
    finally:
        tools.variables = earlier
        end_tools(prefix)


def end_tools(prefix: str) -> None:
    """Only the holder of the lock may call this, since no other run's programs can then be at work."""
    if processes.END_WITH_US:
        return
    deadline = time.monotonic() + _PATIENCE
    while marked := [each for each in psutil.process_iter() if _is_marked(each, prefix)]:
        if time.monotonic() > deadline:
            raise ResourceError(
                f"Process {marked[0].pid} is still changing {prefix}. Run this again when it has ended."
            )
        for each in marked:
            with contextlib.suppress(psutil.Error):
                each.kill()
        time.sleep(0.05)


def _is_marked(process: psutil.Process, prefix: str) -> bool:
    try:
        return process.pid != os.getpid() and process.environ().get(_MARK) == prefix
    except (psutil.Error, OSError):
        return False


def may_link(prefix: str, tools: Tools) -> bool:
    """Whether large binaries are safe as hard links. An old uv spares them only if it can link from its cache."""
    if not _uv_overwrites(prefix, tools):
        return True
    try:
        cache = tools.run("Starting uv", ["uv", "cache", "dir", "--color", "never"]).splitlines()[-1]
        os.makedirs(cache, exist_ok=True)
        with (
            tempfile.NamedTemporaryFile(dir=cache) as file,
            tempfile.TemporaryDirectory(dir=os.path.join(prefix, STATE)) as folder,
        ):
            os.link(file.name, os.path.join(folder, "link"))
    except (OSError, ToolFailed):
        return False
    return not os.environ.get("UV_NO_CACHE")


def _uv_overwrites(prefix: str, tools: Tools) -> bool:
    settings = Path(prefix, "pyvenv.cfg")
    if not settings.is_file() or b"\nuv =" not in b"\n" + settings.read_bytes():
        return False
    try:
        return numbers(tools.run("Starting uv", ["uv", "--version"]).removeprefix("uv ")) < _UV_REPLACES_SINCE
    except ToolFailed:
        return False
