"""The CUDA driver API through ctypes. Every call is checked."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, Sequence

from ..platforms import system
from ..worker.protocol import Failure, Skip
from ..worker.results import ComputeMode, CudaDevice, CudaStart, Libcuda

_COMPUTE_MODES: dict[int, ComputeMode] = {2: "prohibited", 3: "exclusive"}
# Device attributes.
INTEGRATED, COMPUTE_MODE, MAJOR, MINOR, USES_HOST_PAGE_TABLES = 18, 20, 75, 76, 100

# The suffixes matter: a bare cuMemAlloc is the 32-bit ABI, and cuCtxSynchronize_v2 takes an argument.
_PROTOTYPES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetUuid": [c_char_p, c_int],
    "cuDeviceGetUuid_v2": [c_char_p, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDeviceTotalMem_v2": [POINTER(c_size_t), c_int],
    "cuDeviceCanAccessPeer": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuCtxEnablePeerAccess": [c_void_p, c_uint],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyHtoD_v2": [c_uint64, c_char_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemcpyPeer": [c_uint64, c_void_p, c_uint64, c_void_p, c_size_t],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuStreamCreate": [POINTER(c_void_p), c_uint],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p],
}


class CudaError(Failure):
    code: int

    def __init__(self, function: str, code: int) -> None:
        name = c_char_p()
        library().cuGetErrorName(code, byref(name))  # leaves NULL for a code that this driver does not know
        super().__init__(f"{function} failed: {(name.value or b'CUDA error').decode()} ({code})")
        self.code = code


@functools.lru_cache(maxsize=None)
def library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(system.LIBCUDA)
    except OSError as error:
        if system.is_absent(system.LIBCUDA, error):
            raise Skip(str(error)) from None  # a machine with no driver; the rules know whether it needs one
        raise Failure(str(error)) from None


def call(name: str, *args: Any) -> None:
    function = getattr(library(), name)
    function.argtypes = _PROTOTYPES[name]
    code = function(*args)
    if code:
        raise CudaError(name, code)


def get(name: str, *args: Any) -> int:
    """Call a function that returns a number or a handle through its first parameter."""
    result = _PROTOTYPES[name][0]._type_()
    call(name, byref(result), *args)
    return result.value or 0


def pack(params: Sequence[int]) -> ctypes.Array[c_void_p]:
    """Kernel parameters, all 64 bits wide, as an array of pointers that keeps the values alive."""
    return (c_void_p * len(params))(*(ctypes.cast(ctypes.pointer(c_uint64(value)), c_void_p) for value in params))


class Context:
    """One GPU's primary context, which torch shares."""

    def __init__(self, ordinal: int) -> None:
        call("cuInit", 0)
        self.device = get("cuDeviceGet", ordinal)
        self.handle = get("cuDevicePrimaryCtxRetain", self.device)
        self.make_current()

    def make_current(self) -> None:
        call("cuCtxSetCurrent", self.handle)

    def free_memory(self) -> int:
        return get("cuMemGetInfo_v2", byref(c_size_t()))

    def upload(self, data: bytes) -> int:
        address = get("cuMemAlloc_v2", len(data))
        call("cuMemcpyHtoD_v2", address, data, len(data))
        call("cuCtxSynchronize")  # the copy may return early, and a side stream would not wait for it
        return address

    def download(self, address: int, size: int) -> bytes:
        call("cuCtxSynchronize")
        data = ctypes.create_string_buffer(size)
        call("cuMemcpyDtoH_v2", data, address, size)
        return data.raw

    def free(self, address: int) -> None:
        call("cuMemFree_v2", address)


class Module:
    """Compiled kernels, loaded into the current context."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.image = file.read()  # with lazy loading, the driver may come back to it
        self.handle = get("cuModuleLoadData", self.image)

    def launch(self, kernel: str, grid: int, block: int, params: Sequence[int], stream: int | None = None) -> None:
        function = get("cuModuleGetFunction", self.handle, kernel.encode())
        call("cuLaunchKernel", function, grid, 1, 1, block, 1, 1, 0, stream, pack(params), None)


def load() -> Libcuda:
    """Which libcuda the loader picks, and the CUDA version that it supports. Does not start CUDA."""
    path = system.path_of(library(), "cuInit")
    version = c_int()
    library().cuDriverGetVersion(byref(version))  # a stub fails here; cuInit then says why
    cuda = f"{version.value // 1000}.{version.value % 1000 // 10}" if version.value else None
    return Libcuda(os.path.realpath(path), cuda)


def is_started() -> bool:
    """Whether anything in this process has started CUDA. Asking does not."""
    try:
        return not system.library_in_memory(system.LIBCUDA).cuDeviceGetCount(byref(c_int()))
    except OSError:
        return False


def start() -> CudaStart:
    """Start CUDA and list the visible GPUs, without opening a context on any."""
    try:
        call("cuInit", 0)
    except CudaError as error:
        return CudaStart(error.code, str(error), [])
    return CudaStart(0, None, [_describe(ordinal) for ordinal in range(get("cuDeviceGetCount"))])


def _describe(ordinal: int) -> CudaDevice:
    device = get("cuDeviceGet", ordinal)
    name, uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    call("cuDeviceGetName", name, len(name), device)
    call("cuDeviceGetUuid_v2" if hasattr(library(), "cuDeviceGetUuid_v2") else "cuDeviceGetUuid", uuid, device)

    def attribute(number: int) -> int:
        return get("cuDeviceGetAttribute", number, device)

    return CudaDevice(
        uuid=uuid.raw.hex(),
        name=name.value.decode(errors="replace"),
        capability=f"{attribute(MAJOR)}.{attribute(MINOR)}",
        memory_total=get("cuDeviceTotalMem_v2", device),
        compute_mode=_COMPUTE_MODES.get(attribute(COMPUTE_MODE), "default"),
        integrated=bool(attribute(INTEGRATED)),
        coherent=bool(attribute(USES_HOST_PAGE_TABLES)),
    )
