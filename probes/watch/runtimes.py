"""Finds the CUDA runtime that a loaded extension uses. This is all of `run` that knows binary files."""

from __future__ import annotations

import ctypes
import functools
import mmap
import re
import struct
import sys
from typing import Any, NamedTuple

from ..cuda import codes
from ..platforms import system

_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_SYMBOL_TABLE = 2  # SHT_SYMTAB
_PEEK, _DESCRIBE = "cudaPeekAtLastError", "cudaGetErrorString"


class Runtime(NamedTuple):
    address: int  # of `peek`. Extensions that share a runtime have the same.
    #: Gives this thread's last error, and leaves it for the script to find.
    peek: Any
    describe: Any


def of(path: str) -> Runtime | None:
    """None if it has none, or has one linked in and no symbols to find it by."""
    try:
        library = system.library_in_memory(_runtime_dll(path) if sys.platform == "win32" else path)
        linked_in = _linked_in(path, library) if sys.platform == "linux" else None
        addresses = linked_in or [_address(library[name]) for name in (_PEEK, _DESCRIBE)]
    except (OSError, AttributeError, ValueError, IndexError, struct.error):
        return None
    peek, describe = addresses
    # PYFUNCTYPE keeps the GIL, which is cheaper than giving it up for so short a call.
    return Runtime(
        peek, ctypes.PYFUNCTYPE(ctypes.c_int)(peek), ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_int)(describe)
    )


def _runtime_dll(path: str) -> str:
    """Windows does not look for a function in a module's dependencies. The module itself if it names no runtime."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = re.search(rb"cudart64_\d+\.dll", data)
        return found[0].decode() if found else path


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _linked_in(path: str, library: ctypes.CDLL) -> list[int] | None:
    """nvcc links the runtime statically unless told otherwise. Its functions are then hidden from dlsym."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        offsets = [_offset_of(name, data) for name in (_PEEK, _DESCRIBE)]
    if not all(offsets):
        return None
    # A handle points to the loader's link_map, which begins with the address that the file is loaded at.
    base = ctypes.c_size_t.from_address(library._handle).value
    return [base + offset for offset in offsets]


def _offset_of(function: str, data: mmap.mmap) -> int:
    """By the full symbol table, which `strip` removes. 0 if the file does not define it."""
    (table,) = struct.unpack_from("<Q", data, 0x28)
    (count,) = struct.unpack_from("<H", data, 0x3C)
    sections = [_SECTION.unpack_from(data, table + number * _SECTION.size) for number in range(count)]
    wanted = function.encode() + b"\0"
    for _, kind, _, _, start, size, link, *_ in sections:
        names, names_size = sections[link][4:6]
        if kind == _SYMBOL_TABLE and data.find(wanted, names, names + names_size) >= 0:
            for name, _, _, section, offset, _ in _SYMBOL.iter_unpack(data[start : start + size]):
                if section and data[names + name : names + name + len(wanted)] == wanted:
                    return int(offset)
    return 0


@functools.lru_cache(maxsize=None)
def _current_context() -> Any:
    try:
        return ctypes.CDLL(system.LIBCUDA).cuCtxGetCurrent
    except (OSError, AttributeError):
        return None


def would_start_cuda() -> bool:
    """Asking a runtime starts the driver, after which a forked child cannot use it. Until then nothing was launched."""
    ask = _current_context()
    return ask is not None and ask(ctypes.byref(ctypes.c_void_p())) == codes.NOT_INITIALIZED
