"""Stands as torch/__init__.py in a test's environment. It imports the real torch, and has it compute on the CPU
whatever is meant for a GPU, while it holds a context on the stand-in driver as the real one would.

Like the real one, it cuts small tensors from a cached segment of 2 MiB that it gets from the driver, and a launch that
nobody checked stays pending until torch checks one of its own.

PRETEND_TORCH_WRONG=1 makes torch's own operations wrong on the GPU. PRETEND_CUDNN is what asking for cuDNN raises.
PRETEND_FAULTS="conv2d:crash fft_rfft:raise linear:wrong" spoils those functions on the GPU. PRETEND_CAPABILITY is the
GPU's, as torch sees it. Triton runs under its interpreter, and torch.compile only says that it compiles.
"""

import ctypes
import os
import sys
import weakref

sys.path.insert(0, REAL_SITE)  # noqa: F821 (UserEnv.add_working_torch defines it)
del sys.modules["torch"]
import torch  # noqa: E402

sys.path.append(sys.path.pop(0))
torch.version.cuda = "13.0"
torch.pretended_gpu = torch.pretended_stream = torch.pretended_pending_error = None
SEGMENT = 2 << 20
FAULTS = dict(fault.split(":") for fault in os.environ.get("PRETEND_FAULTS", "").split())
os.environ["TRITON_INTERPRET"] = "1"


def _driver():
    return ctypes.CDLL("libcuda.so.1")


class _Cache:
    """A block keeps what was last written to it. Other tensors only need the segment to be there, and not full."""

    def __init__(self):
        self.addresses, self.in_use, self.contents = [], {}, torch.zeros(SEGMENT, dtype=torch.uint8)

    def allocated(self):
        return sum(self.in_use.values())

    def make_room(self, size):
        if self.allocated() + size > SEGMENT * len(self.addresses):
            address = ctypes.c_uint64()
            if _driver().cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(SEGMENT)):
                raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 MiB")
            self.addresses.append(address)

    def block(self, size):
        self.make_room(size)
        block = self.contents[self.allocated() % SEGMENT :][:size]
        self.in_use[id(block)] = size
        weakref.finalize(block, self.in_use.pop, id(block))
        return block

    def release(self):
        while SEGMENT * (len(self.addresses) - 1) >= self.allocated():
            _driver().cuMemFree_v2(self.addresses.pop())


_cache = torch.pretended_cache = _Cache()


def _on_cpu(value):
    return torch.device("cpu") if isinstance(value, torch.device) else value


def _spoiled(result, fault):
    if fault == "crash":
        os.abort()
    if fault == "raise":
        raise RuntimeError("an internal error")
    return result + 1


class _Redirect(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.empty and kwargs.get("dtype") is torch.uint8:
            return _cache.block(args[0])
        if function == torch.Tensor.is_cuda.__get__:
            return True
        if function is torch.Tensor.add_ and torch.pretended_pending_error:
            error, torch.pretended_pending_error = torch.pretended_pending_error, None
            raise RuntimeError(f"CUDA error: {error}")
        if function in (torch.cat, torch.stack, torch.full, torch.repeat_interleave):
            _cache.make_room(512)
        result = function(*map(_on_cpu, args), **{name: _on_cpu(value) for name, value in kwargs.items()})
        if fault := FAULTS.get(getattr(function, "__name__", None)):
            return _spoiled(result, fault)
        wrong = os.environ.get("PRETEND_TORCH_WRONG") and function in (torch.stack, torch.cat)
        return result.flip(0) if wrong else result


def _free_memory():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert _driver().cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value, total.value


def _set_device(ordinal):
    driver, context = _driver(), ctypes.c_void_p()
    code = (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal)
        or driver.cuCtxSetCurrent(context)
    )
    if code:
        raise RuntimeError(f"CUDA error {code}")
    torch.pretended_gpu = ordinal
    _Redirect().__enter__()


def _cudnn_version():
    if "PRETEND_CUDNN" in os.environ:
        raise RuntimeError(os.environ["PRETEND_CUDNN"])
    return 90100


def _compile(function):
    torch.compiler.is_compiling = lambda: True
    return function


torch.cuda.set_device, torch.cuda.mem_get_info = _set_device, _free_memory
torch.cuda.Stream, torch.cuda.set_stream = object, lambda stream: setattr(torch, "pretended_stream", stream)
torch.cuda.synchronize = torch.cuda.default_stream = lambda *arguments: None
torch.cuda.empty_cache, torch.cuda.memory_allocated = _cache.release, _cache.allocated
torch.cuda.memory_reserved = lambda: SEGMENT * len(_cache.addresses)
torch.cuda.graphs._cuda_isCurrentStreamCapturing = lambda: False
torch.backends.cudnn.version = _cudnn_version
torch.backends.cudnn.is_available = lambda: True
torch.cuda.get_device_capability = lambda *device: tuple(
    map(int, os.environ.get("PRETEND_CAPABILITY", "9.0").split("."))
)
torch.compile = _compile
