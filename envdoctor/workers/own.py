"""The worker in the doctor's own interpreter. Those that read facts are forked from it."""

import os
import sys
from typing import TYPE_CHECKING

from ..probes.platforms import system
from ..probes.worker import calls
from .threads import spawn
from .worker import DISK_SECONDS, Worker

if TYPE_CHECKING:
    from .supervisor import Supervisor

#: The modules of gather/ that every check uses.
_READERS = ("calls", "packages", "install", "system", "nvml", "toolkit")


class OwnParent:
    """It imports in the background, once for all of its forks."""

    def __init__(self, supervisor: "Supervisor") -> None:
        # The doctor's site folders are already known, so its worker skips `site`.
        self._worker = supervisor.start(sys.executable, "-S")
        path = [os.path.dirname(os.path.dirname(os.path.dirname(__file__))), *sys.path]
        # With no fork, each copy would import all of them again, and use one.
        modules = [f"envdoctor.gather.{name}" for name in _READERS] if system.CAN_FORK else []
        self._ready = spawn(self._worker.call, DISK_SECONDS, calls.preload, modules, path)

    def fork(self) -> Worker:
        self._ready.result()
        return self._worker.fork()
