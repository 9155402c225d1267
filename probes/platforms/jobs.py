"""Windows's job objects, which hold processes to limits and end them together."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p, sizeof

assert sys.platform == "win32"

#: The flags of `Limits`.
PROCESS_TIME, PROCESS_MEMORY = 0x2, 0x100
DIE_ON_UNHANDLED_EXCEPTION, BREAKAWAY_OK, KILL_ON_JOB_CLOSE = 0x400, 0x800, 0x2000
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = c_void_p


def checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION. Times are in units of 100 ns."""

    _fields_ = (
        ("process_time", c_uint64),
        ("job_time", c_uint64),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("processes", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
        ("io", c_uint64 * 6),
        ("process_memory", c_size_t),
        ("other_memory", c_size_t * 3),
    )


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (("times", c_uint64 * 4), ("totals", c_uint32 * 2), ("active", c_uint32), ("ended", c_uint32))


class Job:
    def __init__(self) -> None:
        self._handle = c_void_p(checked(_kernel32.CreateJobObjectW(None, None)))

    def limit(self, limits: Limits) -> None:
        checked(_kernel32.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, byref(limits), sizeof(limits)))

    def add(self, process: c_void_p) -> None:
        checked(_kernel32.AssignProcessToJobObject(self._handle, process))

    def is_empty(self) -> bool:
        found = _Accounting()
        _kernel32.QueryInformationJobObject(self._handle, _ACCOUNTING, byref(found), sizeof(found), None)
        return not found.active

    def terminate(self) -> None:
        _kernel32.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        _kernel32.CloseHandle(self._handle)
