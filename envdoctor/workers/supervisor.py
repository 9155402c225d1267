"""Owns every worker and temporary file of one run."""

import contextlib
import errno
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence

from ..model.errors import ResourceError
from ..platforms import WINDOWS, processes
from ..probes.platforms import system
from ..probes.worker import protocol
from . import shortages
from .loopback import LoopbackWorker
from .outcome import Outcome, skipped
from .own import OwnParent
from .watchdog import Watchdog
from .worker import PROBES_FOLDER, Worker

BOOT = os.path.join(PROBES_FOLDER, "boot.py")


class Supervisor:
    def __init__(self, job: str | None = None) -> None:
        """Workers of the same `job` do not count each other among a GPU's tenants."""
        self.workers: list[Worker] = []
        self.cancelled = False
        self._shortage: ResourceError | None = None
        self._own_parent: OwnParent | None = None
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        shortages.check_limits()
        try:
            self.scratch = tempfile.mkdtemp(prefix="envdoctor-")
        except OSError as error:
            raise ResourceError(f"cannot make a temporary folder ({error.strerror}). Point TMPDIR at another") from None
        try:
            self._watchdog = Watchdog(self.scratch)
        except OSError:
            os.rmdir(self.scratch)
            raise
        self.marker = job or os.path.basename(self.scratch)

    def new_path(self, label: str) -> str:
        return os.path.join(self.scratch, f"{next(self._numbers)}-{label}")

    def new_folder(self, label: str) -> str:
        path = self.new_path(label)
        os.mkdir(path)
        return path

    def start(self, python: str, *flags: str) -> Worker:
        if system.CAN_FORK:
            return self.start_process([python, *flags])
        from .replay import ReplayingWorker, Snapshot

        return ReplayingWorker(Snapshot(self, [python, *flags]))

    def own_parent(self, may_fork: bool = False) -> OwnParent:
        """The first call starts it."""
        if not self._own_parent:
            self._own_parent = OwnParent(self, may_fork)
        return self._own_parent

    def start_process(self, python: Sequence[str]) -> Worker:
        """`python` is the interpreter, with its flags."""
        worker = LoopbackWorker(self) if WINDOWS else Worker(self)
        with worker.far_end, open(worker.log, "wb") as log:
            try:
                process, kill = processes.start(
                    [*python, BOOT, "worker.serve", worker.address, self.scratch],
                    inherited=[] if WINDOWS else [worker.far_end.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**os.environ, protocol.JOB_MARKER: self.marker},
                )
            except OSError as error:
                if error.errno in (errno.EAGAIN, errno.EMFILE, errno.ENOMEM):  # no fault of that interpreter's
                    raise
                worker.death = Outcome("error", detail=f"cannot run {python[0]}: {error.strerror}")
            else:
                worker.started(process.pid, process.poll, kill)
        return worker

    def no_worker(self, reason: str) -> Worker:
        """Stands in for one that cannot be had. Every call to it is skipped, for this reason."""
        worker = Worker(self)
        worker.death = skipped(reason)
        worker.far_end.close()
        worker.dismiss()
        return worker

    def update_watchdog(self) -> None:
        with self._lock:
            self._watchdog.watch(filter(None, [worker.pid for worker in self.workers]))

    def look_for_shortage(self, outcome: Outcome[object]) -> None:
        if outcome.status in ("error", "crashed") and (
            found := shortages.behind(f"{outcome.detail}\n{outcome.trace}", self.scratch)
        ):
            self._shortage = found
            self.cancel()

    @contextlib.contextmanager
    def naming_shortages(self) -> Iterator[None]:
        """Raises ResourceError, in place of a result or another error, if a worker ran into a limit meanwhile."""
        try:
            yield
        finally:
            if self._shortage:
                raise self._shortage from None

    def cancel(self) -> None:
        """Make every running and later call return as interrupted. Takes no lock, so a signal handler may call it."""
        self.cancelled = True
        for worker in list(self.workers):
            if worker.busy:
                with contextlib.suppress(OSError):
                    worker.channel.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cancel()
        for worker in self.workers[::-1]:  # forks first, so that their parents can still reap them
            worker.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._watchdog.dismiss()
