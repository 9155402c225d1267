"""The worker in the doctor's own interpreter. Those that read facts are forked from it."""

import contextlib
import os
import sys
import threading
from typing import TYPE_CHECKING

from ..platforms import processes
from ..probes.platforms import system
from ..probes.worker import calls, protocol, serve
from .threads import spawn
from .worker import DISK_SECONDS, Worker

if TYPE_CHECKING:
    from .supervisor import Supervisor

#: The modules of gather/ that every check uses.
_READERS = ("calls", "packages", "install", "system", "nvml", "toolkit")
_DESCRIPTORS = "/proc/self/fd"


class OwnParent:
    """It imports in the background, once for all of its forks."""

    def __init__(self, supervisor: "Supervisor", may_fork: bool) -> None:
        """With `may_fork`, the doctor is a command that has only just begun, and not part of somebody's program."""
        if may_fork and system.CAN_FORK and os.path.isdir(_DESCRIPTORS) and threading.active_count() == 1:
            self._worker = _fork_of_the_doctor(supervisor)
        else:  # the doctor's site folders are already known, so its worker skips `site`
            self._worker = supervisor.start(sys.executable, "-S")
        path = [os.path.dirname(os.path.dirname(os.path.dirname(__file__))), *sys.path]
        # With no fork, each copy would import all of them again, and use one.
        modules = [f"envdoctor.gather.{name}" for name in _READERS] if system.CAN_FORK else []
        self._ready = spawn(self._worker.call, DISK_SECONDS, calls.preload, modules, path)

    def fork(self) -> Worker:
        self._ready.result()
        return self._worker.fork()


def _fork_of_the_doctor(supervisor: "Supervisor") -> Worker:
    """This saves starting Python again, which is a twelfth of a pre-flight's work."""
    if sys.platform == "win32":
        raise NotImplementedError
    worker = Worker(supervisor)
    descriptor = worker.far_end.fileno()

    def become_a_worker() -> None:
        os.setsid()  # as for any worker that the doctor starts
        # One that a wedged driver holds on to must not keep the watchdog's pipe open, or one of the user's.
        for other in set(map(int, os.listdir(_DESCRIPTORS))) - {1, 2, descriptor}:
            with contextlib.suppress(OSError):
                os.close(other)
        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # as standard input, the lowest that is free
        os.environ[protocol.JOB_MARKER] = supervisor.marker
        serve.prepare(supervisor.scratch)

    with worker.far_end:
        pid = serve.serve_in_a_fork(descriptor, worker.log, become_a_worker)
    worker.started(pid, lambda: serve.poll(pid), lambda: processes.kill_group(pid))
    return worker
