"""The `extension` route: our kernels, built by setuptools and torch as `pip install` builds a source package."""

from __future__ import annotations

import ctypes
import glob
import os
import sys
from typing import Sequence

import torch

from .. import sources
from ..platforms import system
from ..worker import tools
from ..worker.protocol import Failure, Skip
from ..worker.results import Built
from .raw import RawRoute
from .tensors import TensorRoute

_SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, {kind}

extension = {kind}("envdoctor_extension", ["{source}"], extra_compile_args={{"cxx": {flags}, "nvcc": []}})
setup(name="envdoctor_extension", ext_modules=[extension], cmdclass={{"build_ext": BuildExtension}})
"""


def build(folder: str, arch_list: str | None) -> Built:
    """Build for the GPU, or for the CPU under a CPU torch. `arch_list` stands in for GPUs that are not here."""
    cuda = bool(torch.version.cuda)
    source, kind = ("kernels.cu", "CUDAExtension") if cuda else ("kernels.cpp", "CppExtension")
    setup = _SETUP.format(kind=kind, source=source, flags=system.QUICK_BUILD)
    for name, text in ((source, sources.extension(cuda)), ("setup.py", setup)):
        with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
            file.write(text)
    if arch_list and os.environ.get("TORCH_CUDA_ARCH_LIST", "native") in ("", "native"):
        os.environ["TORCH_CUDA_ARCH_LIST"] = arch_list
    if "VSCMD_ARG_TGT_ARCH" in os.environ:  # in Visual Studio's own shell, torch refuses to build without this
        os.environ.setdefault("DISTUTILS_USE_SDK", "1")
    try:
        tools.run([sys.executable, "-B", "setup.py", "build_ext", "--inplace"], folder)
    except Failure as failure:
        if "No module named 'setuptools'" in str(failure):
            raise Skip("setuptools is not installed") from None
        raise
    return Built(glob.glob(os.path.join(glob.escape(folder), f"*{system.MODULE_SUFFIX}"))[0], kind)


class ExtensionRoute(RawRoute, TensorRoute):
    def __init__(self, ordinal: int | None, library: str) -> None:
        TensorRoute.__init__(self, ordinal)
        torch.ops.load_library(library)

    def upload(self, data: bytes) -> int:
        self.memory = torch.ByteTensor(torch.ByteStorage.from_buffer(data)).to(self.device)
        return int(self.memory.data_ptr())

    def launch(self, kernel: str, grid: int, block: int, params: Sequence[int]) -> None:
        code = torch.ops.envdoctor.launch(kernel, grid, block, params)
        if code:
            raise Failure(f"launching {kernel} failed: {torch.cuda.CudaError(code)}")

    def retrieve(self, address: int, size: int) -> bytes:
        on_cpu = self.memory.cpu()
        del self.memory
        return ctypes.string_at(on_cpu.data_ptr(), size)
