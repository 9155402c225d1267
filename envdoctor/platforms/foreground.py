"""The script of `run` as a child process, whose terminal, signals and exit code stay its own."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

import psutil

from . import processes

_PR_SET_PDEATHSIG = 1
_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
#: These mean that the program went wrong. Any other signal was sent to it.
_CRASHES = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS")
_STATUSES = {0xC0000005: "SIGSEGV", 0xC000001D: "SIGILL", 0xC000013A: "SIGINT"}
#: Windows ends a program that crashes with one of these. sys.exit(-1) gives a code above them.
_ERROR_STATUSES = range(0xC0000000, 0xF0000000)


@contextlib.contextmanager
def _ignoring(*numbers: int) -> Iterator[None]:
    """The terminal sends them to the script too."""
    with contextlib.ExitStack() as stack:
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield


def _waited_for(child: "subprocess.Popen[bytes]", seconds: float) -> int | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.poll()


if sys.platform == "win32":
    from . import win32

    class ScriptProcess:
        def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
            self._group = win32.ProcessGroup(may_leave=True)
            self._child = subprocess.Popen(
                command, env=environment, close_fds=False, creationflags=win32.CREATE_SUSPENDED
            )
            self._group.adopt(self._child)

        @contextlib.contextmanager
        def taking_signals(self) -> Iterator[None]:
            with _ignoring(signal.SIGINT, signal.SIGBREAK):
                yield
            self._group.release()  # what the script has left running stays, as after `python`

        def wait(self, seconds: float) -> int | None:
            return _waited_for(self._child, seconds)

        def note_descendants(self) -> None:
            """The job object has them."""

        def interrupt(self) -> None:
            """Ctrl-C cannot be sent without reaching all that shares the console, such as the batch file above us."""
            self.kill()

        def kill(self) -> None:
            self._group.end()

else:
    _SIGNALS = {getattr(signal, name) for name in (*_PASSED_ON, "SIGCHLD")}

    def _die_with_parent() -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    class ScriptProcess:
        def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
            # Descriptors stay open, as they would for `python`.
            before = _die_with_parent if sys.platform == "linux" else None
            self._child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=before)
            self._descendants: set[psutil.Process] = set()

        @contextlib.contextmanager
        def taking_signals(self) -> Iterator[None]:
            if sys.platform == "darwin":  # which has no sigtimedwait
                with _ignoring(signal.SIGINT):
                    yield
                return
            before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
            try:
                yield
            finally:
                while signal.sigtimedwait(_SIGNALS, 0):
                    pass
                signal.pthread_sigmask(signal.SIG_SETMASK, before)

        def wait(self, seconds: float) -> int | None:
            """Its exit code, if it ends in that time. A signal that comes meanwhile is passed on."""
            if sys.platform == "darwin":
                return _waited_for(self._child, seconds)
            if self._child.poll() is None and (received := signal.sigtimedwait(_SIGNALS, seconds)):
                from_keyboard = not received.si_pid and received.si_signo != signal.SIGHUP  # so the script has it
                if received.si_signo != signal.SIGCHLD and not from_keyboard:
                    self._child.send_signal(received.si_signo)
            return self._child.poll()

        def note_descendants(self) -> None:
            """They can no longer be found once the script has ended."""
            with contextlib.suppress(psutil.Error):
                self._descendants.update(psutil.Process(self._child.pid).children(recursive=True))

        def interrupt(self) -> None:
            """As Ctrl-C does, so that it closes its files."""
            self.note_descendants()
            self._child.send_signal(signal.SIGINT)

        def kill(self) -> None:
            """The script, and all that it started."""
            if self._child.poll() is None:
                self.note_descendants()
                self._child.kill()
            for process in self._descendants:
                with contextlib.suppress(psutil.Error):
                    process.kill()


def signal_of(code: int) -> str | None:
    """The name of the signal that an exit code stands for."""
    if code in _ERROR_STATUSES:
        return _STATUSES.get(code, "SIGABRT")
    return processes.signal_name(-code) if code < 0 else None


def describe_signal(code: int) -> str:
    """For an exit code that stands for one."""
    if code < 0:
        return f"Signal {-code} ({signal_of(code)}) received"
    return processes.describe_exit(code)


def is_crash(name: str) -> bool:
    return name in _CRASHES


def exit_as(code: int) -> NoReturn:
    """A shell, or a scheduler, then sees the script's own end."""
    if sys.platform != "win32" and code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or our core dump would replace the script's
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(ctypes.c_int(code).value)
