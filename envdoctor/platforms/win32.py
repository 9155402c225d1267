"""The calls of the Windows API that the doctor needs and the standard library lacks."""

import contextlib
import ctypes
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from ctypes import byref, c_uint32, c_uint64, c_void_p, sizeof
from typing import Any

assert sys.platform == "win32"

import msvcrt  # noqa: E402
import winreg  # noqa: E402

from ..probes.platforms import jobs  # noqa: E402

CREATE_SUSPENDED = 0x4
_SECONDS_TO_END = 1
_READ_ATTRIBUTES, _SHARE_ALL, _EXISTING, _FOLDER_OR_LINK, _BASIC_INFO = 0x80, 0x7, 3, 0x2200000, 0
_UNIX_EPOCH = 116_444_736_000_000_000
_SET_QUOTA, _TERMINATE, _SUSPEND_RESUME = 0x100, 0x1, 0x800
_VIRTUAL_TERMINAL = 0x4
_CTRL_C, _CTRL_BREAK = 0, 1
_OF_ENUMERATOR, _PRESENT = 0x1, 0x100
_NAME_ONLY = 0x1000

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = _kernel32.OpenProcess.restype = c_void_p
_handlers: list[object] = []  # Windows holds no reference to them


class ProcessGroup:
    """A crash in it opens no dialog, and its processes end when this one does."""

    def __init__(self, may_leave: bool = False) -> None:
        """With `may_leave`, a process can ask to be started outside it."""
        self._job, self._lasting = jobs.Job(), jobs.BREAKAWAY_OK if may_leave else 0
        self._job.limit(jobs.Limits(flags=self._lasting | jobs.DIE_ON_UNHANDLED_EXCEPTION | jobs.KILL_ON_JOB_CLOSE))
        self._ending = threading.Lock()

    def adopt(self, suspended: subprocess.Popen[bytes]) -> None:
        """Take the process in, and let it run."""
        process = c_void_p(_kernel32.OpenProcess(_SET_QUOTA | _TERMINATE | _SUSPEND_RESUME, False, suspended.pid))
        try:
            self._job.add(process)
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
        except OSError:
            suspended.kill()
            raise
        finally:
            _kernel32.CloseHandle(process)

    def release(self) -> None:
        """Its processes no longer end with this one."""
        if not self._ending.locked():
            self._job.limit(jobs.Limits(flags=self._lasting))

    def end(self) -> None:
        """Waits a moment for them to go, since their files cannot be replaced until then."""
        if not self._ending.acquire(blocking=False):
            return
        self._job.terminate()
        deadline = time.monotonic() + _SECONDS_TO_END
        while not self._job.is_empty() and time.monotonic() < deadline:
            time.sleep(0.005)
        self._job.close()


class _FileTimes(ctypes.Structure):
    """FILE_BASIC_INFO. Times are in units of 100 ns, since 1601."""

    _fields_ = (("others", c_uint64 * 3), ("changed", c_uint64), ("attributes", c_uint32))


def change_time(path: str) -> int | None:
    """As st_ctime_ns is on POSIX. None where the file system does not keep it."""
    times = _FileTimes()
    file = c_void_p(_kernel32.CreateFileW(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _EXISTING, _FOLDER_OR_LINK, None))
    _kernel32.GetFileInformationByHandleEx(file, _BASIC_INFO, byref(times), sizeof(times))
    _kernel32.CloseHandle(file)
    return (times.changed - _UNIX_EPOCH) * 100 if times.changed else None


def _console_mode(descriptor: int) -> int | None:
    mode = c_uint32()
    with contextlib.suppress(OSError):
        if _kernel32.GetConsoleMode(c_void_p(msvcrt.get_osfhandle(descriptor)), byref(mode)):
            return mode.value
    return None


def is_console(descriptor: int) -> bool:
    """os.isatty is true of NUL too."""
    return _console_mode(descriptor) is not None


def enable_escapes(descriptor: int) -> bool:
    """Whether the console now takes the escape sequences for colour. A legacy one does not."""
    mode = _console_mode(descriptor)
    if mode is None:
        return False
    return bool(_kernel32.SetConsoleMode(c_void_p(msvcrt.get_osfhandle(descriptor)), mode | _VIRTUAL_TERMINAL))


def on_ctrl_c(call: Callable[[], None]) -> None:
    """Windows calls it on a new thread. A signal handler would have to wait until the main thread stops waiting."""

    def handle(event: int) -> bool:
        call()
        return event in (_CTRL_C, _CTRL_BREAK)

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, c_uint32)(handle)
    _handlers.append(handler)
    jobs.checked(_kernel32.SetConsoleCtrlHandler(handler, True))


class _MemoryStatus(ctypes.Structure):
    """MEMORYSTATUSEX."""

    _fields_ = (
        ("length", c_uint32),
        ("load", c_uint32),
        ("physical", c_uint64 * 2),
        ("commit_limit", c_uint64),
        ("commit_free", c_uint64),
        ("virtual", c_uint64 * 3),
    )


def commit_charge() -> tuple[int, int]:
    """The bytes that memory and the paging files can back at their present size, and how many of those are free."""
    status = _MemoryStatus(length=sizeof(_MemoryStatus))
    jobs.checked(_kernel32.GlobalMemoryStatusEx(byref(status)))
    return status.commit_limit, status.commit_free


def machine_setting(key: str, name: str) -> Any:
    """A value under HKEY_LOCAL_MACHINE, or None."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
            return winreg.QueryValueEx(opened, name)[0]
    except OSError:
        return None


def pci_devices() -> list[str] | None:
    """The instance ids of those that are plugged in, with a driver or without."""
    manager, size, which = ctypes.WinDLL("cfgmgr32"), c_uint32(), _OF_ENUMERATOR | _PRESENT
    if manager.CM_Get_Device_ID_List_SizeW(byref(size), "PCI", which) or not size.value:
        return None
    ids = ctypes.create_unicode_buffer(size.value)
    if manager.CM_Get_Device_ID_ListW("PCI", ids, size, which):
        return None
    return list(filter(None, ctypes.wstring_at(ids, size.value).split("\0")))


def short_path(path: str) -> str:
    """In its 8.3 spelling, where it has one."""
    short = ctypes.create_unicode_buffer(1024)
    _kernel32.GetShortPathNameW(path, short, len(short))
    return short.value or path


def undecorated(symbol: str) -> str:
    name = ctypes.create_string_buffer(1024)
    ctypes.WinDLL("dbghelp").UnDecorateSymbolName(symbol.encode(), name, len(name), _NAME_ONLY)
    return name.value.decode(errors="replace") or symbol
