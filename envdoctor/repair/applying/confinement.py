"""Keeps installers inside the environment, and lets none of them outlive its run."""

import contextlib
import os
import time
from collections.abc import Iterator

import psutil

from ...model.errors import ResourceError
from ..tools import Tools
from . import layout

#: Every program that is started to change an environment inherits this variable, which holds the prefix.
_MARK = "ENVDOCTOR_CHANGING"
_PATIENCE = 10  # seconds


@contextlib.contextmanager
def confined(prefix: str, tools: Tools) -> Iterator[None]:
    variables: dict[str, str | None] = {_MARK: prefix, "CONDA_REGISTER_ENVS": "false", "PIP_USER": "false"}
    variables |= dict.fromkeys(("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"))
    if layout.is_conda(prefix):
        # Outside a venv, pip uninstalls the old version from wherever it finds it.
        variables |= {"PYTHONNOUSERSITE": "1", "PYTHONPATH": None}
    earlier, tools.variables = tools.variables, {**tools.variables, **variables}
    try:
        yield
    finally:
        tools.variables = earlier
        end_tools(prefix)


def end_tools(prefix: str) -> None:
    """Only the holder of the lock may call this, since no other run's programs can then be at work."""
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
    return True
