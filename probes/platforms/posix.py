"""Linux and macOS. windows.py has the same names."""

from __future__ import annotations

import array
import contextlib
import ctypes
import faulthandler
import os
import resource
import signal
import socket
import sys
from typing import Iterator, Sequence

assert sys.platform != "win32"

CAN_FORK = True
HAS_CAPS = sys.platform == "linux"
LIBCUDA = "libcuda.so.1"
NVRTC_BUILTINS = "libnvrtc-builtins*.so*"
#: How the file of an extension module ends.
MODULE_SUFFIX = ".so"
#: What torch.compile runs for the CPU.
CXX = "g++"
#: Its flags for the trial extension.
QUICK_BUILD = ["-g0", "-O1"]
#: The variable that names the home folder, and those that name other folders for settings.
HOME = "HOME"
SETTINGS_FOLDERS: tuple[str, ...] = ()


def prepare_worker(scratch: str) -> None:
    os.environ["TMPDIR"] = scratch
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected, and a core of torch takes gigabytes


def allow_many_open_files() -> None:
    with contextlib.suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Caps:
    """On this process, from now on. Past its memory, an allocation fails. Past its CPU time, it is ended."""

    def __init__(self, seconds: float) -> None:
        self._before = resource.getrlimit(resource.RLIMIT_DATA)
        with open("/proc/self/statm", "rb") as statistics:
            self._in_use = int(statistics.read().split()[5]) * resource.getpagesize()
        signal.setitimer(signal.ITIMER_PROF, seconds)

    def allow(self, memory: int, more_seconds: float) -> None:
        """`memory` is on top of what was in use at first."""
        most = self._in_use + memory
        if self._before[0] != resource.RLIM_INFINITY:
            most = min(most, self._before[0])
        resource.setrlimit(resource.RLIMIT_DATA, (most, self._before[1]))
        signal.setitimer(signal.ITIMER_PROF, signal.getitimer(signal.ITIMER_PROF)[0] + more_seconds)

    def lift(self) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, self._before)


def connect(address: str) -> socket.socket:
    """The address is the descriptor of a socket that this process has inherited."""
    return socket.socket(fileno=int(address))


def send(sock: socket.socket, data: bytes, descriptors: Sequence[int]) -> None:
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))] if descriptors else []
    sent = sock.sendmsg([data], rights)
    if sent < len(data):
        sock.sendall(data[sent:])


def receive(sock: socket.socket, size: int) -> tuple[bytes, list[int]]:
    """Some bytes, and the descriptors that came with them."""
    data, rights, _, _ = sock.recvmsg(size, socket.CMSG_SPACE(64))
    return data, [descriptor for _, _, packed in rights for descriptor in array.array("i", packed)]


@contextlib.contextmanager
def printing_the_stack_after(seconds: float) -> Iterator[None]:
    """By a signal, since a process with a second thread could not be forked."""
    faulthandler.register(signal.SIGALRM, all_threads=False)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.unregister(signal.SIGALRM)


def library_in_memory(name: str) -> ctypes.CDLL:
    """Raises OSError unless it is loaded already."""
    return ctypes.CDLL(name, os.RTLD_NOLOAD)


def path_of(library: ctypes.CDLL, function: str) -> str:
    info = (ctypes.c_char_p * 4)()  # Dl_info begins with the file's name
    ctypes.CDLL(None).dladdr(getattr(library, function), info)
    return os.fsdecode(info[0] or b"")


def is_absent(name: str, error: OSError) -> bool:
    """Whether a library failed to load only because there is none of that name."""
    return str(error).startswith(f"{name}: cannot open shared object file: No such") or sys.platform != "linux"


def shared_library_flags(compiler: str, output: str) -> list[str]:
    return ["-std=c++11", "-O1", "-fno-strict-aliasing", "-shared", "-fPIC", "-pipe", "-o", output]


def forbids_programs(folder: str) -> bool:
    return bool(os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0))
