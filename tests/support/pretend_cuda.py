"""Stands as torch/__init__.py in a test's environment. It imports the real torch, and has it compute on the CPU
whatever is meant for a GPU, while it holds a context on the stand-in driver as the real one would.

PRETEND_TORCH_WRONG=1 makes torch's own operations wrong on the GPU.
"""

import ctypes
import os
import sys

sys.path.insert(0, REAL_SITE)  # noqa: F821 (Patient.add_working_torch defines it)
del sys.modules["torch"]
import torch  # noqa: E402

sys.path.append(sys.path.pop(0))
torch.version.cuda = "13.0"
torch.pretended_gpu = torch.pretended_stream = None


def _on_cpu(value):
    return torch.device("cpu") if isinstance(value, torch.device) else value


class _Redirect(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*map(_on_cpu, args), **{name: _on_cpu(value) for name, value in (kwargs or {}).items()})
        wrong = os.environ.get("PRETEND_TORCH_WRONG") and function in (torch.stack, torch.cat)
        return result.flip(0) if wrong else result


def _free_memory():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert ctypes.CDLL("libcuda.so.1").cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value, total.value


def _set_device(ordinal):
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    code = (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal)
        or driver.cuCtxSetCurrent(context)
    )
    if code:
        raise RuntimeError(f"CUDA error {code}")
    torch.pretended_gpu = ordinal
    _Redirect().__enter__()


torch.cuda.set_device, torch.cuda.mem_get_info = _set_device, _free_memory
torch.cuda.Stream, torch.cuda.set_stream = object, lambda stream: setattr(torch, "pretended_stream", stream)
for _name in ("synchronize", "default_stream", "empty_cache"):
    setattr(torch.cuda, _name, lambda *arguments: None)
torch.backends.cudnn.version = lambda: 90100
