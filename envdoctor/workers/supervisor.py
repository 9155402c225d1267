"""Starts workers, gives each call a deadline, pins a death on the call that was running, and cleans up."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..model.steps import CUT_SHORT, Status
from ..probes.worker import protocol

BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(protocol.__file__))), "boot.py")
#: How long a killed worker gets to let go of its GPU. One that a wedged driver holds on to is left behind.
GRACE_SECONDS = 2.0


class Outcome(NamedTuple):
    status: Status
    value: Any = None
    detail: str = ""
    trace: str = ""

    @property
    def passed(self) -> bool:
        return self.status == "passed"


class Worker:
    """The doctor's handle on one worker process (probes/worker.py). No method raises for what the worker does."""

    def __init__(self, supervisor: "Supervisor") -> None:
        self.supervisor = supervisor
        self.log = supervisor.new_path("log")
        near, self.far_end = socket.socketpair()
        self.channel = protocol.Channel(near)
        self.lock = threading.RLock()
        self.pid: int | None = None
        self.poll: Callable[[], int | None] = lambda: None
        self.death: Outcome | None = None  # every later call gives this
        self.busy = False
        supervisor.workers.append(self)

    def call(self, function: str, *args: object, timeout: float, descriptors: Sequence[int] = ()) -> Outcome:
        with self.lock:
            self.busy = True  # before the test below, so that a cancel is either seen here or ends the wait
            try:
                if self.supervisor.cancelled and not self.death:
                    return Outcome("skipped", detail=CUT_SHORT)
                return self.death or self._exchange(function, args, timeout, descriptors)
            finally:
                self.busy = False

    def _exchange(self, function: str, args: object, timeout: float, descriptors: Sequence[int] = ()) -> Outcome:
        try:
            self.channel.socket.settimeout(timeout)
            self.channel.send({"call": function, "args": args}, descriptors)
            reply = self.channel.receive()
        except TimeoutError:
            self.death = Outcome("timeout", detail=f"no answer within {timeout:g} s", trace=self._last_words())
            self._kill(patience=0.2)
        except (EOFError, OSError, ValueError):
            if self.supervisor.cancelled:
                self.death = Outcome("skipped", detail=CUT_SHORT)
                self._kill(patience=0.2)
            else:
                code = self._kill(GRACE_SECONDS)  # it is past changing its exit code; this ends what it started
                self.death = Outcome("crashed", detail=_describe_exit(code), trace=self._last_words())
        else:
            return Outcome("passed", reply["value"]) if "value" in reply else Outcome(**reply)
        return self.death

    def fork(self) -> "Worker":
        child = Worker(self.supervisor)
        with child.far_end:
            forked = self.call(".worker.serve:fork", child.log, timeout=60, descriptors=[child.far_end.fileno()])
        if forked.passed:
            child.pid = forked.value
            child.poll = lambda: self._poll_child(forked.value)
        else:
            child.death = forked
        return child

    def _poll_child(self, pid: int) -> int | None:
        with self.lock:
            outcome = self.death or self._exchange(".worker.serve:poll", [pid], GRACE_SECONDS)
        return outcome.value if outcome.passed else -signal.SIGKILL  # a fork dies with its parent

    def _kill(self, patience: float) -> int | None:
        if not self.pid:
            return None
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        self.pid = None
        deadline = time.monotonic() + patience
        while (code := self.poll()) is None and time.monotonic() < deadline:
            time.sleep(0.002)
        return code

    def close(self) -> None:
        """End the process, and return once it has let go of its GPU."""
        with self.lock:
            self.death = self.death or Outcome("skipped", detail="the worker was closed")
            self._kill(GRACE_SECONDS)
            self.channel.socket.close()

    def _last_words(self) -> str:
        with contextlib.suppress(OSError), open(self.log, "rb") as log:
            log.seek(max(0, os.path.getsize(self.log) - 20_000))
            lines = log.read().decode(errors="replace").splitlines()
            ours = ("<frozen ", os.path.dirname(BOOT), "/importlib/", "Extension modules:", "most recent call first")
            lines = [line[:300] for line in lines if line.strip() and not any(mark in line for mark in ours)]
            fatal = next((at for at, line in enumerate(lines) if line.startswith("Fatal Python error")), len(lines))
            return "\n".join(lines[max(0, fatal - 6) : fatal] + lines[fatal + 1 : fatal + 5])
        return ""


def _describe_exit(code: int | None) -> str:
    if code is None:
        return "stopped answering"
    if code >= 0:
        return f"exited with code {code}"
    name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
    return f"killed by {name}"


class Supervisor:
    """Owns every worker and temporary file of one run."""

    def __init__(self, job: str | None = None) -> None:
        self.scratch = tempfile.mkdtemp(prefix="envdoctor-")
        self.marker = job or os.path.basename(self.scratch)
        self.workers: list[Worker] = []
        self.cancelled = False
        self._numbers = itertools.count()

    def new_path(self, label: str) -> str:
        return os.path.join(self.scratch, f"{next(self._numbers)}-{label}")

    def new_folder(self, label: str) -> str:
        path = self.new_path(label)
        os.mkdir(path)
        return path

    def start(self, python: str, *flags: str) -> Worker:
        worker = Worker(self)
        descriptor = worker.far_end.fileno()
        environment = {**os.environ, "TMPDIR": self.scratch, protocol.JOB_MARKER: self.marker}
        with worker.far_end, open(worker.log, "wb") as log:
            try:
                process = subprocess.Popen(
                    [python, *flags, BOOT, "worker.serve", str(descriptor)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=environment,
                    pass_fds=[descriptor],
                    start_new_session=True,
                )
            except OSError as error:
                worker.death = Outcome("error", detail=f"cannot run {python}: {error.strerror}")
            else:
                worker.pid, worker.poll = process.pid, process.poll
        return worker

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
