"""The doctor's handle on one worker process. Each call has a deadline, and a death is pinned on the running call."""

import contextlib
import functools
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, get_type_hints

from .. import probes
from ..model import codec
from ..model.secrets import shorten
from ..model.steps import CUT_SHORT
from ..platforms import processes
from ..probes.worker import calls, protocol
from .outcome import Outcome, skipped

if TYPE_CHECKING:
    from .supervisor import Supervisor

T = TypeVar("T")
P = ParamSpec("P")
#: Seconds. A function is asked again while the call waits, for a limit that depends on facts still being read.
Timeout = float | Callable[[], float]

PROBES_FOLDER = os.path.dirname(os.path.realpath(probes.__file__))
#: How long a killed worker gets to let go of its GPU. One that a wedged driver holds on to is left behind.
GRACE_SECONDS = 2.0
FORK_SECONDS = 60.0
#: For an import or a scan, which may wait on a network disk.
DISK_SECONDS = 180.0
#: How often a call that is waiting looks whether the process is still there.
LOOK_SECONDS = 1.0
_STACK_BEGINS = ("Fatal Python error", "Stack (most recent call first)", "Windows fatal exception", "Timeout (")
#: In such a stack: our own frames, those of the import system, headings, and the C stack of Python 3.14 and later.
_NOT_QUOTED = (
    "<frozen ", PROBES_FOLDER, f"{os.sep}importlib{os.sep}", "Extension modules:", "hread 0x", "C stack trace",
    'Binary file "', "<truncated rest of calls>",
)  # fmt: skip


@functools.cache
def _result_type(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]


class Worker:
    """No method raises for what the worker does. Once it is dead, every call gives the outcome of its death."""

    def __init__(self, supervisor: "Supervisor") -> None:
        self.supervisor = supervisor
        self.log = supervisor.new_path("log")
        near, self.far_end = socket.socketpair()
        self.channel = protocol.Channel(near)
        self.address = str(self.far_end.fileno())  # how a new process reaches the doctor
        self.lock = threading.RLock()
        self.pid: int | None = None
        self.poll: Callable[[], int | None] = lambda: None
        self._kill_tree: Callable[[], None] = lambda: None
        self.death: Outcome[Any] | None = None
        self.busy = False
        supervisor.workers.append(self)

    def call(self, timeout: Timeout, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Outcome[T]:
        """`function` is one of probes/worker/calls.py, or of gather/calls.py in the doctor's own interpreter."""
        return self._call(timeout, function, args, kwargs)

    def _call(
        self, timeout: Timeout, function: Callable[..., T], args: object, kwargs: object, sockets: Sequence[int] = ()
    ) -> Outcome[T]:
        with self.lock:
            self.busy = True  # before the test below, so that a cancel is either seen here or ends the wait
            try:
                if self.supervisor.cancelled and not self.death:
                    return skipped(CUT_SHORT)
                outcome = self.death or self._exchange(timeout, function, args, kwargs, sockets)
            finally:
                self.busy = False
        self.supervisor.look_for_shortage(outcome)
        return outcome

    def _exchange(
        self, timeout: Timeout, function: Callable[..., T], args: object, kwargs: object, sockets: Sequence[int] = ()
    ) -> Outcome[T]:
        module = function.__module__.removeprefix(probes.__name__)
        limit = timeout if callable(timeout) else lambda: timeout
        try:
            self._await_connection(limit)
            self.channel.socket.settimeout(limit())
            self.channel.send({"call": f"{module}:{function.__name__}", "args": args, "kwargs": kwargs}, sockets)
            self._await_reply(limit)
            reply = self.channel.receive()
        except TimeoutError:
            self.death = Outcome("timeout", detail=f"no answer within {limit():g} s", trace=self._last_words())
            self._kill(patience=0.2)
        except (EOFError, OSError, ValueError):
            if self.supervisor.cancelled:
                self.death = skipped(CUT_SHORT)
                self._kill(patience=0.2)
            else:
                code = self._kill(GRACE_SECONDS)  # it is past changing its exit code; this ends what it started
                detail = "stopped answering" if code is None else processes.describe_exit(code)
                self.death = Outcome("crashed", detail=detail, trace=self._last_words())
        else:
            if "value" not in reply:
                return Outcome(**reply)
            try:
                return Outcome("passed", codec.load(_result_type(function), reply["value"]))
            except TypeError as error:  # it holds what a package said of itself, which may be anything
                return Outcome("error", detail=f"{function.__name__} gave an unusable answer: {error}")
        return self.death

    def _await_connection(self, limit: Callable[[], float]) -> None:
        """A process that has inherited its socket is connected from the start."""

    def _await_reply(self, limit: Callable[[], float]) -> None:
        """The socket alone would not show a crash, if the worker has forked and its child still holds the other end."""
        started = time.monotonic()
        while (left := started + limit() - time.monotonic()) > 0:
            self.channel.socket.settimeout(min(left, LOOK_SECONDS))
            try:
                self.channel.socket.recv(1, socket.MSG_PEEK)
            except TimeoutError:
                if self.supervisor.cancelled or self._has_ended():  # on Windows a shutdown ends no wait
                    raise EOFError from None
            else:
                self.channel.socket.settimeout(max(left, LOOK_SECONDS))
                return
        raise TimeoutError

    def _has_ended(self) -> bool:
        import psutil

        with contextlib.suppress(psutil.Error, OSError):
            return self.pid is not None and psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        return False

    def fork(self) -> "Worker":
        if sys.platform == "win32":
            raise NotImplementedError
        child = Worker(self.supervisor)
        with child.far_end:
            forked = self._call(FORK_SECONDS, calls.fork, [child.log], {}, [child.far_end.fileno()])
        if forked.passed:
            pid = forked.value
            child.started(pid, lambda: self._poll_child(pid), lambda: processes.kill_group(pid))
        else:
            child.death = forked
        return child

    def started(self, pid: int, poll: Callable[[], int | None], kill: Callable[[], None]) -> None:
        self.pid, self.poll, self._kill_tree = pid, poll, kill
        self.supervisor.update_watchdog()

    def _poll_child(self, pid: int) -> int | None:
        if sys.platform == "win32":
            raise NotImplementedError
        with self.lock:
            outcome = self.death or self._exchange(FORK_SECONDS, calls.poll, [pid], {})
        return outcome.value if outcome.passed else -signal.SIGKILL  # a fork dies with its parent

    def _kill(self, patience: float) -> int | None:
        if not self.pid:
            return None
        self._kill_tree()
        self.pid = None
        self.supervisor.update_watchdog()
        deadline = time.monotonic() + patience
        while (code := self.poll()) is None and time.monotonic() < deadline:
            time.sleep(0.002)
        return code

    def dismiss(self) -> None:
        """Let the process end in its own time. For one that holds no GPU."""
        with self.lock:
            self.death = self.death or skipped("the worker was closed")
            self.channel.socket.close()

    def close(self) -> None:
        """End the process, and return once it has let go of its GPU."""
        with self.lock:
            self.dismiss()
            self._kill(GRACE_SECONDS)

    def _last_words(self) -> str:
        """The end of its output, and the top of the stack that Python prints in a crash or a hang."""
        try:
            with open(self.log, "rb") as log:
                start = log.seek(max(0, os.path.getsize(self.log) - 20_000))
                lines = log.read().decode(errors="replace").splitlines()
        except OSError:
            return ""
        whole_lines = lines[1:] if start else lines
        telling = [line for line in whole_lines if line.strip() and not any(mark in line for mark in _NOT_QUOTED)]
        lines = [shorten(line, 300) for line in telling]
        fatal = next((at for at, line in enumerate(lines) if line.startswith(_STACK_BEGINS)), len(lines))
        return "\n".join(lines[max(0, fatal - 6) : fatal] + lines[fatal + 1 : fatal + 5])
