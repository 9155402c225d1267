"""The `host` route: our kernels, built by the C++ compiler and run on the CPU."""

from __future__ import annotations

import ctypes
from typing import Sequence

from ..cuda.driver import pack
from .raw import RawRoute


class HostRoute(RawRoute):
    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)

    def upload(self, data: bytes) -> int:
        self.memory = ctypes.create_string_buffer(data, len(data))
        return ctypes.addressof(self.memory)

    def launch(self, kernel: str, grid: int, block: int, params: Sequence[int]) -> None:
        if self.library.envdoctor_launch(kernel.encode(), grid, block, pack(params)):
            raise LookupError(f"no kernel is called {kernel}")

    def retrieve(self, address: int, size: int) -> bytes:
        return self.memory.raw
