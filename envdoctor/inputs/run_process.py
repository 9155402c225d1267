"""The script as a child process, whose signals and exit code stay its own. All that differs on Windows is here."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

import psutil

_PR_SET_PDEATHSIG = 1
_HAS_SIGNALS = hasattr(signal, "sigtimedwait")
_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
#: These mean that the program went wrong. Any other signal was sent to it.
_CRASHES = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS")
#: Windows ends a program that crashes with a status from here on.
_FIRST_ERROR_STATUS = 0xC0000000
_STATUSES = {0xC0000005: "SIGSEGV", 0xC000001D: "SIGILL", 0xC000013A: "SIGINT"}


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class ScriptProcess:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        # Descriptors stay open, as they would for `python`.
        before = _die_with_parent if sys.platform == "linux" else None
        self._child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=before)
        self._signals = {getattr(signal, name) for name in (*_PASSED_ON, "SIGCHLD") if _HAS_SIGNALS}
        self._descendants: set[psutil.Process] = set()

    @contextlib.contextmanager
    def taking_signals(self) -> Iterator[None]:
        if _HAS_SIGNALS:
            before = signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)
            try:
                yield
            finally:
                while signal.sigtimedwait(self._signals, 0):
                    pass
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
        else:
            handler = signal.signal(signal.SIGINT, lambda *_: None)  # the console sends Ctrl-C to the script too
            try:
                yield
            finally:
                signal.signal(signal.SIGINT, handler)

    def wait(self, seconds: float) -> int | None:
        """Its exit code, if it ends in that time. A signal that comes meanwhile is passed on."""
        if not _HAS_SIGNALS:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(seconds)
        elif self._child.poll() is None and (received := signal.sigtimedwait(self._signals, seconds)):
            from_keyboard = not received.si_pid and received.si_signo != signal.SIGHUP  # so the script has it already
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
        self._child.send_signal(signal.SIGINT if _HAS_SIGNALS else signal.SIGTERM)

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
    if code >= _FIRST_ERROR_STATUS:
        return _STATUSES.get(code, "SIGABRT")
    if code >= 0:
        return None
    return next((each.name for each in signal.Signals if each == -code), f"signal {-code}")


def is_crash(name: str) -> bool:
    return name in _CRASHES


def exit_as(code: int) -> NoReturn:
    """A shell, or a scheduler, then sees the script's own end."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or our core dump would replace the script's
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(ctypes.c_int(code).value)
