"""The calls of the Windows API that the doctor needs and the standard library lacks."""

import contextlib
import ctypes
import subprocess
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p, sizeof
from typing import Any

assert sys.platform == "win32"

import msvcrt  # noqa: E402
import winreg  # noqa: E402

CREATE_SUSPENDED = 0x4
_EXTENDED_LIMITS, _DIE_ON_UNHANDLED_EXCEPTION, _KILL_ON_JOB_CLOSE = 9, 0x400, 0x2000
_SET_QUOTA, _TERMINATE, _SUSPEND_RESUME = 0x100, 0x1, 0x800
_VIRTUAL_TERMINAL = 0x4
_CTRL_C, _CTRL_BREAK = 0, 1
_OF_ENUMERATOR, _PRESENT = 0x1, 0x100
_NAME_ONLY = 0x1000

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = c_void_p
_handlers: list[object] = []  # Windows holds no reference to them


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", c_uint64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("processes", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
        ("io", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class Job:
    """A job object. A crash in it opens no dialog, and its processes end when its one handle is closed."""

    def __init__(self) -> None:
        self._handle = c_void_p(_checked(_kernel32.CreateJobObjectW(None, None)))
        limits = _JobLimits(flags=_DIE_ON_UNHANDLED_EXCEPTION | _KILL_ON_JOB_CLOSE)
        _checked(_kernel32.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, byref(limits), sizeof(limits)))

    def adopt(self, suspended: subprocess.Popen[bytes]) -> None:
        """Take the process in, and let it run."""
        process = c_void_p(_kernel32.OpenProcess(_SET_QUOTA | _TERMINATE | _SUSPEND_RESUME, False, suspended.pid))
        try:
            _checked(_kernel32.AssignProcessToJobObject(self._handle, process))
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
        except OSError:
            suspended.kill()
            raise
        finally:
            _kernel32.CloseHandle(process)

    def end(self) -> None:
        handle, self._handle = self._handle, c_void_p()
        if handle:
            _kernel32.TerminateJobObject(handle, 1)
            _kernel32.CloseHandle(handle)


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

    @ctypes.WINFUNCTYPE(ctypes.c_int, c_uint32)
    def handler(event: int) -> bool:
        call()
        return event in (_CTRL_C, _CTRL_BREAK)

    _handlers.append(handler)
    _checked(_kernel32.SetConsoleCtrlHandler(handler, True))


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
    _checked(_kernel32.GlobalMemoryStatusEx(byref(status)))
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
    return list(filter(None, ids[:].split("\0")))


def short_path(path: str) -> str:
    """In its 8.3 spelling, where it has one."""
    short = ctypes.create_unicode_buffer(1024)
    _kernel32.GetShortPathNameW(path, short, len(short))
    return short.value or path


def undecorated(symbol: str) -> str:
    name = ctypes.create_string_buffer(1024)
    ctypes.WinDLL("dbghelp").UnDecorateSymbolName(symbol.encode(), name, len(name), _NAME_ONLY)
    return name.value.decode(errors="replace") or symbol
