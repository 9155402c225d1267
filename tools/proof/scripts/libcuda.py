"""The CUDA driver API for the scripts beside this file. It shares nothing with envdoctor's own binding."""

import ctypes
import json
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
SUCCESS = "CUDA_SUCCESS"

library = ctypes.CDLL("libcuda.so.1")


def record(fact: str, value: object) -> None:
    """Print a fact for the proof to save. At once, since the next call may never return."""
    print(json.dumps({"fact": fact, "value": value}), flush=True)


def attempt(function: str, *arguments: object) -> str:
    """Returns the name of the call's result."""
    if not hasattr(library, function):
        return f"there is no {function}"
    code = getattr(library, function)(*arguments)
    if code == 0:
        return SUCCESS
    name = c_char_p()
    library.cuGetErrorName(code, byref(name))
    return name.value.decode() if name.value else f"error {code}"


def call(function: str, *arguments: object) -> None:
    result = attempt(function, *arguments)
    if result != SUCCESS:
        raise RuntimeError(f"{function}: {result}")


def open_context() -> None:
    """The primary context of the first GPU, which torch shares."""
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)


def free_memory() -> int:
    free = c_size_t()
    call("cuMemGetInfo_v2", byref(free), byref(c_size_t()))
    return free.value


def allocate(size: int) -> c_uint64:
    address = c_uint64()
    call("cuMemAlloc_v2", byref(address), c_size_t(size))
    return address


def take_memory(leave: int = 0) -> list[c_uint64]:
    """Allocate until `leave` bytes are free, or until not even 2 MiB can be had."""
    blocks = []
    size = 1024 * MIB
    while size >= 2 * MIB:
        address = c_uint64()
        if size <= free_memory() - leave and attempt("cuMemAlloc_v2", byref(address), c_size_t(size)) == SUCCESS:
            blocks.append(address)
        else:
            size //= 2
    return blocks


def release(blocks: list[c_uint64]) -> None:
    for address in blocks:
        call("cuMemFree_v2", address)
