"""Windows. posix.py has the same names, and says what they are for."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import functools
import io
import os
import socket
import sys
from ctypes import c_void_p
from typing import Iterator, Sequence

assert sys.platform == "win32"

import msvcrt  # noqa: E402

from . import jobs  # noqa: E402

CAN_FORK = False
HAS_CAPS = True
LIBCUDA = "nvcuda.dll"
NVRTC_BUILTINS = "nvrtc-builtins64_*.dll"
MODULE_SUFFIX = ".pyd"
CXX = "cl"
QUICK_BUILD = ["/O1"]
HOME = "USERPROFILE"
SETTINGS_FOLDERS = ("APPDATA", "LOCALAPPDATA")

#: SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX and SEM_NOOPENFILEERRORBOX.
_NO_DIALOGS = 0x8003
_LONGEST_PATH = 32768
_APPEND_ONLY, _SHARE_ALL, _EXISTING = 0x100084, 0x7, 3
_THIS_PROCESS = c_void_p(-1)
_TICKS_A_SECOND = 10**7
# A copy of our own, since other code sets the prototypes of ctypes.windll.kernel32.
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.GetModuleHandleW.restype = _kernel32.CreateFileW.restype = c_void_p


def prepare_worker(scratch: str) -> None:
    os.environ.update(TMPDIR=scratch, TEMP=scratch, TMP=scratch)
    _kernel32.SetErrorMode(_NO_DIALOGS)
    # They go to a file. In the legacy code page, a library that prints what any console can show would raise.
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def allow_many_open_files() -> None:
    """Windows sets no limit worth raising."""


@functools.lru_cache(maxsize=None)
def _own_job() -> jobs.Job:
    job = jobs.Job()
    job.add(_THIS_PROCESS)
    return job


class _MemoryCounters(ctypes.Structure):
    """PROCESS_MEMORY_COUNTERS."""

    _fields_ = (("others", ctypes.c_size_t * 7), ("committed", ctypes.c_size_t), ("peak", ctypes.c_size_t))


class Caps:
    def __init__(self, seconds: float) -> None:
        counters = _MemoryCounters()
        jobs.checked(_kernel32.K32GetProcessMemoryInfo(_THIS_PROCESS, ctypes.byref(counters), ctypes.sizeof(counters)))
        self._in_use, self._seconds = counters.committed, os.times().user + seconds

    def allow(self, memory: int, more_seconds: float) -> None:
        self._seconds += more_seconds
        limits = jobs.Limits(flags=jobs.PROCESS_TIME | jobs.PROCESS_MEMORY)
        limits.process_time, limits.process_memory = int(self._seconds * _TICKS_A_SECOND), self._in_use + memory
        _own_job().limit(limits)

    def lift(self) -> None:
        _own_job().limit(jobs.Limits())


def open_to_append(path: str, flags: int) -> int:
    """An opener. With O_APPEND, Windows's C library seeks and then writes, so two processes overwrite each other."""
    handle = _kernel32.CreateFileW(path, _APPEND_ONLY, _SHARE_ALL, None, _EXISTING, 0, None)
    jobs.checked(handle != c_void_p(-1).value)
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def connect(address: str) -> socket.socket:
    """The address is a port of this machine, and a secret to say there."""
    port, _, secret = address.partition(":")
    connection = socket.socket()
    connection.connect(("127.0.0.1", int(port)))
    connection.sendall(secret.encode())
    return connection


def send(sock: socket.socket, data: bytes, descriptors: Sequence[int]) -> None:
    assert not descriptors, "only a fork takes them"
    sock.sendall(data)


def receive(sock: socket.socket, size: int) -> tuple[bytes, list[int]]:
    return sock.recv(size), []


@contextlib.contextmanager
def printing_the_stack_after(seconds: float) -> Iterator[None]:
    faulthandler.dump_traceback_later(seconds, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def library_in_memory(name: str) -> ctypes.CDLL:
    handle = _kernel32.GetModuleHandleW(name)
    if not handle:
        raise ctypes.WinError(ctypes.get_last_error())
    return ctypes.CDLL(name, handle=handle)


def path_of(library: ctypes.CDLL, function: str) -> str:
    path = ctypes.create_unicode_buffer(_LONGEST_PATH)
    _kernel32.GetModuleFileNameW(c_void_p(library._handle), path, len(path))
    return path.value


def is_absent(name: str, error: OSError) -> bool:
    """The error is the same for a library that is there and lacks one of its own."""
    return not os.path.exists(os.path.join(os.environ.get("SYSTEMROOT", ""), "System32", name))


def shared_library_flags(compiler: str, output: str) -> list[str]:
    if os.path.splitext(os.path.basename(compiler))[0].lower() in ("cl", "clang-cl"):
        return ["/nologo", "/O1", "/EHsc", "/LD", f"/Fe{output}"]
    # Static, because Python would not look on PATH for MinGW's own libraries.
    return ["-std=c++11", "-O1", "-fno-strict-aliasing", "-shared", "-static", "-o", output]


def forbids_programs(folder: str) -> bool:
    return False
