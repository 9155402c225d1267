"""Starts watching a process of the script's. torch is not imported until the script imports it."""

from __future__ import annotations

import contextlib
import os
from types import ModuleType
from typing import Iterable

from .. import libraries
from ..worker.import_hook import after_import, follow
from . import children, endings, events, journal


def start(folder: str, ignore: Iterable[str]) -> None:
    journal.begin(folder, ignore, _main_process(folder))
    endings.watch_process()
    children.watch()
    follow(name for name in libraries.names() if name != "torch")
    after_import("torch", _watch_torch)


def _main_process(folder: str) -> int:
    """The first Python to start. That need not be the doctor's own child, which may be a launcher."""
    path = os.path.join(folder, events.MAIN_PROCESS)
    with contextlib.suppress(FileExistsError), open(path, "x", encoding="ascii") as file:
        file.write(str(os.getpid()))
    with open(path, encoding="ascii") as file:
        return int(file.read() or 0)


def _watch_torch(torch: ModuleType) -> None:
    from . import hooks

    hooks.install()
