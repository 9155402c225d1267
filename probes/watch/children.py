"""Has every Python that this process starts watched too, while the script sees its environment as it was."""

from __future__ import annotations

import functools
import os
from typing import Any, Mapping

from ..worker.import_hook import after_import
from . import endings, journal

_PATH = "PYTHONPATH"


def watch() -> None:
    others = [entry for entry in os.environ.get(_PATH, "").split(os.pathsep) if entry != journal.folder]
    if others:
        os.environ[_PATH] = os.pathsep.join(others)
    else:
        del os.environ[_PATH]
    _pass_on()
    after_import("subprocess", _watch_subprocess)
    after_import("multiprocessing.process", _watch_multiprocessing)


def _with_our_folder(environment: Mapping[Any, Any]) -> str:
    return os.pathsep.join(filter(None, [journal.folder, os.fspath(environment.get(_PATH, ""))]))


def _pass_on() -> None:
    """putenv changes what children inherit, and leaves os.environ alone."""
    os.putenv(_PATH, _with_our_folder(os.environ))


def _watch_subprocess(subprocess: Any) -> None:
    original = subprocess.Popen.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        _pass_on()
        if kwargs.get("env") is not None:
            kwargs["env"] = {**kwargs["env"], _PATH: _with_our_folder(kwargs["env"])}
        original(self, *args, **kwargs)

    subprocess.Popen.__init__ = __init__


def _watch_multiprocessing(process: Any) -> None:
    start, bootstrap = process.BaseProcess.start, process.BaseProcess._bootstrap

    @functools.wraps(start)
    def start_watched(self: Any) -> None:
        _pass_on()
        start(self)

    @functools.wraps(bootstrap)
    def bootstrap_watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        # multiprocessing catches the child's exception itself, and ends the child without running atexit.
        self.run = functools.partial(endings.run_child, self.run)
        return bootstrap(self, *args, **kwargs)

    process.BaseProcess.start, process.BaseProcess._bootstrap = start_watched, bootstrap_watched
