"""Starts a process so that it can be ended with all that it starts, and says how one ended."""

import contextlib
import math
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

#: The NTSTATUS values that a crash leaves as the exit code. Source: ntstatus.h.
_CRASHES = {
    0x80000003: "a breakpoint",
    0xC0000005: "an access violation",
    0xC0000006: "an error while paging in a file",
    0xC0000017: "a lack of memory",
    0xC000001D: "an illegal instruction",
    0xC0000044: "its limit of CPU time",
    0xC000007B: "a DLL that is damaged or for another processor",
    0xC0000094: "a division by zero",
    0xC00000FD: "a stack overflow",
    0xC000012D: "too small a paging file",
    0xC0000135: "a missing DLL",
    0xC0000139: "a symbol that a DLL lacks",
    0xC000013A: "Ctrl-C",
    0xC0000142: "a DLL that failed to start",
    0xC0000374: "heap corruption",
    0xC0000409: "an abort or a stack buffer overrun",
    0xC06D007E: "a missing DLL that is loaded on first use",
    0xC06D007F: "a symbol that a DLL loaded on first use lacks",
    0xE06D7363: "an uncaught C++ exception",
}
_FIRST_STATUS = 0x80000000
#: In what `describe_exit` says of a process that has used up its CPU time. 1816 is ERROR_NOT_ENOUGH_QUOTA.
OUT_OF_CPU_TIME = ("SIGPROF", "0xC0000044", "code 1816")


class ProcessTree(NamedTuple):
    process: "subprocess.Popen[bytes]"
    kill: Callable[[], None]  # it, and whatever it has started


def describe_exit(code: int) -> str:
    """`code` is as Popen gives it."""
    if code >= _FIRST_STATUS:
        return f"killed by {_CRASHES.get(code, 'an exception')} (0x{code:08X})"
    if code >= 0:
        return f"exited with code {code}"
    return f"killed by {signal_name(-code)}"


def signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


if sys.platform == "win32":
    #: Popen's settings for a process that Ctrl-C does not reach.
    DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    #: Whether all that `start` has started ends by itself when this process is killed.
    END_WITH_US = True

    def start(command: Sequence[str], inherited: Sequence[int] = (), **settings: Any) -> ProcessTree:
        assert not inherited, "Windows passes on only the standard streams"
        from . import win32

        flags = DETACHED["creationflags"] | win32.CREATE_SUSPENDED  # so that it starts nothing outside the job
        job = win32.ProcessGroup()
        try:
            process = subprocess.Popen(command, creationflags=flags, **settings)
            job.adopt(process)
        except BaseException:
            job.end()
            raise
        return ProcessTree(process, job.end)

    def soft_limit(name: str) -> float:
        return math.inf

else:
    DETACHED: dict[str, Any] = {"start_new_session": True}
    END_WITH_US = False

    def start(command: Sequence[str], inherited: Sequence[int] = (), **settings: Any) -> ProcessTree:
        """`inherited` has descriptors."""
        process = subprocess.Popen(command, pass_fds=inherited, **DETACHED, **settings)
        return ProcessTree(process, lambda: kill_group(process.pid))

    def kill_group(leader: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)

    def soft_limit(name: str) -> float:
        """Of the resource RLIMIT_name. Infinite where there is none."""
        import resource

        limit = resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[0]
        return math.inf if limit == resource.RLIM_INFINITY else limit  # which is -1 only before Python 3.15
