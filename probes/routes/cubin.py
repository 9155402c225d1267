"""The `nvrtc` and `nvcc` routes: our compiled kernels, launched through the driver API."""

from __future__ import annotations

from typing import Sequence

from ..cuda import driver
from .raw import RawRoute

NON_BLOCKING = 1


class CubinRoute(RawRoute):
    def __init__(self, ordinal: int, image: str) -> None:
        self.context = driver.Context(ordinal)
        self.module = driver.Module(image)
        self.streams: dict[bool, int | None] = {False: None}
        self.side = False

    def upload(self, data: bytes) -> int:
        return self.context.upload(data)

    def launch(self, kernel: str, grid: int, block: int, params: Sequence[int]) -> None:
        self.module.launch(kernel, grid, block, params, self.streams[self.side])

    def retrieve(self, address: int, size: int) -> bytes:
        data = self.context.download(address, size)
        self.context.free(address)
        return data

    def use_side_stream(self, side: bool) -> None:
        if side not in self.streams:
            self.streams[side] = driver.get("cuStreamCreate", NON_BLOCKING)
        self.side = side
