"""Holds a GPU's free memory, filled with patterns, in the context of the open route.

It is the route's own process that holds it, because a GPU in exclusive mode admits no second one.
"""

from __future__ import annotations

import struct
from typing import Any

from ..cuda import driver
from ..ops.compare import Mismatch
from ..worker import runner

MIB = 1 << 20
GRAIN, LARGEST = 2 * MIB, 1024 * MIB
ALL_BITS = (1 << 64) - 1


class Hoard:
    def __init__(self, ordinal: int, image: str) -> None:
        self.context = driver.Context(ordinal)
        self.module = driver.Module(image)
        self.tally = self.context.upload(bytes(16))
        self.blocks: list[tuple[int, int]] = []  # address, and length in 64-bit words
        self.salt = 0

    def launch(self, kernel: str, address: int, words: int, *more: int) -> None:
        self.module.launch(kernel, 256, 256, [address, words, self.salt, *more])

    def grow(self, leave: int) -> None:
        size = LARGEST
        while size >= GRAIN:
            size = min(size, (self.context.free_memory() - leave) // GRAIN * GRAIN)
            if size < GRAIN:
                break
            try:
                address = driver.get("cuMemAlloc_v2", size)
            except driver.CudaError as error:
                if error.code != driver.OUT_OF_MEMORY:
                    raise
                size //= 2  # what is reported free is not all to be had in one piece
                continue
            self.blocks.append((address, size // 8))
            self.launch("memory_fill", address, size // 8)
        driver.call("cuCtxSynchronize")

    def verify(self) -> tuple[int, int]:
        """Check the pattern that has been lying there, then its complement. Returns words (checked, wrong)."""
        driver.call("cuMemcpyHtoD_v2", self.tally, bytes(16), 16)
        for address, words in self.blocks:
            self.launch("memory_verify", address, words, self.tally)
        self.salt ^= ALL_BITS
        for address, words in self.blocks:
            self.launch("memory_fill", address, words)
            self.launch("memory_verify", address, words, self.tally)
        return struct.unpack("QQ", self.context.download(self.tally, 16))


_hoard: Hoard | None = None


def hold(ordinal: int, image: str, leave: int) -> int:
    """Take memory until about `leave` bytes are free. Returns the bytes held in all."""
    global _hoard
    _hoard = _hoard or Hoard(ordinal, image)
    runner.route.release_cache()
    _hoard.grow(leave)
    return 8 * sum(words for _, words in _hoard.blocks)


def release() -> dict[str, Any] | None:
    """Verify all that is held and free it. Returns the mismatch, if there is one."""
    assert _hoard
    total = 2 * sum(words for _, words in _hoard.blocks)
    checked, wrong = _hoard.verify()
    while _hoard.blocks:
        _hoard.context.free(_hoard.blocks.pop()[0])
    case = f"{total * 4 // MIB:,} MiB of patterns"
    if checked != total:
        return Mismatch("partly written", case, "words", abs(total - checked), total).record
    return Mismatch("wrong values", case, "words", wrong, total).record if wrong else None
